"""Measure environments in turn, round after round, until their ratios are known well enough.

Only runs of the same round are compared, so a machine that slows down affects both sides alike.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal

from matrix.core.lock import Resolution
from matrix.core.measure import Estimate, Measure
from matrix.core.observation import Observation
from matrix.judge.trial import Trial
from matrix.judge.verdict import Judgement, untestable
from matrix.search.series import kind_of_step, of_side
from matrix.subjects.measure.values import FEWEST_RUNS, decide, estimate, side_of, value_of

MOST_ROUNDS = 40
SLOW_SECONDS = 60.0
"""The seconds of runs on one side after which a pair gets only `2 * FEWEST_RUNS` rounds."""
_ROUNDS_FOR_A_STEP, _CHEAP_SECONDS = 20, 10.0
"""The rounds that a step must last, unless one side has already run for so many seconds.

A few short runs can all fall into one burst of noise.
"""
Pair = tuple[Resolution, Resolution]
Observe = Callable[[Resolution], Observation]
"""A function that makes one new run, with nothing else running."""


class Meter:
    """The measured values of several environments, with more runs made on demand."""

    def __init__(
        self,
        observe: Observe,
        measure: Measure,
        budget: int,
        watch: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._watch = watch
        self.measure = measure
        self._observe = observe
        self._most_rounds = max(FEWEST_RUNS, min(budget, MOST_ROUNDS))
        self._values: dict[str, dict[int, float]] = {}
        """The measured values, by lock and then by round."""
        self._faults: dict[str, str] = {}
        self._spent: defaultdict[str, float] = defaultdict(float)
        self._round = 0

    def fault(self, resolution: Resolution) -> str:
        """Return why an environment cannot be measured, or an empty string.

        The first call makes one run, which warms up caches and whose value is not kept.
        """
        if not resolution.lock:
            return resolution.reason or "not run"
        if _key(resolution) not in self._values:
            self._values[_key(resolution)] = {}
            self._run_once(resolution)
        return self._faults.get(_key(resolution), "")

    def level(self, resolution: Resolution) -> Estimate:
        """Return the estimate of an environment's own value."""
        return estimate(tuple(self._values[_key(resolution)].values()))

    def compare(
        self, pairs: Sequence[Pair], known: Callable[[Estimate], object] | None = None
    ) -> list[Estimate | None]:
        """Return every pair's ratio of second to first, or None if one cannot be measured.

        Rounds continue until `known` accepts the estimate, or the budget is spent.
        """
        known = known or (lambda ratio: decide(ratio, self.measure.threshold))

        def needs_runs(pair: Pair) -> bool:
            if any(map(self.fault, pair)):
                return False
            ratios = self._ratios(pair)
            spent = max(self._spent[_key(side)] for side in pair)
            enough = len(ratios) >= FEWEST_RUNS and known(estimate(ratios))
            if enough == "step" and spent < _CHEAP_SECONDS and len(ratios) < _ROUNDS_FOR_A_STEP:
                enough = False
            limit = 2 * FEWEST_RUNS if spent > SLOW_SECONDS else MOST_ROUNDS
            return not enough and len(ratios) < min(self._most_rounds, limit)

        while due := {_key(side): side for pair in filter(needs_runs, pairs) for side in pair}:
            self._round += 1
            self._watch(f"measuring, round {self._round}: {len(due)} environments in turn")
            # The order alternates, so that no environment always runs first.
            for key in due if self._round % 2 else reversed(due):
                if value := self._run_once(due[key]):
                    self._values[key][self._round] = value
        return [None if any(map(self.fault, p)) else estimate(self._ratios(p)) for p in pairs]

    def kind(self, ratio: Estimate) -> Literal["worse", "better"]:
        return kind_of_step(ratio, self.measure)

    def placed(
        self, before: Resolution, step: Estimate, others: Sequence[Resolution]
    ) -> list[Trial]:
        """Judge environments by the side of a step that they measure like.

        The worse side counts as the bug, so that blame and the commit search can use the trials.
        """
        ratios = self.compare(
            [(before, other) for other in others], lambda r: side_of(r, step.value)
        )
        worse = "after" if self.kind(step) == "worse" else "before"

        def judged(resolution: Resolution, ratio: Estimate | None) -> Judgement:
            if not ratio:
                return untestable(self.fault(resolution) or self.fault(before))
            side = side_of(ratio, step.value)
            if side not in {"before", "after"}:
                return untestable(
                    "it measures between the two sides" if side else "too noisy to tell"
                )
            return of_side(ratio.runs, worse=side == worse)

        return [
            Trial(other, judged(other, ratio)) for other, ratio in zip(others, ratios, strict=True)
        ]

    def _ratios(self, pair: Pair) -> tuple[float, ...]:
        first, second = (self._values[_key(side)] for side in pair)
        return tuple(second[number] / first[number] for number in first if number in second)

    def _run_once(self, resolution: Resolution) -> float | None:
        """Make one run and return its value, or record why it has none."""
        run = self._observe(resolution)
        self._spent[_key(resolution)] += run.seconds
        if isinstance(value := value_of(run, self.measure), str):
            self._faults[_key(resolution)] = value
            return None
        return value


def _key(resolution: Resolution) -> str:
    return repr(resolution.lock)
