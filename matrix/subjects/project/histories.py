"""Bisect a project's tests. Tests that pass and fail on the same releases share one search.

All tests first run in a few environments. After that, only the tests whose results differ between
those environments are run, together in one pytest process.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from matrix.core.lock import Request
from matrix.core.observation import ALL_TESTS, SKIP, Observation
from matrix.core.repro import Repro
from matrix.core.utils.text import plural, some_of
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
    """The results of running the tests in each of several environments."""

    observed: Sequence[Observed]
    verdicts: Mapping[str, Sequence[Judgement]]
    """For each test, its judgement in each environment."""

    @property
    def runs(self) -> list[Observation]:
        return [run for each in self.observed for run in each.observations]

    @property
    def red(self) -> dict[str, str]:
        """The tests that fail somewhere and pass nowhere, each with the summary of one failure."""
        return {
            name: judgement.summary
            for name, judgements in self.verdicts.items()
            for judgement in judgements
            if judgement.verdict in FAILING and not self._passes(name)
        }

    @property
    def passing(self) -> Names:
        """The tests that pass in at least one environment."""
        return tuple(filter(self._passes, self.verdicts))

    @property
    def varying(self) -> Names:
        """The tests that pass in one environment and fail in another."""
        return tuple(filter(self._fails, self.passing))

    def _passes(self, name: str) -> bool:
        return any(each.verdict == "pass" for each in self.verdicts[name])

    def _fails(self, name: str) -> bool:
        return any(each.verdict in FAILING for each in self.verdicts[name])


class TestSearches:
    """Runs and bisects subsets of a project's tests."""

    def __init__(self, runner: SubjectRunner) -> None:
        self._runner = runner
        self.repro = runner.subject.repro
        self.progress = runner.session.progress
        self.has_project = runner.subject.files.has_packages
        self._new_tests: set[str] = set()
        """Tests that are skipped in some environments, as for a new opset, and fail elsewhere."""

    def search(self, chosen: Names, focus: Names = ()) -> Search:
        """Return a search that runs the `chosen` tests and judges by `focus`. Empty means all."""
        return self._runner.with_arguments(chosen).search(self.rules_on(focus))

    def rules_on(self, focus: Names) -> TestRules:
        """Return the rules that judge a run by the tests in `focus`. Empty means all."""
        new = bool(focus) and self._new_tests.issuperset(focus)
        return TestRules(repro=self.repro, focus=focus, absent_passes=new)

    def run(self, requests: Sequence[Request], chosen: Names = (), runs: int = 1) -> Round:
        """Run the `chosen` tests, or all of them, in each requested environment."""
        observed = self.search(chosen).observe(requests, [runs] * len(requests))
        names = chosen or names_in(run for each in observed for run in each.observations)
        results = self.judged(names, observed)
        if chosen:
            return results
        new = [name for name in results.red if any(map(_skipped, results.verdicts[name]))]
        self._new_tests.update(new)
        return Round(
            observed, {**results.verdicts, **{name: self._judged(name, observed) for name in new}}
        )

    def classify(
        self, requests: Sequence[Request], whole: Round, names: Names
    ) -> tuple[Names, Names, Names]:
        """Split tests into independent, order-dependent and flaky.

        A test is independent if it gives the same results when only `names` are run as it did in
        `whole`, the run of all tests.
        """
        isolated = self.run(requests, names).verdicts if names else {}
        independent = tuple(n for n in names if _states(isolated[n]) == _states(whole.verdicts[n]))
        others = [name for name in names if name not in independent]
        repeated = self.run(requests, runs=3).verdicts if others else {}
        flaky = tuple(name for name in others if any(each.flaky for each in repeated[name]))
        return independent, tuple(name for name in others if name not in flaky), flaky

    def histories(
        self,
        requests: Sequence[Request],
        whole: Round,
        names: Names,
        bisect: Callable[[Search], Answer],
    ) -> tuple[list[Answer], list[str]]:
        """Call `bisect` for each group of tests that behave alike.

        Return the answers, and notes on the tests that are flaky, order-dependent or undecided.
        """
        independent, dependent, flaky = self.classify(requests, whole, names)
        answers, notes = self._search_each(independent, names, bisect)
        dependent_answers, dependent_notes = self._search_each(dependent, (), bisect)
        if flaky:
            notes.append(f"cannot tell for {some_of(flaky)}: flaky")
        if dependent:
            notes.append(f"all tests were run for {some_of(dependent)}, as the others affect it")
        return _merged([*answers, *dependent_answers]), [*notes, *dependent_notes]

    def judged(self, names: Iterable[str], observed: Sequence[Observed]) -> Round:
        """Judge each named test separately in runs that were already made."""
        return Round(observed, {name: self._judged(name, observed) for name in names})

    def _search_each(
        self, names: Names, chosen: Names, bisect: Callable[[Search], Answer]
    ) -> tuple[list[Answer], list[str]]:
        """Bisect one test at a time, and give its answer to all tests that behaved like it.

        A test that matched it in every run of that search would have led to the same search.
        """
        answers, notes, remaining = [], [], list(names)
        while remaining:
            search = self.search(chosen, focus=(remaining[0],))
            try:
                result: Answer | InputError = bisect(search)
            except InputError as error:
                result = error
            runs = [
                Observed(each.resolution, [run])
                for each in search.seen.values()
                for run in each.observations
            ]
            patterns = {name: _pattern(self._judged(name, runs)) for name in remaining}
            group = tuple(name for name in remaining if patterns[name] == patterns[remaining[0]])
            remaining = [name for name in remaining if patterns[name] != patterns[group[0]]]
            if isinstance(result, Answer):
                answers.append(replace(result, tests=group))
            else:
                notes.append(f"cannot tell for {some_of(group)}: {str(result).rpartition(';')[0]}")
        return answers, notes

    def _judged(self, name: str, observed: Iterable[Observed]) -> list[Judgement]:
        rules = self.rules_on((name,))
        return [each.judge(rules).judgement for each in observed]


