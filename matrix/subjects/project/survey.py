"""Run a project's tests on each release of one dependency, with the other packages held fixed.

Each release is first swapped into today's environment. If a test then fails, the release is retried
with the packages of its own date, since it may only be too old for today's. If such a retry made a
nearby release pass, it is also tried with that release's packages, since the packages of its own
date may have the same problem as today's.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from matrix.core.lock import Request
from matrix.core.utils.text import some_of
from matrix.core.versions import Versions
from matrix.judge.trial import Observed, Trial
from matrix.judge.verdict import Judgement, untestable
from matrix.search.bisection import Plan
from matrix.search.blame import move
from matrix.search.candidates import is_cheap, sample
from matrix.search.history import changes, inferred
from matrix.search.line import by_position
from matrix.subjects.project.histories import FAILING, Names, Round, TestSearches, refuse_if_empty
from matrix.subjects.project.rules import TestRules


class ReleaseResult(NamedTuple):
    verdict: Literal["pass", "fails", "cannot tell"]
    ran: bool
    """Whether it was run. If not, its verdict is inferred from the releases on both sides."""
    why: str = ""
    tests: tuple[str, ...] = ()


class Survey:
    """The search for the releases of one dependency on which a project's tests pass."""

    def __init__(self, tests: TestSearches, planned: Plan, today: Versions) -> None:
        self.whole: dict[str, Observed] = {}
        """The runs of all tests, by release."""
        self.red: Mapping[str, str] = {}
        self._tests, self._planned, self._today = tests, planned, today
        self._versions = list(planned.pins)
        self._failing: dict[str, Names] = {}
        self._fallback_locks: dict[int, Versions] = {}
        """The packages of a release's own date, by its position, if it passes only with them."""
        self._needs_other_packages: set[str] = set()
        self._flaky: Names = ()

    def results(self, *, sampled: bool = True) -> dict[str, ReleaseResult]:
        """Return the result of every release.

        All tests run on the two ends and, if `sampled`, on a sample of the releases. Then they also
        run on each release that turns out to be at the end of a passing range.
        """
        planned, versions = self._planned, self._versions
        wanted = planned.ends | (sample(planned.found, planned.scope) if sampled else set())
        first = self._tests.run(self._moved([versions[n] for n in sorted(wanted)]))
        if sampled and is_cheap(planned.scope.package, len(versions) - len(wanted), first.runs):
            wanted = set(range(len(versions)))
        while True:
            fallbacks = len(self._fallback_locks)
            tested = by_position(versions, self._search(sorted(wanted)))
            sides = {n for each in changes(tested) for n in (each.before, each.after)}
            more = {n for n in sides if tested[n].verdict == "pass"} - wanted
            if not more and len(self._fallback_locks) == fallbacks:
                break
            wanted |= more
        known = inferred(tested) | tested
        return {
            version: self._result(n, known.get(n), tested) for n, version in enumerate(versions)
        }

    def notes(self) -> Iterator[str]:
        if older := [
            version for version in self._versions if version in self._needs_other_packages
        ]:
            yield f"passing only beside other packages than today's: {some_of(older)}"
        if self._flaky:
            yield f"flaky, and left aside: {some_of(self._flaky)}"

    def _search(self, seeds: Sequence[int]) -> dict[str, Trial]:
        """Run all tests on the releases at `seeds`, then bisect with the tests that vary."""
        tests, initial = self._tests, [self._versions[n] for n in seeds]
        whole = tests.run(self._moved(initial))
        self._needs_other_packages.clear()
        refuse_if_empty(tests.repro, whole.observed)
        self.whole, self.red = dict(zip(initial, whole.observed, strict=True)), whole.red
        independent, dependent, self._flaky = tests.classify(
            self._moved(initial), whole, whole.varying
        )
        names = (*independent, *dependent)
        # An empty selection runs all tests, which order-dependent tests need.
        chosen = () if dependent or not independent else whole.varying
        focus = names or whole.passing
        search = tests.search(chosen, focus)
        # A release on which all the varying tests are skipped passes, since the other tests do.
        rules = TestRules(repro=tests.repro, focus=focus, absent_passes=bool(names))

        def test(wanted: Mapping[str, int]) -> list[Trial]:
            trials = []
            observed = search.observe(self._moved(list(wanted)), list(wanted.values()))
            for version, each in zip(wanted, observed, strict=True):
                trial = each.judge(rules)
                if trial.judgement.verdict in FAILING:
                    failing = tests.judged(focus, [each])
                    trial = Trial(each.resolution, self._retry(version, trial, failing, chosen))
                trials.append(trial)
            return trials

        line = search.line(self._planned.scope, self._versions)
        return search.along(line, seeds, test, None)

    def _retry(self, version: str, trial: Trial, with_today: Round, chosen: Names) -> Judgement:
        """Retry a failing release with other packages, and return its final judgement.

        The release fails if some test fails in every environment. All such failures count as the
        same bug in the search.
        """
        first, position = trial.judgement, self._versions.index(version)
        if not with_today.red:  # No test passes on any release.
            return untestable(first.summary)
        rounds, most_relevant = [with_today], with_today
        for request in self._retry_requests(position):
            (observed,) = self._tests.search(chosen).observe([request])
            if not observed.observations or not (lock := observed.resolution.lock):
                continue
            retry = self._tests.judged(with_today.verdicts, [observed])
            rounds.append(retry)
            if retry.passing and not retry.red:
                if request.mode != "moved":
                    self._fallback_locks[position] = lock.packages
                self._needs_other_packages.add(version)
                return Judgement(verdict="pass", runs=first.runs, alike=first.runs)
            if request.mode == "moved":
                # A nearby release passes in this lock, so this release alone causes the failure.
                most_relevant = retry
        if not (failing := _failing_throughout(rounds)):
            return untestable(f"it may be another package that fails it: {first.summary}")
        self._failing[version] = failing
        summary = most_relevant.red[failing[0]]
        return replace(first, verdict="bug", failure="", varies=False, summary=summary)

    def _retry_requests(self, position: int) -> Iterator[Request]:
        """Yield the environments for a retry: the release's date, then the nearest fallback."""
        version = self._versions[position]
        yield from self._planned.at([version])
        if self._fallback_locks:
            nearest = min(sorted(self._fallback_locks), key=lambda n: abs(n - position))
            yield from self._moved([version], self._fallback_locks[nearest])

    def _moved(self, versions: Sequence[str], into: Versions | None = None) -> list[Request]:
        """Return requests that swap each release into the packages `into`, by default today's."""
        planned, start = self._planned, into or self._today
        return [
            move(planned.base, start, {}, {planned.scope.package: planned.pins[v]})
            for v in versions
        ]

    def _result(
        self, position: int, known: Judgement | None, tested: Mapping[int, Judgement]
    ) -> ReleaseResult:
        """Return a release's result from its tested or inferred judgement."""
        ran = position in tested
        if not known or known.verdict == "untestable":
            return ReleaseResult(
                "cannot tell", ran, known.summary if known else "its two sides differ"
            )
        if known.verdict == "pass":
            return ReleaseResult("pass", ran)
        nearest_tested = self._versions[max(n for n in tested if n <= position)]
        return ReleaseResult("fails", ran, known.summary, self._failing[nearest_tested])


def _failing_throughout(rounds: Sequence[Round]) -> Names:
    """Return the tests that fail in every round.

    A test that fails differently each time is left out, since other packages may cause each of
    those failures.
    """
    everywhere = set.intersection(*(set(each.red) for each in rounds))
    return tuple(
        name
        for name in rounds[0].verdicts
        if name in everywhere
        and len({each.verdicts[name][0].state for each in rounds}) < max(2, len(rounds))
    )
