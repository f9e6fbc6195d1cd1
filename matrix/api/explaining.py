"""`matrix explain`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Unpack

from rich.text import Text

from matrix.api.models import Prepared
from matrix.api.pinned import first_trial, open_pinned
from matrix.api.session import Options, Session, StrPath
from matrix.api.tasks import TaskError, about
from matrix.errors import InputError
from matrix.grid.running import Ran
from matrix.intake.config import positive
from matrix.intake.models import scripts
from matrix.judge.outcome import outcome
from matrix.judge.trial import Trial
from matrix.judge.verdict import Judgement, Rules
from matrix.model.explanation import Explained, Node
from matrix.model.lock import Request
from matrix.model.repro import Runnable
from matrix.model.versions import spell
from matrix.plumbing.text import plural
from matrix.report.faults import briefly, explanation_json, explanation_lines
from matrix.run.executor import Run
from matrix.search.faults import LATER_SECONDS, Fault, Piece, Unit, Unnarrowed, find_faults

_LOADING = 120.0
"""Seconds for a fresh process to read a model and its values."""


class Explanation:
    """The nodes at fault. `str()` gives what the command prints."""

    def __init__(self, runnable: Runnable, trial: Trial, explained: Explained) -> None:
        self._shown = runnable, trial, explained
        self.nodes: tuple[Node, ...] = tuple(node for group in explained.groups for node in group)
        self.doubt: str = explained.doubt
        """A failure for which no node can be named, and why."""

    def json(self) -> str:
        return explanation_json(self.nodes)

    def __rich__(self) -> Text:
        return Text("\n").join(explanation_lines(*self._shown))

    def __str__(self) -> str:
        return self.__rich__().plain


@dataclass(frozen=True)
class _Trace:
    nodes: list[tuple[str, str]]
    """Each one's name and operator."""
    units: list[list[int]]
    sources: list[list[int | None]]
    """For each node, those that make its inputs."""


class Cutter:
    """Runs the pieces of one model."""

    def __init__(self, session: Session, model: Prepared) -> None:
        self._session, self._name = session, model.runnable.repro.name
        arguments = {"task": "trace", "path": next(iter(model.files)), **model.reference.arguments}
        folder = model.reference.tasks.shelved("tracing", model.files, **arguments)
        self.files = {
            **model.files,
            **{f"trace/{p.name}": (folder, p.name) for p in sorted(folder.iterdir())},
        }
        self._trace = about(folder, _Trace)
        self._suite = scripts.pieces(self._name, model.route, self.files, model.expected)
        self.count, self.units = len(self._trace.nodes), len(self._trace.units)

    def faults(self, request: Request, seconds: float) -> Iterator[Fault | Unnarrowed]:
        trace = self._trace
        homes = {node: number for number, unit in enumerate(trace.units) for node in unit}
        graph = [
            Unit(
                " ".join(trace.nodes[node][1] for node in unit),
                tuple(
                    None if n is None else homes[n] for node in unit for n in trace.sources[node]
                ),
            )
            for unit in trace.units
        ]
        return find_faults(graph, lambda pieces: self.test(pieces, request), seconds)

    def test(self, pieces: Sequence[Piece], request: Request) -> list[Judgement]:
        suite, prober = self._suite, self._session.prober
        own = replace(request, dependencies=tuple(sorted(suite.repro.dependencies)))
        runs = [
            Run(runnable=suite, arguments=(piece.case,), at_least=piece.runs, loading=_LOADING)
            for piece in pieces
        ]
        with prober.progress.doing(f"trying {plural(sum(len(p.units) for p in pieces), 'node')}"):
            observed = prober.probe([(run, own) for run in runs])
        return [each.judge(Rules(repro=suite.repro)).judgement for each in observed]

    def named(self, fault: Fault) -> tuple[Node, ...]:
        said = outcome(self._suite.repro, fault.judgement), fault.judgement.summary
        numbers = sorted(n for unit in fault.units for n in self._trace.units[unit])
        return tuple(
            Node(node=name, op=op, outcome=said[0], summary=said[1])
            for name, op in map(self._trace.nodes.__getitem__, numbers)
        )


def explain(
    repro: StrPath,
    *,
    pins: Mapping[str, str | Sequence[str]],
    seconds: float = LATER_SECONDS,
    **options: Unpack[Options],
) -> Explanation:
    """Name the nodes of a model that are at fault on the pinned back end."""
    positive(seconds, "--seconds")
    with Session(options) as session:
        pinned = open_pinned(session, repro, pins)
        if not pinned.is_model:
            raise InputError(f"{repro} is no model; `matrix shrink` cuts a script down")
        trial = first_trial(session, pinned)
        return Explanation(
            pinned.runnable, trial, _explained(session, pinned.model, trial, seconds)
        )


def explain_cells(
    session: Session, models: Mapping[str, Prepared | None], ran: Sequence[Ran]
) -> None:
    """The failing cells of the models among a grid's repros, for the site."""
    for each in ran:
        for cell in filter(each.asked, each.results.cells):
            if cell.repro.name in models and cell.judgement.verdict == "bug":
                _explained(
                    session, models[cell.repro.name], Trial(cell.setup.resolution, cell.judgement)
                )


def _explained(
    session: Session, model: Prepared | None, trial: Trial, seconds: float = LATER_SECONDS
) -> Explained:
    whole, lock = trial.judgement, trial.resolution.lock
    if whole.verdict != "bug" or not lock or not model:
        return Explained(doubt="" if whole.verdict == "pass" else whole.summary)
    try:
        cutter = Cutter(session, model)
    except TaskError as error:
        return Explained(doubt=str(error))
    found = Explained(nodes=cutter.count)
    where = f"{model.runnable.repro.name} on {spell(trial.resolution.pins)}"
    session.progress.status(f"{where}: looking among {plural(cutter.count, 'node')}")
    with session.prober.keeping_warm():
        for each in cutter.faults(trial.resolution.request, seconds):
            if isinstance(each, Unnarrowed):
                found = replace(found, doubt=str(each))
                continue
            found = replace(found, groups=(*found.groups, cutter.named(each)))
            session.progress.status(f"{where}: so far {briefly(found)}")
    if not found.groups and not found.doubt:
        found = replace(found, doubt=f"the model fails, but not once it is cut ({whole.summary})")
    session.store.add_explanation(model.runnable.repro.code, lock, found)
    return found
