"""The protocol that every kind of subject follows.

A subject is whatever gets tested: a script, a model, a project's tests, a measurement. Each kind is
a subclass in its own folder under subjects/. The runner, the search, the grid and the renderers
call only what is here. The defaults describe a plain script, so a new kind overrides little.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

from matrix.core.job import Files, Job, Role
from matrix.core.lock import Request, Resolution
from matrix.core.observation import Observation
from matrix.core.repro import Repro
from matrix.errors import InputError, suggest
from matrix.judge.outcome import Outcome
from matrix.judge.trial import Observed, Trial
from matrix.judge.verdict import Judgement, Rules
from matrix.run.job_runner import Asked, JobRunner
from matrix.search.answer import Answer, Transition
from matrix.search.bisection import Plan, bisect
from matrix.search.culprit import find_culprit
from matrix.search.sides import Sides, sides_for

if TYPE_CHECKING:
    from matrix.engine.runner import SubjectRunner
    from matrix.engine.session import Session

SCRIPT = "<script>"

ByArguments = Mapping[tuple[str, ...], Sequence[Observation]]
"""The stored runs of one subject in one lock."""
LockTester = Callable[[Sequence[Resolution], Sequence[int]], list[Trial]]
"""Runs and judges a subject in each of some locks, at least so many times."""


class Case(NamedTuple):
    """One named way to run a subject, and its runs in one lock."""

    name: str | None
    runs: Sequence[Observation]
    operator: str = ""
    """For a case that has an outcome: the row of the table of operators that it counts in."""
    loading: float = 0.0
    """The seconds that its module took to load."""
    is_test: bool = False
    """It counts for the subject's own status, and is worth a row only where it fails."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    """How the grid and the site are to treat a subject's results."""

    has_outcomes: bool = False
    """It has thousands of cases, which are shown as counts of outcomes and not as rows."""
    slow: bool = False
    """One run takes long, so the grid confirms a change with two runs."""
    measured: bool = False
    """Its bug is a slowdown or a leak, so a run that ends well is not yet a pass."""
    only_by_date: bool = False
    """The schedule does not also run it as of today, which would repeat it every night."""
    cases_from: str = ""
    """The package that ships its cases. They are not compared across that package's releases."""
    conditions: Mapping[str, str] = field(default_factory=dict)
    """The ending of some cases' names -> what holds in those cases."""
    reference: str = ""
    """What its outputs are compared with."""
    model: str = ""
    """The name of the model that it runs. All subjects of one model share a table of runtimes."""
    project: str = ""
    """The name of the project whose tests it runs. This gives it a project's page on the site."""
    requires: tuple[str, ...] = ()
    """The requirements that this project declares."""
    not_a_script: str = ""
    """Why it can be neither shrunk nor given a recommended lock, and what to do instead."""


Restore = Callable[[Repro], "Subject"]
"""Makes a subject of a stored repro."""


class Shrinker(Protocol):
    extent: str
    """How much was cut away, in words."""

    def smallest(self, guards: Sequence[Request]) -> "Subject | str":
        """Return the smallest subject that fails alike and passes under `guards`, or why not."""


