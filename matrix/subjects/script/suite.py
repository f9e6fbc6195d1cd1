"""Run a suite: a script that defines `cases()` and `run(name)`. Every case gets its own process."""

import random
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from matrix.core.job import LOADING_TIMEOUT, Job, Preload
from matrix.core.observation import LIST_CASES, SKIP, Observation
from matrix.core.store.keys import request_key
from matrix.core.utils.files import read_text, shipped
from matrix.core.utils.text import matches_any
from matrix.engine.runner import SubjectRunner
from matrix.engine.subject import SCRIPT, ByArguments, Case, Subject, Traits
from matrix.errors import InputError, suggest
from matrix.judge.outcome import Outcome, outcome_of
from matrix.judge.signature import summary
from matrix.judge.trial import Observed
from matrix.judge.verdict import Judgement, Rules
from matrix.run.job_runner import Asked, JobRunner, follow_ups
from matrix.search.answer import Answer
from matrix.search.bisection import Plan, bisect
from matrix.subjects.script.script import Script

_CASE_RUNNER = "run_case.py"


class Suite(Script):
    @cached_property
    def traits(self) -> Traits:
        return Traits(
            has_outcomes=True,
            slow=True,
            only_by_date=True,
            cases_from=self.repro.details.get("cases_from", ""),
            conditions=self.repro.details.get("conditions", {}),
            not_a_script="is a suite; `matrix shrink` takes one of its cases with --case NAME",
        )

    @property
    def _unsupported(self) -> Sequence[str]:
        patterns: Sequence[str] = self.repro.details.get("unsupported", ())
        return patterns

    def job(self, arguments: tuple[str, ...] = ()) -> Job:
        job, repro = Subject.job(self, arguments), self.repro
        job = replace(
            job,
            entry="case",
            # A suite that draws its cases from a set must draw the same ones in every process.
            # Scripts stay unseeded, so that repeats can show a bug that depends on such an order.
            variables=(("PYTHONHASHSEED", "0"),),
            preload=Preload(whole=repro.code) if repro.fork and not repro.private else None,
            patterns=(*job.patterns, *(("unsupported", each) for each in self._unsupported)),
        )
        if arguments == LIST_CASES:
            return replace(job, timeout=max(repro.timeout, LOADING_TIMEOUT), repeat=1)
        return replace(job, loading=LOADING_TIMEOUT)

    def arguments(self, case: str | None) -> tuple[str, ...]:
        return LIST_CASES if case is None else (case,)

    def grid_jobs(self, sample: int | None, only: Sequence[str] = ()) -> list[Job]:
        def choose(listed: Mapping[str, str]) -> list[str]:
            return sample_of((n for n in listed if matches_any(only, n, listed[n])), sample)

        return [self._listing(choose)]

    def observe(self, job_runner: JobRunner, asked: Sequence[Asked]) -> list[Observed]:
        """Run one case. A release is untestable if the suite fails to load or lacks the case."""
        if not asked:
            return []
        (case,) = asked[0][0].arguments
        names = (case, case.removeprefix("test_"))  # The second is how a test runner shows it.

        def choose(listed: Collection[str]) -> list[str]:
            return [name for name in names if name in listed][:1]

        listings = [(self._listing(choose, job.at_least), request) for job, request in asked]
        listed = job_runner.probe(listings)
        known_cases = {name for each in listed for run in each.observations for name in run.cases}
        if known_cases and known_cases.isdisjoint(names) and not self._has_run(job_runner, names):
            raise InputError(
                f"{self.repro.name} has no case {case!r}; {suggest(case, sorted(known_cases))}"
            )
        cases = job_runner.probe(follow_ups(listings, listed))
        ran = {request_key(each.resolution.request): each for each in cases}
        return [ran.get(request_key(each.resolution.request)) or _absent(each) for each in listed]

    def _has_run(self, job_runner: JobRunner, names: Collection[str]) -> bool:
        """Tell whether some other release has a case of one of these names."""
        store, code = job_runner.store, self.repro.code
        stored = (store.observations(code, lock) for lock in store.observed_locks(code))
        return any((name,) in runs for runs in stored for name in names)

    def _listing(self, choose: Callable[[Mapping[str, str]], list[str]], at_least: int = 1) -> Job:
        """Return a job that lists the cases, and then runs the cases that `choose` picks."""

        def cases(listed: Observation) -> list[Job]:
            job = replace(self.job(("",)), loading=2 * listed.seconds, at_least=at_least)
            return [replace(job, arguments=(name,)) for name in choose(listed.cases)]

        return replace(self.job(LIST_CASES), then=cases)

    def by_hand(self, case: str | None) -> tuple[list[str], dict[str, str]]:
        runner = {_CASE_RUNNER: read_text(shipped("site") / "templates" / _CASE_RUNNER)}
        return ["python", _CASE_RUNNER, SCRIPT, *([case] if case else [])], runner

    def rules(self) -> Rules:
        return _SuiteRules(repro=self.repro)

    def cases(self, runs: Sequence[ByArguments | None]) -> list[list[Case]]:
        return [[Case(None, ())] if own is None else list(_cases(own)) for own in runs]

    def outcome(self, judgement: Judgement) -> Outcome:
        return outcome_of(judgement, self._unsupported)

    def check_options(self, *, case: str | None, fail_if_output: str | None) -> None:
        if not case:
            raise InputError(
                f"{self.repro.origin} is a suite; choose one of its cases with --case NAME"
            )

    def search_releases(self, runner: SubjectRunner, plan: Plan) -> Answer:
        return bisect(runner.search(), plan)


class _SuiteRules(Rules):
    def judge_run(self, run: Observation) -> Judgement:
        if run.failed and run.arguments == LIST_CASES and not self.denial(run):
            reason = summary(run).replace(f"exit {SKIP}", "the repro skipped itself")
            return Judgement(verdict="untestable", summary=reason, observation=run)
        return super().judge_run(run)


def _cases(runs: ByArguments) -> Iterator[Case]:
    listings = runs.get(LIST_CASES, ())
    operators = {name: op for listing in listings for name, op in listing.cases.items()}
    loading = max((each.seconds for each in listings), default=0)
    if listings and not operators:  # The suite itself did not load.
        yield Case(None, listings)
    for (name,) in sorted(runs.keys() - {LIST_CASES}):
        yield Case(name, runs[(name,)], operators.get(name, name), loading)


def _absent(listing: Observed) -> Observed:
    """Return a result with no runs, which says why the case did not run."""
    failed = [summary(each) for each in listing.observations if each.failed]
    reason = f"the suite does not load: {failed[0]}" if failed else "the suite has no such case"
    return Observed(replace(listing.resolution, reason=listing.resolution.reason or reason))


def sample_of(cases: Iterable[str], count: int | None) -> list[str]:
    """Return `count` cases, or all. Every release gets the same sample, as far as it has them."""
    if count is None:
        return sorted(cases)
    return sorted(cases, key=lambda name: random.Random(name).random())[:count]
