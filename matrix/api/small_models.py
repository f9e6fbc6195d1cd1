"""Shrink a model: first its nodes, and then its sizes and values."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from matrix.api.explaining import Cutter
from matrix.api.pinned import Pinned, try_out
from matrix.api.session import Session
from matrix.api.tasks import TaskError, about
from matrix.intake.models import scripts
from matrix.intake.models.scripts import Written
from matrix.judge.signature import failure_site
from matrix.judge.verdict import Judgement, untestable
from matrix.model.lock import Request
from matrix.model.repro import Runnable
from matrix.model.versions import spell
from matrix.plumbing.text import one_line, plural
from matrix.search.faults import Fault, Piece, Units, narrow
from matrix.search.reduce import reduce_fully


class ModelShrinker:
    def __init__(self, session: Session, pinned: Pinned) -> None:
        assert pinned.model
        self._session, self._request, self._model = session, pinned.request, pinned.model
        self._cutter = Cutter(session, pinned.model)
        self._written = cache(self._write)
        self.extent = ""

    def smallest(self, guards: Sequence[Request]) -> Runnable | str:
        fault = self._nodes(guards)
        if isinstance(fault, str):
            return fault
        assert fault.judgement.observation
        nodes, site = self._cutter.named(fault), failure_site(fault.judgement.observation)
        self.extent = f"{len(nodes)} of {plural(self._cutter.count, 'node')}"
        operators = " + ".join(node.op for node in nodes)
        title = one_line(f"{operators} on {spell(self._request.pins)}: {nodes[0].outcome}.")
        title += f"\n\nThe expected values are from {self._model.runnable.repro.reference}.\n"

        def candidate(kept: tuple[str, ...]) -> Runnable:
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
        def test(pieces: Sequence[Piece]) -> list[Judgement]:
            """A piece that fails where the whole model passes shows some other bug."""
            (piece,), (seen,) = pieces, self._cutter.test(pieces, self._request)
            self._session.progress.status(f"trying {plural(len(piece.units), 'node')}")
            for guard in guards if seen.verdict == "bug" else ():
                (there,) = self._cutter.test([piece._replace(until="compare", runs=1)], guard)
                if there.verdict != "pass":
                    return [untestable(f"it also fails on {spell(guard.pins)}")]
            return [seen]

        whole = Piece(tuple(range(self._cutter.units)), joined=True)
        (seen,) = test([whole])
        if seen.verdict == "pass":
            return "the model fails, but not once it is cut"
        found = narrow(whole, seen, test)
        return found if isinstance(found, Fault) else str(found)

    def _write(self, units: Units, kept: tuple[str, ...] | None) -> Written:
        model, files = self._model, self._cutter.files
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
