"""A project's tests: each has a history of its own, and those with one history share a search.

All tests run in a few environments. From then on only those that differ there are run, together.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from matrix.core.lock import Request
from matrix.core.observation import ALL_TESTS, SKIP, Observation
from matrix.core.repro import Repro
from matrix.core.utils.text import some_of
from matrix.engine.runner import SubjectRunner
from matrix.errors import InputError
from matrix.judge.endings import names_in
from matrix.judge.trial import Observed
from matrix.judge.verdict import Judgement
from matrix.search import bisection
from matrix.search.answer import Answer
from matrix.search.bisection import Plan
from matrix.search.candidates import is_cheap, sample
from matrix.search.search import Search
from matrix.subjects.project.rules import TestRules

Names = tuple[str, ...]
FAILING = {"bug", "other"}


@dataclass(frozen=True)
class Round:
    """One run of the tests in each of some environments."""

    observed: Sequence[Observed]
    verdicts: Mapping[str, Sequence[Judgement]]
    """By test, one for each environment."""

    @property
    def runs(self) -> list[Observation]:
        return [run for each in self.observed for run in each.observations]

    @property
    def red(self) -> dict[str, str]:
        """Those that pass nowhere, each with one of its failures."""
        failures = (
            (n, each) for n in self.verdicts for each in self.verdicts[n] if each.verdict in FAILING
        )
        return {name: each.summary for name, each in failures if not self._passes(name)}

    @property
    def passing(self) -> Names:
        """In some environment."""
        return tuple(filter(self._passes, self.verdicts))

    @property
    def varying(self) -> Names:
        return tuple(filter(self._fails, self.passing))

    def _passes(self, name: str) -> bool:
        return any(each.verdict == "pass" for each in self.verdicts[name])

    def _fails(self, name: str) -> bool:
        return any(each.verdict in FAILING for each in self.verdicts[name])


class TestSearches:
    """Runs and searches some of a project's tests at a time."""

    def __init__(self, runner: SubjectRunner) -> None:
        self._runner = runner
        self.repro = runner.subject.repro
        self.has_project = runner.subject.files.has_packages
        self._new: set[str] = set()
        """The tests that run only in some environments, as for a new opset, and fail there."""

    def search(self, chosen: Names, focus: Names = ()) -> Search:
        """Return a search that runs the `chosen` tests and judges by `focus`. Empty means all."""
        return self._runner.with_arguments(chosen).search(self.rules_on(focus))

    def rules_on(self, focus: Names) -> TestRules:
        new = bool(focus) and self._new.issuperset(focus)
        return TestRules(repro=self.repro, focus=focus, absent_passes=new)

    def run(self, requests: Sequence[Request], chosen: Names = (), runs: int = 1) -> Round:
        observed = self.search(chosen).observe(requests, [runs] * len(requests))
        names = chosen or names_in(run for each in observed for run in each.observations)
        found = self.judged(names, observed)
        new = [
            name for name in found.red if not chosen and any(map(_skipped, found.verdicts[name]))
        ]
        self._new.update(new)
        return Round(
            observed, {**found.verdicts, **{name: self._judged(name, observed) for name in new}}
        )

    def sorted_out(
        self, requests: Sequence[Request], whole: Round, names: Names
    ) -> tuple[Names, Names, Names]:
        """Those that do alike when run apart, those that need the rest, and the flaky ones."""
        apart = self.run(requests, names).verdicts if names else {}
        alike = tuple(n for n in names if _states(apart[n]) == _states(whole.verdicts[n]))
        others = [name for name in names if name not in alike]
        again = self.run(requests, runs=3).verdicts if others else {}
        flaky = tuple(name for name in others if any(each.flaky for each in again[name]))
        return alike, tuple(name for name in others if name not in flaky), flaky

    def histories(
        self,
        requests: Sequence[Request],
        whole: Round,
        names: Names,
        ask: Callable[[Search], Answer],
    ) -> tuple[list[Answer], list[str]]:
        """An answer for each history of these tests, and notes on those that have none."""
        alike, dependent, flaky = self.sorted_out(requests, whole, names)
        answers, notes = self._search_each(alike, names, ask)
        more, doubts = self._search_each(dependent, (), ask)
        if flaky:
            notes.append(f"cannot tell for {some_of(flaky)}: flaky")
        if dependent:
            notes.append(f"all tests were run for {some_of(dependent)}, as the others affect it")
        return _merged([*answers, *more]), [*notes, *doubts]

    def judged(self, names: Iterable[str], observed: Sequence[Observed]) -> Round:
        return Round(observed, {name: self._judged(name, observed) for name in names})

    def _search_each(
        self, names: Names, chosen: Names, ask: Callable[[Search], Answer]
    ) -> tuple[list[Answer], list[str]]:
        """A test that did as another in every run of its search would have taken the same path."""
        answers, notes, left = [], [], list(names)
        while left:
            search = self.search(chosen, focus=(left[0],))
            try:
                found: Answer | InputError = ask(search)
            except InputError as error:
                found = error
            runs = [
                Observed(each.resolution, [run])
                for each in search.seen.values()
                for run in each.observations
            ]
            shapes = {name: _shape(self._judged(name, runs)) for name in left}
            group = tuple(name for name in left if shapes[name] == shapes[left[0]])
            left = [name for name in left if shapes[name] != shapes[group[0]]]
            if isinstance(found, Answer):
                answers.append(replace(found, tests=group))
            else:
                notes.append(f"cannot tell for {some_of(group)}: {str(found).rpartition(';')[0]}")
        return answers, notes

    def _judged(self, name: str, observed: Iterable[Observed]) -> list[Judgement]:
        rules = self.rules_on((name,))
        return [each.judge(rules).judgement for each in observed]


