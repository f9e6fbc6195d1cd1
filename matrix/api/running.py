"""`matrix run`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Unpack

from rich.text import Text

from matrix.api.bisecting import Transition, public_transition
from matrix.api.reading import results_text
from matrix.api.session import Options, Session, StrPath, texts
from matrix.errors import InputError, suggest
from matrix.grid.cells import Cell, Reader, Results
from matrix.grid.changes import GridTransition, regressions
from matrix.grid.combinations import Combinations, run_grid
from matrix.intake import script
from matrix.intake.config import Axes, axis_version, check_size, positive
from matrix.model.repro import Repro
from matrix.model.versions import package_name
from matrix.plumbing.files import own_errors
from matrix.report.export import record
from matrix.report.wording import event
from matrix.run.probe import Prober
from matrix.store.keys import request_key


class Grid:
    """The cells that a run asked for. `str()` gives the table that the command prints."""

    def __init__(
        self, prober: Prober, repros: Sequence[Repro], requests: Mapping[str, set[str]]
    ) -> None:
        self._reader = Reader(prober.store, repros, prober.settings.id)
        self._requests = requests
        self._own_wheels = bool(prober.environments.sources.find_links)
        self.new_runs: int = len(prober.observations.new)
        """How many runs were made, rather than read from the store."""

    @property
    def cells(self) -> list[dict[str, Any]]:
        """As `matrix show --json` gives them."""
        return [record(cell) for each in self._results for cell in each.cells if self._asked(cell)]

    @property
    def regressions(self) -> dict[str, list[Transition]]:
        """By repro, the breaks that led to a bug in one of these cells."""
        found: dict[str, list[Transition]] = {}
        for each in self._regressions():
            found.setdefault(each.after.label, []).append(public_transition(each.transition))
        return found

    def __rich__(self) -> Text:
        shown = (replace(r, cells=list(filter(self._asked, r.cells))) for r in self._results)
        return results_text(self._reader, shown)

    def __str__(self) -> str:
        return self.__rich__().plain

    @cached_property
    def _results(self) -> list[Results]:
        with own_errors():
            return [
                self._reader.results_of(r) for r in self._reader.repros if r.name in self._requests
            ]

    def _regressions(self) -> list[GridTransition]:
        return regressions(self._reader, self._results, only=self._asked)

    def _asked(self, cell: Cell) -> bool:
        wanted = self._requests[cell.repro.name]
        asked = any(request_key(each.request) in wanted for each in cell.setup.resolutions)
        return asked and (self._own_wheels or not cell.setup.builds)


def regression_lines(grid: Grid) -> list[str]:
    return [f"{each.after.label} {event(each.transition)}" for each in grid._regressions()]


def run(
    repros: StrPath | Sequence[StrPath] = (),
    *,
    pins: Mapping[str, str | Sequence[str]] | None = None,
    today: bool = False,
    together: bool = False,
    sample: int | None = None,
    **options: Unpack[Options],
) -> Grid:
    """Run the repros, or else all of `repros/`, on the config's axes and those of `pins`."""
    with Session(options | {"refresh": True} if today else options) as session:
        config, given = session.config, _axes(pins or {})
        runnables = script.load_all(texts(repros), config.repros)
        used = {name for each in runnables for name in (*each.repro.packages, each.repro.package)}
        for name in given.keys() - used - {"python", *config.axes}:
            raise InputError(f"--pin: no repro depends on {name}; {suggest(name, sorted(used))}")
        axes = config.axes | given
        check_size(axes, "the axes")

        grid = Combinations(axes=axes, today=today, sample=positive(sample, "--sample"))
        if together:
            # A repro of a package that is no axis needs its own releases of it.
            runnables = [r for r in runnables if repros or r.repro.package in axes] or runnables
            every = {each for runnable in runnables for each in runnable.repro.dependencies}
            grid = replace(grid, extra=tuple(sorted(every)))
        requests = run_grid(session.prober, grid, runnables)
        return Grid(session.prober, [each.repro for each in runnables], requests)


def _axes(pins: Mapping[str, str | Sequence[str]]) -> Axes:
    axes: Axes = {}
    for given, versions in pins.items():
        name = package_name(given, "--pin")
        if not versions:
            raise InputError(f"--pin: {name} has no version; give one, or latest")
        axes[name] = (
            *axes.get(name, ()),
            *(axis_version(name, v, "--pin") for v in texts(versions)),
        )
    return axes
