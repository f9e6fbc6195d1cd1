"""The subjects for a script that exits 0 on success, a pytest file, and a command."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from matrix.core.job import Job, Preload
from matrix.core.repro import Repro
from matrix.core.utils import syntax
from matrix.core.utils.files import digest
from matrix.engine.runner import SubjectRunner
from matrix.engine.session import Session
from matrix.engine.subject import SCRIPT, Shrinker, Subject
from matrix.judge.trial import Trial
from matrix.search.answer import Answer
from matrix.search.bisection import Plan, bisect
from matrix.subjects.script.loading import with_side_files
from matrix.subjects.script.notes import (
    notes_on_printing,
    own_side_files,
    settling_command,
    side_file_notes,
)
from matrix.subjects.script.output_changes import with_output_changes
from matrix.subjects.script.preloading import preload_of
from matrix.subjects.script.shrinker import ScriptShrinker


class Script(Subject):
    def job(self, arguments: tuple[str, ...] = ()) -> Job:
        return replace(super().job(arguments), preload=self._preload)

    @cached_property
    def _preload(self) -> Preload | None:
        forks = self.repro.fork and not self.repro.private
        return preload_of(self.repro, self.files) if forks else None

    def without_files(self, names: Collection[str]) -> Self:
        kept = {name: file for name, file in self.files.beside.items() if name not in names}
        if len(kept) == len(self.files.beside):
            return self
        repro = replace(self.repro, outputs=tuple(sorted({*self.repro.outputs, *names})))
        return with_side_files(replace(self, repro=repro), kept)

    def rewritten(self, text: str, side_files: Iterable[str]) -> "Script":
        """Return a script with new text, the same settings, and only the named data files."""
        pytest = syntax.is_pytest_file(syntax.parse(text))
        script = (PytestFile if pytest else Script)(
            repro=replace(self.repro, text=text), files=self.files
        )
        return with_side_files(script, {name: self.files.beside[name] for name in side_files})

    def search_releases(self, runner: SubjectRunner, plan: Plan) -> Answer:
        return with_output_changes(runner.search(), plan, super().search_releases(runner, plan))

    def describe(self, answer: Answer) -> Answer:
        notes = (
            *notes_on_printing(answer),
            *settling_command(answer),
            *side_file_notes(self.repro, self.files),
        )
        return replace(answer, notes=(*notes, *answer.notes), side_files=own_side_files(self.files))

    def shrinker(self, session: Session, failing: Trial, *, guarded: bool) -> Shrinker:
        return ScriptShrinker(session, self, failing, guarded=guarded)


class PytestFile(Script):
    """A file of tests that is run whole, and gets one verdict."""

    def job(self, arguments: tuple[str, ...] = ()) -> Job:
        return replace(Subject.job(self, arguments), entry="pytest")

    def by_hand(self, case: str | None) -> tuple[list[str], dict[str, str]]:
        return ["python", "-m", "pytest", SCRIPT, *self.arguments(case)], {}

    def search_releases(self, runner: SubjectRunner, plan: Plan) -> Answer:
        return bisect(runner.search(), plan)

    @property
    def essential(self) -> tuple[str, ...]:
        return super().essential or ("pytest",)


@dataclass(frozen=True, kw_only=True)
class Command(Script):
    """A command that runs in the user's folder, as under `git bisect run`."""

    words: tuple[str, ...]

    @classmethod
    def of(cls, words: tuple[str, ...], packages: Sequence[str]) -> "Command":
        repro = Repro(
            name=Path(words[0]).name if len(words) == 1 else "the command",
            text="",
            code=digest(words),
            dependencies=(*packages[:1], *{"pytest"}.intersection(words[:3])),
        )
        return cls(repro=repro, words=words, inferred=True)

    def job(self, arguments: tuple[str, ...] = ()) -> Job:
        return replace(Subject.job(self, arguments), command=self.words)

    def without_files(self, names: Collection[str]) -> Self:
        return self
