"""Shrink a failing model to a small repro: first its nodes, then its sizes and values."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from matrix.core.lock import Request
from matrix.core.utils.text import one_line, plural
from matrix.core.versions import format_versions
from matrix.engine.runner import try_out
from matrix.engine.session import Session
from matrix.engine.subject import Subject
from matrix.judge.signature import failure_site
from matrix.judge.verdict import Judgement, untestable
from matrix.search.reduce import reduce_fully
from matrix.subjects.model import scripts
from matrix.subjects.model.faults import Fault, Subgraph, Units, narrow
from matrix.subjects.model.references import PreparedModel
from matrix.subjects.model.scripts import SubgraphSource
from matrix.subjects.model.subgraphs import SubgraphRunner
from matrix.subjects.model.tasks import TaskError, read_about


class ModelShrinker:
    def __init__(self, session: Session, model: PreparedModel, request: Request) -> None:
        self._session, self._request, self._model = session, request, model
        self._runner = SubgraphRunner(session, model)
        self._source = cache(self._write_source)
        self.extent = ""

    def smallest(self, guards: Sequence[Request]) -> Subject | str:
        """Return the smallest repro that fails alike and passes under `guards`, or why not."""
        fault = self._minimal_nodes(guards)
        if isinstance(fault, str):
            return fault
        assert fault.judgement.observation
        nodes, site = self._runner.nodes_of(fault), failure_site(fault.judgement.observation)
        self.extent = f"{len(nodes)} of {plural(self._runner.node_count, 'node')}"
        operators = " + ".join(node.op for node in nodes)
        title = one_line(
            f"{operators} on {format_versions(self._request.pins)}: {nodes[0].outcome}."
        )
        title += (
            f"\n\nThe expected values are from {self._model.subject.repro.details['reference']}.\n"
        )

        last = fault.judgement.observation.stage

        def candidate(kept: tuple[str, ...]) -> Subject:
            return scripts.small_repro(
                title, self._model.route, self._source(fault.units, kept), last
            )

        def keeps_the_bug(kept: tuple[str, ...]) -> bool | None:
            self._session.progress.status(f"{self.extent} left; shrinking their sizes and values")
            try:
                small = candidate(kept)
            except TaskError:  # These sizes are inconsistent with each other.
                return None
            run = try_out(self._session, small, self._request).judgement.observation
            return bool(run and run.failed and failure_site(run) == site) and all(
                try_out(self._session, small, guard).judgement.verdict == "pass" for guard in guards
            )

        choices = tuple(self._source(fault.units, None).choices)
        kept = reduce_fully(choices, keeps_the_bug)
        if not keeps_the_bug(kept):
            return f"{operators} does not fail alike once it is written as text"
        original_values = [choice for choice in kept if choice.startswith("values")]
        notes = (
            (f"the bug needs your own {', '.join(original_values)}, so it holds them",)
            if original_values
            else ()
        )
        return replace(candidate(kept), notes=notes)

    def _minimal_nodes(self, guards: Sequence[Request]) -> Fault | str:
        """Narrow the failure to a minimal set of nodes, or return why that is not possible."""

        def test(subgraphs: Sequence[Subgraph]) -> list[Judgement]:
            """Judge one subgraph. If it also fails under a guard, it shows some other bug."""
            (subgraph,) = subgraphs
            (judgement,) = self._runner.test(subgraphs, self._request)
            self._session.progress.status(f"trying {plural(len(subgraph.units), 'node')}")
            if judgement.verdict != "bug":
                return [judgement]
            for guard in guards:
                (under_guard,) = self._runner.test(
                    [subgraph._replace(until="compare", runs=1)], guard
                )
                if under_guard.verdict != "pass":
                    return [untestable(f"it also fails on {format_versions(guard.pins)}")]
            return [judgement]

        whole = Subgraph(tuple(range(self._runner.unit_count)), joined=True)
        (judgement,) = test([whole])
        if judgement.verdict == "pass":
            return "the model fails, but not once it is cut"
        result = narrow(whole, judgement, test)
        return result if isinstance(result, Fault) else str(result)

    def _write_source(self, units: Units, kept: tuple[str, ...] | None) -> SubgraphSource:
        """Write a subgraph as source. `kept` names the choices to leave as they are (None: all)."""
        model, files = self._model, self._runner.files
        arguments = {
            "path": next(iter(files)),
            "by": model.reference.by,
            "dynamic": model.route.dynamic,
        }
        with tempfile.TemporaryDirectory() as out:
            model.reference.tasks.run(
                "writing a piece of",
                files,
                Path(out),
                task="write",
                units=units,
                kept=kept,
                tolerance=model.expected.tolerance,
                quantised=model.expected.quantised,
                **arguments,
            )
            return read_about(Path(out), SubgraphSource)
