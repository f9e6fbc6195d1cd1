"""Run parts of a model on their own, to find the nodes that are at fault."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from matrix.core.findings import Explained, Node
from matrix.core.lock import Request
from matrix.core.utils.text import plural
from matrix.core.versions import format_versions
from matrix.engine.session import Session
from matrix.judge.trial import Trial
from matrix.judge.verdict import Judgement
from matrix.subjects.model import scripts
from matrix.subjects.model.fault_text import briefly
from matrix.subjects.model.faults import (
    LATER_SECONDS,
    Fault,
    Subgraph,
    Unit,
    Unnarrowed,
    find_faults,
)
from matrix.subjects.model.references import Prepared
from matrix.subjects.model.tasks import TaskError, about

_LOADING = 120.0
"""Seconds for a fresh process to read a model and its values."""


@dataclass(frozen=True)
class _Trace:
    nodes: list[tuple[str, str]]
    """Each one's name and operator."""
    units: list[list[int]]
    sources: list[list[int | None]]
    """For each node, those that make its inputs."""


class SubgraphRunner:
    """Runs the pieces of one model."""

    def __init__(self, session: Session, model: Prepared) -> None:
        self._session, self._name = session, model.subject.repro.name
        arguments = {"task": "trace", "path": next(iter(model.files)), **model.reference.arguments}
        folder = model.reference.tasks.cached_result("tracing", model.files, **arguments)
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

    def test(self, pieces: Sequence[Subgraph], request: Request) -> list[Judgement]:
        suite, job_runner = self._suite, self._session.job_runner
        own = replace(request, dependencies=tuple(sorted(suite.repro.dependencies)))
        runs = [
            replace(suite.job((piece.case,)), at_least=piece.runs, loading=_LOADING)
            for piece in pieces
        ]
        with job_runner.progress.doing(
            f"trying {plural(sum(len(p.units) for p in pieces), 'node')}"
        ):
            observed = job_runner.probe([(run, own) for run in runs])
        return [each.judge(suite.rules()).judgement for each in observed]

    def named(self, fault: Fault) -> tuple[Node, ...]:
        outcome = self._suite.outcome(fault.judgement)
        assert outcome
        numbers = sorted(n for unit in fault.units for n in self._trace.units[unit])
        return tuple(
            Node(node=name, op=op, outcome=outcome, summary=fault.judgement.summary)
            for name, op in map(self._trace.nodes.__getitem__, numbers)
        )


def explain_trial(
    session: Session, model: Prepared | None, trial: Trial, seconds: float = LATER_SECONDS
) -> Explained:
    """Find and store the nodes at fault in a failing trial of the whole model."""
    whole, lock = trial.judgement, trial.resolution.lock
    if whole.verdict != "bug" or not lock or not model:
        return Explained(doubt="" if whole.verdict == "pass" else whole.summary)
    try:
        runner = SubgraphRunner(session, model)
    except TaskError as error:
        return Explained(doubt=str(error))
    found = Explained(nodes=runner.count)
    where = f"{model.subject.repro.name} on {format_versions(trial.resolution.pins)}"
    session.progress.status(f"{where}: looking among {plural(runner.count, 'node')}")
    with session.job_runner.keeping_warm():
        for each in runner.faults(trial.resolution.request, seconds):
            if isinstance(each, Unnarrowed):
                found = replace(found, doubt=str(each))
                continue
            found = replace(found, groups=(*found.groups, runner.named(each)))
            session.progress.status(f"{where}: so far {briefly(found)}")
    if not found.groups and not found.doubt:
        found = replace(found, doubt=f"the model fails, but not once it is cut ({whole.summary})")
    session.store.add_explanation(model.subject.repro.code, lock, found)
    return found
