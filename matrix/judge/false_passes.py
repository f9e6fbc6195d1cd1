"""Compute the chance of a false pass on a release that has a flaky bug. Pure."""

import math
from bisect import bisect_left

from matrix.judge.verdict import Judgement

ACCEPTED = 0.01
"""The highest chance of a false pass at which a streak of passes rules out a flaky bug."""


def false_pass_chance(failing: Judgement, streak: int) -> float:
    """Return the chance of `streak` passes in a row, if the bug shows as often as in `failing`.

    The failure rate is itself uncertain, so this averages over all rates that the counts allow. One
    failure is left out of the counts, since that failure is why the release was examined.

    >>> round(false_pass_chance(Judgement(verdict="bug", runs=20, alike=10), 7), 3)
    0.022
    """
    failed, passed = failing.alike, failing.runs - failing.alike + 1
    return math.prod((passed + n) / (passed + failed + n) for n in range(streak))


def streak_for(failing: Judgement, chance: float, most: int) -> int:
    """Return the shortest streak of passes that is less likely than `chance`, up to `most`."""
    return bisect_left(
        range(most), True, key=lambda streak: false_pass_chance(failing, streak) < chance
    )
