"""Tell from stored measurements which releases have a slowdown or a leak."""

from collections.abc import Sequence

from matrix.core.measure import LATENCY, Series, times_as


def marks_by_lock(stored: Sequence[Series]) -> dict[str, str]:
    """Return, by lock, how a release is worse than the best one, or "" if it is among the best.

    Only a series with a step tells good releases from bad ones. `stored` has the oldest first.
    """
    marks = {}
    for series in stored:
        versions, measure = list(series.levels), series.measure
        if not series.steps or measure.what == LATENCY:
            continue
        values = {version: level.value for version, level in series.levels.items()}
        best = (max if measure.higher_is_better else min)(values, key=values.__getitem__)
        times_worse = [max(v / values[best], values[best] / v) for v in values.values()]
        for number, version in enumerate(versions):
            low, high = sorted(map(versions.index, (version, best)))
            stepped = any({s.before, s.after} <= {*versions[low : high + 1]} for s in series.steps)
            ratio = values[version] / values[best]
            own, worst = times_worse[number], max(times_worse[: number + 1])
            is_worse = stepped and own >= measure.threshold and not _has_recovered(own, worst)
            amount = f"{version} {times_as(ratio, measure)} than {best}"
            marks[series.locks[version]] = amount if is_worse else ""
    return marks


def _has_recovered(times_worse: float, worst_before: float) -> bool:
    """Tell whether so little remains of an earlier release's loss that the bug is gone.

    >>> [_has_recovered(*pair) for pair in [(1.45, 19), (1.45, 2), (4, 100)]]
    [True, False, False]
    """
    return times_worse < 2 and times_worse - 1 < (worst_before - 1) / 10
