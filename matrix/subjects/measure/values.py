"""Read the measured value from a run, and draw conclusions from several values. Pure."""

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
_ALPHA = 0.01
_TRIMMED = 0.15
"""The share of values dropped at each end. From seven runs on, one outlier has no effect."""
_STAGE = re.compile(r"^stage: (\w+) at ([\d.]+)$", re.MULTILINE)


def value_of(run: Observation, measure: Measure) -> float | str:
    """Return a run's measured value, or a string that says why it has none."""
    if run.failed:
        return summary(run)
    if measure.what == MEMORY:
        return run.peak_memory
    if measure.what == TIME:
        seconds = run.script_seconds or run.seconds  # A command is timed as a whole.
        return max(SHORTEST, seconds if measure.count_imports else seconds - run.import_seconds)
    if measure.what in STAGES:
        stages = pairwise(_STAGE.findall(run.stdout))
        spans = (float(b[1]) - float(a[1]) for a, b in stages if a[0] in STAGES[measure.what])
        return sum(spans) or "it does not say when its stages begin"
    return _printed(run, measure.what)


def _printed(run: Observation, pattern: str) -> float | str:
    if not (text := find("measure", pattern, run)):
        return f"it prints nothing that matches {pattern}"
    try:
        value = float(text)
    except ValueError:
        return one_line(f"it prints no number in {text}")
    return value if 0 < value < math.inf else f"it prints {text}, which has no ratio"


@lru_cache(maxsize=1024)  # Every round asks again about the pairs that are settled.
def estimate(values: tuple[float, ...]) -> Estimate:
    """Return the trimmed geometric mean and its 99% confidence interval.

    The mean is geometric because noise grows in proportion to the time measured.
    """
    if len(set(values)) == 1:
        return Estimate(values[0], values[0], values[0], len(values))
    from scipy.stats import mstats  # It is slow to import.

    logs = list(map(math.log, values))
    low, high = mstats.trimmed_mean_ci(logs, limits=(_TRIMMED, _TRIMMED), alpha=_ALPHA)
    return Estimate(math.exp((low + high) / 2), math.exp(low), math.exp(high), len(values))


def decide(ratio: Estimate, threshold: float) -> Literal["step", "same"] | None:
    """Tell whether a ratio is a step or no change. Return None while more runs are needed.

    A step's estimate reaches the threshold, and its whole interval is beyond half the threshold.
    """
    size, limit = abs(math.log(ratio.value)), math.log(threshold)
    margin = math.log(ratio.high / ratio.value)
    if size >= limit:
        return "step" if size - margin > limit / 2 else None
    return "same" if size + margin < limit or margin < limit / 4 else None


def side_of(ratio: Estimate, step: float) -> Literal["before", "after", "between"] | None:
    """Return the side of a step that a build is on, given its `ratio` to the side before."""
    low, place, high = sorted(
        math.log(x) / math.log(step) for x in (ratio.low, ratio.value, ratio.high)
    )
    if place <= 1 / 3 and high < 2 / 3:
        return "before"
    if place >= 2 / 3 and low > 1 / 3:
        return "after"
    return "between" if low > 1 / 6 and high < 5 / 6 else None
