"""The number that a run gives, and what several of them say. Pure."""

import math
import re
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from matrix.core.measure import MEMORY, SHORTEST, STAGES, TIME, Estimate, Measure
from matrix.core.observation import Observation
from matrix.core.utils.text import one_line
from matrix.judge.patterns import find
from matrix.judge.signature import summary

FEWEST_RUNS = 5
_DOUBT = 0.01
_TRIMMED = 0.15
"""From each end, so that from seven runs on, one that was disturbed counts for nothing."""
_STAGE = re.compile(r"^stage: (\w+) at ([\d.]+)$", re.MULTILINE)


def value_of(run: Observation, measure: Measure) -> float | str:
    """Or else why it has none."""
    if run.failed:
        return summary(run)
    if measure.what == MEMORY:
        return run.peak_memory
    if measure.what == TIME:
        own = run.script_seconds or run.seconds  # a command is timed whole
        return max(SHORTEST, own if measure.count_imports else own - run.import_seconds)
    if measure.what in STAGES:
        stages = pairwise(_STAGE.findall(run.stdout))
        spans = (float(b[1]) - float(a[1]) for a, b in stages if a[0] in STAGES[measure.what])
        return sum(spans) or "it does not say when its stages begin"
    return _printed(run, measure.what)


def _printed(run: Observation, pattern: str) -> float | str:
    if not (found := find("measure", pattern, run)):
        return f"it prints nothing that matches {pattern}"
    try:
        value = float(found)
    except ValueError:
        return one_line(f"it prints no number in {found}")
    return value if 0 < value < math.inf else f"it prints {found}, which has no ratio"


@lru_cache(maxsize=1024)  # each round asks again for the pairs that are settled
def estimate(values: tuple[float, ...]) -> Estimate:
    """Their trimmed geometric mean, as noise grows with a time, and its 99% interval."""
    if len(set(values)) == 1:
        return Estimate(values[0], values[0], values[0], len(values))
    from scipy.stats import mstats  # slow to import

    logs = list(map(math.log, values))
    low, high = mstats.trimmed_mean_ci(logs, limits=(_TRIMMED, _TRIMMED), alpha=_DOUBT)
    return Estimate(math.exp((low + high) / 2), math.exp(low), math.exp(high), len(values))


def decide(ratio: Estimate, threshold: float) -> Literal["step", "same"] | None:
    """None while more runs are needed. A step reaches the threshold, and surely half of it."""
    size, limit = abs(math.log(ratio.value)), math.log(threshold)
    margin = math.log(ratio.high / ratio.value)
    if size >= limit:
        return "step" if size - margin > limit / 2 else None
    return "same" if size + margin < limit or margin < limit / 4 else None


def side_of(ratio: Estimate, step: float) -> Literal["before", "after", "between"] | None:
    """Which side of a step something is on, by its `ratio` to the side before."""
    low, place, high = sorted(
        math.log(x) / math.log(step) for x in (ratio.low, ratio.value, ratio.high)
    )
    if place <= 1 / 3 and high < 2 / 3:
        return "before"
    if place >= 2 / 3 and low > 1 / 3:
        return "after"
    return "between" if low > 1 / 6 and high < 5 / 6 else None