def along_releases(tests: TestSearches, planned: Plan) -> Answer:
    scope, labels = planned.scope, list(planned.pins)
    opening = [labels[n] for n in sorted(planned.ends | sample(planned.found, scope))]
    whole = tests.run(requests := planned.at(opening))
    if not scope.plain and is_cheap(scope.package, len(labels) - len(opening), whole.runs):
        opening = labels
        whole = tests.run(requests := planned.at(opening))
    refuse_if_empty(tests.repro, whole.observed)
    told = (scope.good, {"pass"}), (scope.bad, FAILING)
    ends = {opening.index(planned.label(version) or ""): seen for version, seen in told if version}
    names = tuple(
        name
        for name in whole.varying
        if all(whole.verdicts[name][n].verdict in seen for n, seen in ends.items())
    )
    if not names:
        answer = bisection.bisect(tests.search((), focus=whole.passing), planned)
        return replace(answer, red=whole.red, notes=(*answer.notes, *_no_pass(tests, whole)))
    parts, notes = tests.histories(
        requests, whole, names, partial(bisection.bisect, planned=planned)
    )
    return Answer(
        rules=tests.rules_on(()),
        package=scope.package,
        parts=tuple(parts),
        red=whole.red,
        notes=tuple(notes),
    )


def refuse_if_empty(repro: Repro, observed: Sequence[Observed]) -> None:
    """Where pytest ran, and found nothing to run."""
    runs = [run for each in observed for run in each.observations]
    endings = [ending for run in runs for ending in run.tests.values()]
    empty = not any(run.failed or run.tests.keys() - {ALL_TESTS} for run in runs)
    if runs and empty and all(ending.outcome == "skipped" for ending in endings):
        said = f" ({endings[0].output})" if endings else ""
        raise InputError(f"{repro.origin} holds no tests{said}; see `pytest --collect-only`")


def _no_pass(tests: TestSearches, whole: Round) -> list[str]:
    if whole.passing or not whole.red or tests.has_project:
        return []
    return ["no test passes; if they import your project, add --with ."]


def _skipped(judgement: Judgement) -> bool:
    return bool(judgement.observation and judgement.observation.exit_code == SKIP)


def _states(judgements: Iterable[Judgement]) -> list[object]:
    return [each.state for each in judgements]


def _shape(judgements: Sequence[Judgement]) -> list[object]:
    """Equal for two tests that pass alike and fail alike, each in words of its own."""
    states = _states(judgements)
    return [(each.verdict, states.index(each.state)) for each in judgements]


def _merged(answers: Iterable[Answer]) -> list[Answer]:
    """Those that came to one result by different ways. The one with most tests comes first."""
    found: dict[object, Answer] = {}
    for each in answers:
        story = [
            (t.kind, t.before, t.after, t.blame.status, t.blame.cause) for t in each.transitions
        ]
        key = repr([each.package, each.culprits and each.culprits.changes, story])
        first = found.get(key)
        found[key] = replace(first, tests=(*first.tests, *each.tests)) if first else each
    return sorted(found.values(), key=lambda each: -len(each.tests))
