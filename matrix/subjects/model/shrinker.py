"""Shrink a model: first its nodes, and then its sizes and values."""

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
from matrix.subjects.model.references import Prepared
from matrix.subjects.model.scripts import Written
from matrix.subjects.model.subgraphs import SubgraphRunner
from matrix.subjects.model.tasks import TaskError, about


class ModelShrinker:
    def __init__(self, session: Session, model: Prepared, request: Request) -> None:
        self._session, self._request, self._model = session, request, model
        self._runner = SubgraphRunner(session, model)
        self._written = cache(self._write)
        self.extent = ""

    def smallest(self, guards: Sequence[Request]) -> Subject | str:
        fault = self._nodes(guards)
        if isinstance(fault, str):
            return fault
        assert fault.judgement.observation
        nodes, site = self._runner.named(fault), failure_site(fault.judgement.observation)
        self.extent = f"{len(nodes)} of {plural(self._runner.count, 'node')}"
        operators = " + ".join(node.op for node in nodes)
        title = one_line(
            f"{operators} on {format_versions(self._request.pins)}: {nodes[0].outcome}."
        )
        title += (
            f"\n\nThe expected values are from {self._model.subject.repro.details['reference']}.\n"
        )

        def candidate(kept: tuple[str, ...]) -> Subject:
            return scripts.small(title, self._model.route, self._written(fault.units, kept))

        def keeps_the_bug(kept: tuple[str, ...]) -> bool | None:
            self._session.progress.status(f"{self.extent} left; shrinking their sizes and values")
            try:
                small = candidate(kept)
            except TaskError:  # such sizes do not fit together
                return None
            run = try_out(self._session, small, self._request).judgement.observation
            return bool(run and run.failed and failure_site(run) == site) and all(
                try_out(self._session, small, guard).judgement.verdict == "pass" for guard in guards
            )

        choices = tuple(self._written(fault.units, None).choices)
        kept = reduce_fully(choices, keeps_the_bug)
        if not keeps_the_bug(kept):
            return f"{operators} does not fail alike once it is written as text"
        own = [each for each in kept if each.startswith("values")]
        notes = (f"the bug needs your own {', '.join(own)}, so it holds them",) if own else ()
        return replace(candidate(kept), notes=notes)

    def _nodes(self, guards: Sequence[Request]) -> Fault | str:
        def test(pieces: Sequence[Subgraph]) -> list[Judgement]:
            """A piece that fails where the whole model passes shows some other bug."""
            (piece,), (seen,) = pieces, self._runner.test(pieces, self._request)
            self._session.progress.status(f"trying {plural(len(piece.units), 'node')}")
            for guard in guards if seen.verdict == "bug" else ():
                (there,) = self._runner.test([piece._replace(until="compare", runs=1)], guard)
                if there.verdict != "pass":
                    return [untestable(f"it also fails on {format_versions(guard.pins)}")]
            return [seen]

        whole = Subgraph(tuple(range(self._runner.units)), joined=True)
        (seen,) = test([whole])
        if seen.verdict == "pass":
            return "the model fails, but not once it is cut"
        found = narrow(whole, seen, test)
        return found if isinstance(found, Fault) else str(found)

    def _write(self, units: Units, kept: tuple[str, ...] | None) -> Written:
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
            return about(Path(out), Written)