def bisect_releases(tests: TestSearches, planned: Plan) -> Answer:
    """Bisect a project's tests along one package's releases, with a part per group of tests."""
    scope, labels = planned.scope, list(planned.pins)
    initial = [labels[n] for n in sorted(planned.ends | sample(planned.found, scope))]
    whole = tests.run(requests := planned.at(initial))
    if not scope.plain and is_cheap(scope.package, len(labels) - len(initial), whole.runs):
        initial = labels
        whole = tests.run(requests := planned.at(initial))
    refuse_if_empty(tests.repro, whole.observed)
    # Only the tests that pass on --good and fail on --bad are of interest, where those are given.
    given_ends = (scope.good, {"pass"}), (scope.bad, FAILING)
    ends = {
        initial.index(planned.label(version) or ""): allowed
        for version, allowed in given_ends
        if version
    }
    names = tuple(
        name
        for name in whole.varying
        if all(whole.verdicts[name][n].verdict in allowed for n, allowed in ends.items())
    )
    if not names:
        answer = bisection.bisect(tests.search((), focus=whole.passing), planned)
        return replace(answer, red=whole.red, notes=(*answer.notes, *_no_pass_hint(tests, whole)))
    tests.progress(f"{plural(len(names), 'test')} to search for: {some_of(names)}")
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
    """Raise `InputError` if pytest ran but found no test to run."""
    runs = [run for each in observed for run in each.observations]
    endings = [ending for run in runs for ending in run.tests.values()]
    empty = not any(run.failed or run.tests.keys() - {ALL_TESTS} for run in runs)
    if runs and empty and all(ending.outcome == "skipped" for ending in endings):
        detail = f" ({endings[0].output})" if endings else ""
        raise InputError(f"{repro.origin} holds no tests{detail}; see `pytest --collect-only`")


def _no_pass_hint(tests: TestSearches, whole: Round) -> list[str]:
    """Return a hint to add `--with .` if no test passes and no project was given."""
    if whole.passing or not whole.red or tests.has_project:
        return []
    return ["no test passes; if they import your project, add --with ."]


def _skipped(judgement: Judgement) -> bool:
    return bool(judgement.observation and judgement.observation.exit_code == SKIP)


def _states(judgements: Iterable[Judgement]) -> list[object]:
    return [each.state for each in judgements]


def _pattern(judgements: Sequence[Judgement]) -> list[object]:
    """Return a value that is equal for two tests that change behaviour in the same places.

    Their error messages may differ.
    """
    states = _states(judgements)
    return [(each.verdict, states.index(each.state)) for each in judgements]


def _merged(answers: Iterable[Answer]) -> list[Answer]:
    """Merge the answers that reached the same result, and put the one with most tests first."""
    by_result: dict[object, Answer] = {}
    for answer in answers:
        transitions = [
            (t.kind, t.before, t.after, t.blame.status, t.blame.cause) for t in answer.transitions
        ]
        key = repr([answer.package, answer.culprits and answer.culprits.changes, transitions])
        first = by_result.get(key)
        by_result[key] = replace(first, tests=(*first.tests, *answer.tests)) if first else answer
    return sorted(by_result.values(), key=lambda answer: -len(answer.tests))
