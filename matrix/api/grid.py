"""`matrix run`: run repros on a grid of package versions."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from rich.text import Text

from matrix.api.bisection import Transition, public_transition
from matrix.api.selection import choose, configured_project, plain_loader
from matrix.core.config import check_size, positive
from matrix.core.utils.text import joined
from matrix.core.versions import format_versions
from matrix.engine.session import Options, Session, StrPath, pinned_axes, texts
from matrix.engine.subject import Subject
from matrix.errors import InputError, suggest
from matrix.grid.cells import Cell
from matrix.grid.changes import grid_transitions, regressions
from matrix.grid.combinations import Combinations
from matrix.grid.reader import Reader
from matrix.grid.running import GridResults, explain_cells, run_grid
from matrix.render.export import record
from matrix.render.logs import printable
from matrix.render.terminal import part_of, results_text
from matrix.render.wording import event
from matrix.subjects.loader import restore
from matrix.subjects.model.latency import measure_latency
from matrix.subjects.project.projects import Projects, split_paths
from matrix.subjects.script import loading as script


class Grid:
    """The results of a grid run. `str()` gives the table that the command prints."""

    def __init__(self, reader: Reader, ran: Sequence[GridResults], new_runs: int) -> None:
        self._reader = reader
        self._results = [
            replace(r.results, cells=list(filter(r.asked, r.results.cells))) for r in ran
        ]
        self._regressions = regressions(change for result in ran for change in result.transitions)
        self.new_runs: int = new_runs
        """The number of runs that were executed rather than read from the store."""

    @property
    def cells(self) -> list[dict[str, Any]]:
        """The cells, in the form of `matrix show --json`."""
        return [record(cell) for results in self._results for cell in results.cells]

    @property
    def regressions(self) -> dict[str, list[Transition]]:
        """Repro -> the breaks that led to a bug in one of these cells."""
        by_repro: dict[str, list[Transition]] = {}
        for change in self._regressions:
            by_repro.setdefault(change.after.label, []).append(public_transition(change.transition))
        return by_repro

    def __rich__(self) -> Text:
        return results_text(
            part_of(self._reader, r, grid_transitions(self._reader, r)) for r in self._results
        )

    def __str__(self) -> str:
        return self.__rich__().plain


def regression_lines(grid: Grid) -> list[str]:
    return [f"{change.after.label} {event(change.transition)}" for change in grid._regressions]


def bug_lines(grid: Grid) -> list[str]:
    """Return a line for each cell with a bug, for --fail-on-bug.

    Raise InputError if no cell could be tested, since a CI check must not pass on no evidence.
    A model must have been tested on every runtime that it is to be deployed with.
    """
    cells = [cell for results in grid._results for cell in results.cells]
    if all(cell.judgement.verdict == "untestable" for cell in cells):
        why = f" ({cells[0].judgement.summary})" if cells else ""
        raise InputError(f"no cell could be tested{why}; check the pins")

    def named(cell: Cell) -> str:
        return joined(printable(cell.label), format_versions(cell.setup.pins), by=" with ")

    bugs = [named(cell) for cell in cells if cell.is_broken]
    unproven = (cell for cell in cells if cell.subject.traits.model and cell.state != "pass")
    if not bugs and (cell := next(unproven, None)):
        raise InputError(
            f"{named(cell)} could not be tested ({cell.judgement.summary}); "
            "check the pins, and any --backend file"
        )
    return bugs


def run(
    repros: StrPath | Sequence[StrPath] = (),
    *,
    pins: Mapping[str, str | Sequence[str]] | None = None,
    today: bool = False,
    together: bool = False,
    sample: int | None = None,
    only: Sequence[str] = (),
    shipped: bool = False,
    tags: Sequence[str] = (),
    without: Sequence[str] = (),
    explain: bool = False,
    latency: bool = False,
    requirements: Sequence[str] = (),
    **options: Unpack[Options],
) -> Grid:
    """Run the repros (by default all of `repros/`) on the config's axes and those in `pins`."""
    with Session(options | {"refresh": True} if today else options) as session:
        grid, subjects = chosen_grid(
            session, repros, pins, sample, shipped, tags, without, texts(requirements)
        )
        grid = replace(grid, today=today, only=texts(only))
        if only and not any(each.traits.has_outcomes for each in subjects):
            raise InputError("--only chooses a suite's cases; name one, as in --repro onnx_ops_tvm")
        if together:
            # A repro whose package is not an axis needs its own releases of that package.
            subjects = [r for r in subjects if repros or r.repro.package in grid.axes] or subjects
            dependencies = {text for subject in subjects for text in subject.repro.dependencies}
            grid = replace(grid, extra=tuple(sorted({*dependencies, *grid.extra})))
        models = {each.repro.name: each for each in subjects if each.traits.model}
        if latency and not models:
            raise InputError("--latency is for a model, and --repro names none; leave it out")
        reader, ran = run_grid(session, grid, subjects, restore)
        if only and not any(each.asked(cell) for each in ran for cell in each.results.cells):
            raise InputError(
                f"--only: no case matches {' or '.join(grid.only)}; try a glob like 'Reduce*'"
            )
        now = time.time()
        for each in ran if latency else ():
            if model := models.get(each.results.repro.name):
                measure_latency(session, model, list(filter(each.asked, each.results.cells)), now)
        if explain:
            explain_cells(session, subjects, ran)
        return Grid(reader, ran, len(session.job_runner.observations.new))


def chosen_grid(
    session: Session,
    repros: StrPath | Sequence[StrPath],
    pins: Mapping[str, str | Sequence[str]] | None,
    sample: int | None,
    shipped: bool,
    tags: Sequence[str],
    without: Sequence[str],
    requirements: Sequence[str] = (),
) -> tuple[Combinations, list[Subject]]:
    """Return the grid and the subjects that the command's flags select."""
    given = pinned_axes(pins or {})
    paths, extra = split_paths(requirements)
    tests, configured = "", bool(session.config.project) and not shipped
    if configured and not (repros or paths or tags):
        own, tests = configured_project(session)
        paths, extra = split_paths([*own, *requirements])
    projects = Projects(session, paths, next(iter(given.get("python", ())), None))
    loader = plain_loader(
        session, pins={name: versions[0] for name, versions in given.items()}, projects=projects
    )
    has_scripts = not configured and script.scripts_in(session.config.repros)
    if projects and not (repros or shipped or has_scripts):
        repros = tests or projects.default_tests
    config, subjects, left_out = choose(loader, texts(repros), shipped, texts(tags), texts(without))
    used = {
        name for subject in subjects for name in (*subject.repro.packages, subject.repro.package)
    }
    used |= {requirement.name for requirement in extra} | (given.keys() if projects else set())
    if unused := given.keys() - used - {"python", *config.axes}:
        name = next(iter(unused))
        raise InputError(f"--pin: no repro depends on {name}; {suggest(name, sorted(used))}")
    axes = config.axes | given
    singly = configured and bool(projects) and not given.keys() - {"python"}
    if configured and projects and not singly:
        axes = {name: axes[name] for name in axes if name in given or name == "python"}
    check_size({} if singly else axes, "the axes")

    grid = Combinations(
        axes=axes,
        pinned=frozenset(axes if singly else given),
        singly=singly,
        extra=tuple(sorted(map(str, extra))),
        without=left_out,
        sample=positive(sample, "--sample"),
    )
    return grid, subjects
