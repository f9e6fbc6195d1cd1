"""Generate small ONNX cases for a back end, and turn one into scripts that stand alone."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from matrix.core.versions import PYTHON
from matrix.engine.session import Session
from matrix.subjects.model import scripts
from matrix.subjects.model.back_end import BackEnd
from matrix.subjects.model.scripts import CachedFiles, Route, SubgraphSource
from matrix.subjects.model.tasks import Tasks, read_about


@dataclass(frozen=True, kw_only=True)
class GeneratedCase:
    start: int
    size: int
    """Where the case lies in the file of cases."""
    operators: tuple[str, ...]
    tier: int
    """Cases of a lower tier find more, and are run first."""


@dataclass(frozen=True)
class _Generated:
    cases: dict[str, GeneratedCase]


@dataclass(frozen=True)
class _Written:
    texts: list[SubgraphSource]


class Corpus:
    """The forms of ONNX's node tests and the seeded chains, of those that match some globs."""

    def __init__(self, session: Session, back_end: BackEnd, only: Sequence[str]) -> None:
        self._tasks = reference_tasks(session, "the ONNX cases")
        folder = self._tasks.cached_result("generating", {}, task="generate", only=sorted(only))
        self.files = {"cases.bin": (folder, "cases.bin")}
        self.cases = read_about(folder, _Generated).cases
        self.route = Route(kind="onnx", back_end=back_end, dynamic=True)
        self.suite = scripts.corpus_suite(self.route, self.files)
        self.onnx = self._tasks.pins["onnx"]
        """The release of onnx that wrote the cases."""

    def argument(self, name: str) -> str:
        """Return what the suite is given to run a case."""
        return f"{name}@{self.cases[name].start}@{self.cases[name].size}"

    def sources(self, name: str) -> list[SubgraphSource]:
        """Return a case as text, in versions from the smallest to the case itself."""
        case = self.cases[name]
        return written(
            self._tasks, self.files, source="cases.bin", start=case.start, size=case.size
        )


def reference_tasks(session: Session, name: str) -> Tasks:
    pins = {n: session.environments.index.latest(n, PYTHON) for n in ("onnx", "onnxruntime")}
    return Tasks(session, name, "_corpus_tasks.py", pins)


def written(tasks: Tasks, files: CachedFiles, **where: object) -> list[SubgraphSource]:
    with tempfile.TemporaryDirectory() as out:
        tasks.run("writing scripts for", files, Path(out), task="write", **where)
        return read_about(Path(out), _Written).texts
