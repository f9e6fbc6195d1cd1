"""The chance that a release with a flaky bug passes by luck. Pure."""

import math
from bisect import bisect_left

from matrix.judge.verdict import Judgement

ACCEPTED = 0.01
"""A pass counts against a flaky bug only where its streak is less likely than this."""


def false_pass_chance(failing: Judgement, streak: int) -> float:
    """The chance of so many passes in a row, for a bug that shows as often as in `failing`.

    The rate is itself uncertain, so this averages over all rates that the counts allow. One failure
    is left out of them, as the release was looked at because of it.

    >>> round(false_pass_chance(Judgement(verdict="bug", runs=20, alike=10), 7), 3)
    0.022
    """
    failed, passed = failing.alike, failing.runs - failing.alike + 1
    return math.prod((passed + n) / (passed + failed + n) for n in range(streak))


def streak_for(failing: Judgement, chance: float, most: int) -> int:
    """The fewest passes that are less likely than `chance`, or else `most`."""
    return bisect_left(
        range(most), True, key=lambda streak: false_pass_chance(failing, streak) < chance
    )
