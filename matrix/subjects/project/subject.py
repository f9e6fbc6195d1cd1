"""Load a project's tests as a subject. They run together under pytest, but are judged singly."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from matrix.core.job import Job
from matrix.engine.runner import SubjectRunner
from matrix.engine.subject import ByArguments, Case, Subject, Traits
from matrix.errors import InputError
from matrix.judge.endings import names_in
from matrix.judge.trial import Observed
from matrix.judge.verdict import Rules
from matrix.search.answer import Answer
from matrix.search.bisection import Plan
from matrix.search.sides import Sides
from matrix.subjects.project.histories import TestSearches, bisect_releases, refuse_if_empty
from matrix.subjects.project.rules import TestRules
from matrix.subjects.project.selection import is_test_target
from matrix.subjects.project.upgrade import find_causes
from matrix.subjects.script.loading import among

if TYPE_CHECKING:
    from matrix.subjects.loader import Loader


class Tests(Subject):
    @cached_property
    def traits(self) -> Traits:
        details = self.repro.details
        return Traits(
            slow=True,
            project=details.get("project", self.repro.name),
            requires=tuple(details.get("requires", ())),
            not_a_script="holds a project's tests; see `matrix ranges`",
        )

    @property
    def _target(self) -> str:
        """The file, folder or test that pytest is given."""
        return str(self.repro.details["tests"])

    def job(self, arguments: tuple[str, ...] = ()) -> Job:
        return replace(super().job(arguments), driver="subjects/project/pytest_driver.py")

    def arguments(self, case: str | None) -> tuple[str, ...]:
        """Return none, since one run of all the tests gives the result of each."""
        return ()

    def by_hand(self, case: str | None) -> tuple[list[str], dict[str, str]]:
        return ["python", "-m", "pytest", self._target], {}

    def rules(self) -> Rules:
        return TestRules(repro=self.repro)

    def cases(self, runs: Sequence[ByArguments | None]) -> list[list[Case]]:
        """Give every test a case in every lock, even in one where it was not collected."""
        whole = [own.get(()) if own is not None else () for own in runs]
        tests = names_in(run for each in whole for run in each or ())
        names: Sequence[str | None] = tests or [None]
        return [
            [Case(name, each, is_test=True) for name in (names if each else [None])]
            if each is not None
            else []
            for each in whole
        ]

    def check_grid(self, observed: Sequence[Observed]) -> None:
        refuse_if_empty(self.repro, observed)

    def check_options(self, *, case: str | None, fail_if_output: str | None) -> None:
        if case or fail_if_output:
            flag = "--case" if case else "--fail-if-output"
            raise InputError(f"{flag} is for a script; name one test as in --repro FILE::TEST")

    def search_releases(self, runner: SubjectRunner, plan: Plan) -> Answer:
        return bisect_releases(TestSearches(runner), plan)

    def search_environments(self, runner: SubjectRunner, sides: Sides, *, pre: bool) -> Answer:
        return find_causes(TestSearches(runner), sides, pre=pre)

    def describe(self, answer: Answer) -> Answer:
        return replace(answer, by_test=True)


KINDS = {"tests": Tests}


def load(argument: str, loader: "Loader") -> list[Subject] | None:
    """Return the tests that a `--repro` argument names, or None if it names something else."""
    is_a_repros_name = Path(argument).is_dir() and among(argument, loader.folder)
    if is_a_repros_name or not is_test_target(argument, with_project=bool(loader.projects)):
        return None
    named = [each for each in (*loader.packages, *loader.pins) if each != "python"]
    return [loader.finish(loader.projects.tests(argument, named))]
