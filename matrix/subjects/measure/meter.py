"""Measure environments in turn, round after round, until their ratios are known well enough.

Only runs of one round are set against each other, so a machine that slows down slows both sides.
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
PATIENCE = 60.0
"""Seconds of runs of one side, after which a pair that has had twice the fewest is given up."""
_ROUNDS_FOR_A_STEP, _CHEAP_SECONDS = 20, 10.0
"""A few short runs can all fall into one burst of noise, so a step must outlast so many rounds,
unless one side has already run for so many seconds."""
Pair = tuple[Resolution, Resolution]
Observe = Callable[[Resolution], Observation]
"""One new run, with nothing else running."""


class Meter:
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
        self._most = max(FEWEST_RUNS, min(budget, MOST_ROUNDS))
        self._values: dict[str, dict[int, float]] = {}
        """By lock, and by round."""
        self._faults: dict[str, str] = {}
        self._spent: defaultdict[str, float] = defaultdict(float)
        self._round = 0

    def fault(self, where: Resolution) -> str:
        """Why it has no measure. Its first run only warms up what is compiled or cached."""
        if not where.lock:
            return where.reason or "not run"
        if _key(where) not in self._values:
            self._values[_key(where)] = {}
            self._take(where)
        return self._faults.get(_key(where), "")

    def level(self, where: Resolution) -> Estimate:
        return estimate(tuple(self._values[_key(where)].values()))

    def compare(
        self, pairs: Sequence[Pair], known: Callable[[Estimate], object] | None = None
    ) -> list[Estimate | None]:
        """The ratio of each second to its first. None where one of them has no measure."""
        known = known or (lambda ratio: decide(ratio, self.measure.threshold))

        def is_open(pair: Pair) -> bool:
            if any(map(self.fault, pair)):
                return False
            ratios = self._ratios(pair)
            spent = max(self._spent[_key(each)] for each in pair)
            enough = len(ratios) >= FEWEST_RUNS and known(estimate(ratios))
            if enough == "step" and spent < _CHEAP_SECONDS and len(ratios) < _ROUNDS_FOR_A_STEP:
                enough = False
            slow = spent > PATIENCE
            return not enough and len(ratios) < min(
                self._most, 2 * FEWEST_RUNS if slow else MOST_ROUNDS
            )

        while due := {_key(each): each for pair in filter(is_open, pairs) for each in pair}:
            self._round += 1
            self._watch(f"measuring, round {self._round}: {len(due)} environments in turn")
            for key in list(due)[:: 1 if self._round % 2 else -1]:  # so that none is always first
                if value := self._take(due[key]):
                    self._values[key][self._round] = value
        return [None if any(map(self.fault, p)) else estimate(self._ratios(p)) for p in pairs]

    def kind(self, ratio: Estimate) -> Literal["worse", "better"]:
        return kind_of_step(ratio, self.measure)

    def placed(
        self, before: Resolution, step: Estimate, others: Sequence[Resolution]
    ) -> list[Trial]:
        """As blame and the search for a commit take them: the worse side of the step is the bug."""
        ratios = self.compare([(before, each) for each in others], lambda r: side_of(r, step.value))
        worse = "after" if self.kind(step) == "worse" else "before"

        def judged(where: Resolution, ratio: Estimate | None) -> Judgement:
            if not ratio:
                return untestable(self.fault(where) or self.fault(before))
            side = side_of(ratio, step.value)
            if side not in {"before", "after"}:
                return untestable(
                    "it measures between the two sides" if side else "too noisy to tell"
                )
            return of_side(ratio.runs, worse=side == worse)

        return [
            Trial(each, judged(each, ratio)) for each, ratio in zip(others, ratios, strict=True)
        ]

    def _ratios(self, pair: Pair) -> tuple[float, ...]:
        first, second = (self._values[_key(each)] for each in pair)
        return tuple(second[turn] / first[turn] for turn in first if turn in second)

    def _take(self, where: Resolution) -> float | None:
        run = self._observe(where)
        self._spent[_key(where)] += run.seconds
        if isinstance(value := value_of(run, self.measure), str):
            self._faults[_key(where)] = value
            return None
        return value


def _key(where: Resolution) -> str:
    return repr(where.lock)
