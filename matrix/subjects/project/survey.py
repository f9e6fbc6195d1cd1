"""How a project's tests fare on each release of one dependency, with all else held still.

A release is moved into today's environment alone. If a test then fails, it gets a second chance
among the packages of its own time, since it may only be too old for those of today. Where that
saved a neighbour, it gets a third among the neighbour's, since its time may share today's fault.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace as changed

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
    """If not, it is taken to do as the releases on both sides of it."""
    why: str = ""
    tests: tuple[str, ...] = ()


class Survey:
    def __init__(self, tests: TestSearches, planned: Plan, today: Versions) -> None:
        self.whole: dict[str, Observed] = {}
        """The runs of all tests, by release."""
        self.red: Mapping[str, str] = {}
        self._tests, self._planned, self._today = tests, planned, today
        self._versions = list(planned.pins)
        self._failing: dict[str, Names] = {}
        self._fallback_locks: dict[int, Versions] = {}
        """By position, the packages of its own time, for a release that needs them to pass."""
        self._not_today: set[str] = set()
        self._flaky: Names = ()

    def standings(self) -> dict[str, ReleaseResult]:
        """All tests run on a sample, and then also wherever a stretch of passes proves to end."""
        planned, versions = self._planned, self._versions
        wanted = planned.ends | sample(planned.found, planned.scope)
        sampled = self._tests.run(self._moved([versions[n] for n in sorted(wanted)]))
        if is_cheap(planned.scope.package, len(versions) - len(wanted), sampled.runs):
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
            version: self._standing(n, known.get(n), tested) for n, version in enumerate(versions)
        }

    def notes(self) -> Iterator[str]:
        if older := [version for version in self._versions if version in self._not_today]:
            yield f"passing only beside other packages than today's: {some_of(older)}"
        if self._flaky:
            yield f"flaky, and left aside: {some_of(self._flaky)}"

    def _search(self, seeds: Sequence[int]) -> dict[str, Trial]:
        tests, opening = self._tests, [self._versions[n] for n in seeds]
        whole = tests.run(self._moved(opening))
        self._not_today.clear()
        refuse_if_empty(tests.repro, whole.observed)
        self.whole, self.red = dict(zip(opening, whole.observed, strict=True)), whole.red
        alike, dependent, self._flaky = tests.sorted_out(self._moved(opening), whole, whole.varying)
        names, chosen = (*alike, *dependent), () if dependent or not alike else whole.varying
        focus = names or whole.passing
        search = tests.search(chosen, focus)
        # Where all of those are skipped, it is the others that pass.
        rules = TestRules(repro=tests.repro, focus=focus, absent_passes=bool(names))

        def test(wanted: Mapping[str, int]) -> list[Trial]:
            found = []
            observed = search.observe(self._moved(list(wanted)), list(wanted.values()))
            for version, each in zip(wanted, observed, strict=True):
                trial = each.judge(rules)
                if trial.judgement.verdict in FAILING:
                    failing = tests.judged(focus, [each])
                    trial = Trial(
                        each.resolution, self._more_chances(version, trial, failing, chosen)
                    )
                found.append(trial)
            return found

        line = search.line(self._planned.scope, self._versions)
        return search.along(line, seeds, test, None)

    def _more_chances(self, version: str, trial: Trial, moved: Round, chosen: Names) -> Judgement:
        """It fails if one test does in every environment. All failures then count as alike."""
        first, position = trial.judgement, self._versions.index(version)
        if not moved.red:  # no test passes on any release
            return untestable(first.summary)
        rounds, telling = [moved], moved
        for request in self._elsewhere(position):
            (observed,) = self._tests.search(chosen).observe([request])
            if not observed.observations or not (lock := observed.resolution.lock):
                continue
            rounds.append(there := self._tests.judged(moved.verdicts, [observed]))
            if there.passing and not there.red:
                if request.mode != "moved":
                    self._fallback_locks[position] = lock.packages
                self._not_today.add(version)
                return Judgement(verdict="pass", runs=first.runs, alike=first.runs)
            if request.mode == "moved":  # where a neighbour passes, the failure is its own alone
                telling = there
        if not (failing := _failing_throughout(rounds)):
            return untestable(f"it may be another package that fails it: {first.summary}")
        self._failing[version] = failing
        summary = telling.red[failing[0]]
        return changed(first, verdict="bug", failure="", varies=False, summary=summary)

    def _elsewhere(self, position: int) -> Iterator[Request]:
        version = self._versions[position]
        yield from self._planned.at([version])
        if self._fallback_locks:
            nearest = min(sorted(self._fallback_locks), key=lambda n: abs(n - position))
            yield from self._moved([version], self._fallback_locks[nearest])

    def _moved(self, versions: Sequence[str], into: Versions | None = None) -> list[Request]:
        planned, start = self._planned, into or self._today
        return [
            move(planned.base, start, {}, {planned.scope.package: planned.pins[v]})
            for v in versions
        ]

    def _standing(
        self, position: int, known: Judgement | None, tested: Mapping[int, Judgement]
    ) -> ReleaseResult:
        ran = position in tested
        if not known or known.verdict == "untestable":
            return ReleaseResult(
                "cannot tell", ran, known.summary if known else "its two sides differ"
            )
        if known.verdict == "pass":
            return ReleaseResult("pass", ran)
        like = self._versions[max(n for n in tested if n <= position)]
        return ReleaseResult("fails", ran, known.summary, self._failing[like])


def _failing_throughout(rounds: Sequence[Round]) -> Names:
    """Not a test that fails in a new way each time, since each may be another package's doing."""
    everywhere = set.intersection(*(set(each.red) for each in rounds))
    return tuple(
        name
        for name in rounds[0].verdicts
        if name in everywhere
        and len({each.verdicts[name][0].state for each in rounds}) < max(2, len(rounds))
    )
