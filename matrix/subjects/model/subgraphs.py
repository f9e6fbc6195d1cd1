"""Run subgraphs of a model in isolation, to find the nodes that are at fault."""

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
from matrix.subjects.model.fault_text import faulty_operators
from matrix.subjects.model.faults import (
    LATER_SECONDS,
    Fault,
    Subgraph,
    Unit,
    Unnarrowed,
    find_faults,
)
from matrix.subjects.model.references import PreparedModel
from matrix.subjects.model.tasks import TaskError, read_about

_LOADING_SECONDS = 120.0
"""The time that a fresh process may take to load a model and its values."""


@dataclass(frozen=True)
class _Trace:
    """The model's graph, as the `trace` task describes it."""

    nodes: list[tuple[str, str]]
    """The name and the operator of each node."""
    units: list[list[int]]
    """The indices of the nodes in each unit."""
    sources: list[list[int | None]]
    """For each node, the indices of the nodes that produce its inputs."""


class SubgraphRunner:
    """Runs subgraphs of one model, on the intermediate values that the reference computed."""

    def __init__(self, session: Session, model: PreparedModel) -> None:
        self._session, self._name = session, model.subject.repro.name
        arguments = {"task": "trace", "path": next(iter(model.files)), **model.reference.arguments}
        folder = model.reference.tasks.cached_result("tracing", model.files, **arguments)
        self.files = {
            **model.files,
            **{f"trace/{p.name}": (folder, p.name) for p in sorted(folder.iterdir())},
        }
        self._trace = read_about(folder, _Trace)
        self._suite = scripts.subgraph_suite(self._name, model.route, self.files, model.expected)
        self.node_count, self.unit_count = len(self._trace.nodes), len(self._trace.units)

    def faults(self, request: Request, seconds: float) -> Iterator[Fault | Unnarrowed]:
        """Yield the model's faults in the requested environment. See `find_faults`."""
        trace = self._trace
        unit_of = {node: number for number, unit in enumerate(trace.units) for node in unit}
        graph = [
            Unit(
                " ".join(trace.nodes[node][1] for node in unit),
                tuple(
                    None if n is None else unit_of[n] for node in unit for n in trace.sources[node]
                ),
            )
            for unit in trace.units
        ]
        return find_faults(graph, lambda subgraphs: self.test(subgraphs, request), seconds)

    def test(self, subgraphs: Sequence[Subgraph], request: Request) -> list[Judgement]:
        """Run and judge the subgraphs in the requested environment."""
        suite, job_runner = self._suite, self._session.job_runner
        suite_request = replace(request, dependencies=tuple(sorted(suite.repro.dependencies)))
        jobs = [
            replace(suite.job((subgraph.case,)), at_least=subgraph.runs, loading=_LOADING_SECONDS)
            for subgraph in subgraphs
        ]
        with job_runner.progress.doing(
            f"trying {plural(sum(len(p.units) for p in subgraphs), 'node')}"
        ):
            observed = job_runner.probe([(job, suite_request) for job in jobs])
        return [each.judge(suite.rules()).judgement for each in observed]

    def nodes_of(self, fault: Fault) -> tuple[Node, ...]:
        """Return the nodes of a fault, with their names, operators and outcome."""
        outcome = self._suite.outcome(fault.judgement)
        assert outcome
        numbers = sorted(n for unit in fault.units for n in self._trace.units[unit])
        return tuple(
            Node(node=name, op=op, outcome=outcome, summary=fault.judgement.summary)
            for name, op in map(self._trace.nodes.__getitem__, numbers)
        )


def explain_trial(
    session: Session, model: PreparedModel | None, trial: Trial, seconds: float = LATER_SECONDS
) -> Explained:
    """Find and store the nodes at fault in a failing trial of the whole model."""
    whole, lock = trial.judgement, trial.resolution.lock
    if whole.verdict != "bug" or not lock or not model:
        return Explained(doubt="" if whole.verdict == "pass" else whole.summary)
    try:
        runner = SubgraphRunner(session, model)
    except TaskError as error:
        return Explained(doubt=str(error))
    explained = Explained(nodes=runner.node_count)
    where = f"{model.subject.repro.name} on {format_versions(trial.resolution.pins)}"
    session.progress.status(f"{where}: looking among {plural(runner.node_count, 'node')}")
    with session.job_runner.keeping_warm():
        for fault in runner.faults(trial.resolution.request, seconds):
            if isinstance(fault, Unnarrowed):
                explained = replace(explained, doubt=str(fault))
                continue
            explained = replace(explained, groups=(*explained.groups, runner.nodes_of(fault)))
            session.progress.status(f"{where}: so far {faulty_operators(explained)}")
    if not explained.groups and not explained.doubt:
        explained = replace(
            explained, doubt=f"the model fails, but not once it is cut ({whole.summary})"
        )
    session.store.add_explanation(model.subject.repro.code, lock, explained)
    return explained