@dataclass(frozen=True, kw_only=True)
class Subject:
    repro: Repro
    files: Files = field(default_factory=Files)
    """Empty for a subject that was read from the store."""
    notes: tuple[str, ...] = ()
    """What its answer must be read with."""
    known_to_fail: bool = False
    """Somebody has seen its bug, as with a report."""
    inferred: bool = False
    """Its dependencies were guessed, as from a script's imports."""

    # How it runs.

    def job(self, arguments: tuple[str, ...] = ()) -> Job:
        repro = self.repro
        patterns: list[tuple[Role, str]] = [
            *(("failure", pattern) for pattern in repro.failure),
            ("fail-if-output", repro.fail_if_output),
            ("pass-if-output", repro.pass_if_output),
            ("should-raise", repro.should_raise),
        ]
        return Job(
            repro=repro,
            files=self.files,
            arguments=arguments,
            timeout=repro.timeout,
            repeat=repro.repeat,
            patterns=tuple(each for each in patterns if each[1]),
        )

    def arguments(self, case: str | None) -> tuple[str, ...]:
        """Return the arguments of the job that runs a case, or the subject itself for None."""
        cases = self.repro.cases
        if case is not None and case not in cases:
            raise InputError(f"{self.repro.name} has no case {case!r}; {suggest(case, cases)}")
        return () if case is None else cases[case]

    def observe(self, job_runner: JobRunner, asked: Sequence[Asked]) -> list[Observed]:
        """Run some of its jobs for a search."""
        return job_runner.probe(asked)

    def without_files(self, names: Collection[str]) -> Self:
        """Return it without these side files, which it writes itself. By default they stay."""
        return self

    def by_hand(self, case: str | None) -> tuple[list[str], dict[str, str]]:
        """Return the command that runs it without stackmatrix, and any more files that this needs.

        In the command, `SCRIPT` stands for the script's file.
        """
        return ["python", SCRIPT, *self.arguments(case)], {}

    # What its runs mean.

    def rules(self) -> Rules:
        return Rules(repro=self.repro)

    def cases(self, runs: Sequence[ByArguments | None]) -> list[list[Case]]:
        """Return its cases in each of some locks. None stands for a request that has no lock."""
        named = [(None, ()), *self.repro.cases.items()]
        return [
            [
                Case(name, own[key] if own else ())
                for name, key in named
                if own is None or key in own
            ]
            for own in runs
        ]

    def outcome(self, judgement: Judgement) -> Outcome | None:
        """Return what a case's verdict says about the back end, if its traits give it outcomes."""
        return None

    def largest_error(self, run: Observation | None) -> float | None:
        """Return how far a run's outputs were from the reference's, if it compared any."""
        return None

    @cached_property
    def traits(self) -> Traits:
        return Traits()

    # On the grid.

    def grid_jobs(self, sample: int | None, only: Sequence[str] = ()) -> list[Job]:
        """Return the jobs to run in each environment. `sample` and `only` limit its cases."""
        return [self.job(arguments) for arguments in [(), *self.repro.cases.values()]]

    def axes(self, packages: set[str], pinned: frozenset[str]) -> set[str]:
        """Choose the axes that it varies along, given its packages and those the user pinned."""
        return packages | pinned if self.repro.private else packages

    def check_grid(self, observed: Sequence[Observed]) -> None:
        """Raise `InputError` if these runs show that there was nothing to test."""

    def after_grid(self, session: "Session", lines: Iterable[dict[str, Resolution]]) -> int:
        """Do further work along its package's releases. Returns how many lines needed any."""
        return 0

    def explain(self, session: "Session", trial: Trial) -> None:
        """Store which of its parts are at fault in a failing trial, if it has parts."""

    # In a search.

    def check_options(self, *, case: str | None, fail_if_output: str | None) -> None:
        """Raise `InputError` if it cannot be bisected with these options."""

    def search_releases(self, runner: "SubjectRunner", plan: Plan) -> Answer:
        return bisect(runner.search(), plan)

    def search_environments(self, runner: "SubjectRunner", sides: Sides, *, pre: bool) -> Answer:
        search = runner.search()
        return find_culprit(search, sides_for(search, sides, self.essential), pre=pre)

    @property
    def essential(self) -> tuple[str, ...]:
        """The requirements that are added to a given environment which leaves them out."""
        return self.repro.dependencies if self.repro.private else ()

    def lock_tester(self, runner: "SubjectRunner", rules: Rules, found: Transition) -> LockTester:
        """Return the test that tells which side of a transition some other build is on."""
        return lambda locks, runs: [each.judge(rules) for each in runner.observe_in(locks, runs)]

    def describe(self, answer: Answer) -> Answer:
        """Add what only this kind of subject can say about an answer."""
        return answer

    def shrinker(self, session: "Session", failing: Trial, *, guarded: bool) -> Shrinker:
        """`guarded` says that some release passes, and so can vet each cut."""
        raise NotImplementedError


def shared_fields(subject: Subject) -> dict[str, Any]:
    """Return the fields that every kind of subject has, to make one of another kind from."""
    return {each.name: getattr(subject, each.name) for each in fields(Subject)}
