"""Wrap a subject so that its searches compare a measured value in place of a verdict."""

import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import msgspec

from matrix.core.job import Job
from matrix.core.lock import Resolution
from matrix.core.measure import STAGES, Measure, Series
from matrix.core.store.keys import lock_key
from matrix.engine.runner import SubjectRunner
from matrix.engine.session import Session
from matrix.engine.subject import LockTester, Shrinker, Subject, Traits, shared_fields
from matrix.errors import InputError
from matrix.judge.trial import Trial
from matrix.judge.verdict import Rules
from matrix.search.answer import Answer, Transition
from matrix.search.bisection import Plan
from matrix.search.line import Line
from matrix.search.sides import Sides, sides_for
from matrix.subjects.measure.meter import Meter
from matrix.subjects.measure.options import measure_of
from matrix.subjects.measure.steps import find_steps, measure_releases, measure_sides, with_blame


@dataclass(frozen=True, kw_only=True)
class Measurement(Subject):
    measure: Measure
    wrapped: Subject

    @cached_property
    def original(self) -> Subject:
        """The wrapped subject, with any changes made to this measurement since it was wrapped."""
        return replace(self.wrapped, **shared_fields(self))

    # A measurement runs and is judged like the original, but always in fresh processes.

    def job(self, arguments: tuple[str, ...] = ()) -> Job:
        job = self.original.job(arguments)
        patterns = (*job.patterns, ("measure", self.measure.what))
        return replace(job, timed=True, preload=None, patterns=patterns)

    def without_files(self, names: Collection[str]) -> Self:
        trimmed = self.original.without_files(names)
        return self if trimmed is self.original else replace(self, **shared_fields(trimmed))

    def by_hand(self, case: str | None) -> tuple[list[str], dict[str, str]]:
        return self.original.by_hand(case)

    def rules(self) -> Rules:
        return self.original.rules()

    @cached_property
    def traits(self) -> Traits:
        return replace(self.original.traits, measured=True)

    @property
    def essential(self) -> tuple[str, ...]:
        return self.original.essential

    def shrinker(self, session: Session, failing: Trial, *, guarded: bool) -> Shrinker:
        return self.original.shrinker(session, failing, guarded=guarded)

    # The searches differ from the original's: they compare measured values.

    def search_releases(self, runner: SubjectRunner, plan: Plan) -> Answer:
        runner.session.progress.status(f"measuring {plan.scope.package}, one run at a time")
        answer = measure_releases(runner.search(), plan, self._meter(runner))
        if answer.series and runner.stored and not runner.arguments:
            tested = (name for name in answer.versions if name in answer.trials)
            self._store(runner, answer.series, {n: answer.trials[n].resolution for n in tested})
        return answer

    def search_environments(self, runner: SubjectRunner, sides: Sides, *, pre: bool) -> Answer:
        search = runner.search()
        complete = sides_for(search, sides, self.essential)
        return measure_sides(search, complete, self._meter(runner), pre=pre)

    def lock_tester(self, runner: SubjectRunner, rules: Rules, found: Transition) -> LockTester:
        meter, step = self._meter(runner), found.ratio
        assert step
        return lambda locks, runs: meter.placed(found.old.resolution, step, locks)

    def describe(self, answer: Answer) -> Answer:
        return self.original.describe(replace(answer, measure=self.measure))

    def after_grid(self, session: Session, lines: Iterable[dict[str, Resolution]]) -> int:
        """Measure every line that has a new release, and return how many were measured.

        The whole line is measured again, since a new time is never compared with a stored one.
        """
        repro, measured = self.repro, 0
        stored = [s for s in session.store.series(repro.code) if s.measure == self.measure]
        for line in lines:
            known = any(_lock_keys(line).items() <= series.locks.items() for series in stored)
            if session.job_runner.settings.rerun or not known:
                session.progress(
                    f"measuring {repro.name} on {len(line)} releases of {repro.package}"
                )
                self._measure_line(session, line)
                measured += 1
        return measured

    def _measure_line(self, session: Session, line: Mapping[str, Resolution]) -> None:
        runner = SubjectRunner(session, self, next(iter(line.values())).request.python)
        meter, builds = self._meter(runner), Line(package=self.repro.package, names=tuple(line))
        series = find_steps(builds, range(len(line)), lambda names: [line[n] for n in names], meter)
        self._store(runner, with_blame(series, line, runner.search(), meter), line)

    def _meter(self, runner: SubjectRunner) -> Meter:
        job = replace(self.job(runner.arguments), alone=True)
        run = partial(runner.session.job_runner.make, job)
        watch = partial(runner.session.progress.status, frequent=True)
        return Meter(run, self.measure, runner.budget, watch)

    def _store(self, runner: SubjectRunner, series: Series, line: Mapping[str, Resolution]) -> None:
        dated = replace(series, locks=_lock_keys(line), time=time.time())
        runner.session.store.add_series(self.repro.code, dated)


def with_measure(subject: Subject, **flags: Any) -> Subject:
    """Wrap a subject if its header or these flags of `bisect` ask for a measure."""
    written = msgspec.convert(subject.repro.details.get("measure"), Measure | None)
    if not (measure := measure_of(written, "--", **flags)):
        return subject
    if flags and subject.traits.not_a_script:
        name = subject.repro.name
        raise InputError(f"--measure takes a script, a model or a command, and {name} is none")
    if flags and measure.what in STAGES and not subject.job().prints_stages:
        raise InputError(f"--measure {measure.what} is for a model; for a script, measure its time")
    original = subject.original if isinstance(subject, Measurement) else subject
    return Measurement(**shared_fields(subject), measure=measure, wrapped=original)


def _lock_keys(line: Mapping[str, Resolution]) -> dict[str, str]:
    return {name: lock_key(each.lock) for name, each in line.items() if each.lock}
