"""Which stored observations still count: those that would end the same under other limits. Pure."""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from matrix.core.observation import Observation
from matrix.judge.denials import fatal_denial

_UNMEASURED = 3 * 10**9
"""The peak memory that is assumed of a run whose peak was not recorded."""


class Conditions(NamedTuple):
    timeout: float
    memory_limit: int
    limits: Mapping[str, int]


def holds(seen: Observation, now: Conditions) -> bool:
    """A pass holds under looser limits, and a failure under tighter ones."""
    if seen.stopped == "outside":
        return False
    then = now.limits if seen.limits is None else seen.limits
    if not (_within(now.limits, then) if seen.failed else _within(then, now.limits)):
        return False
    if seen.stopped == "timeout":
        return now.timeout <= seen.timeout
    if seen.stopped == "memory":
        return now.memory_limit <= seen.memory_limit
    peak = min(seen.peak_memory or _UNMEASURED, seen.memory_limit)
    return now.timeout >= min(seen.timeout, seen.seconds) and now.memory_limit >= peak


def _within(tight: Mapping[str, int], loose: Mapping[str, int]) -> bool:
    return all(tight.get(name, math.inf) <= limit for name, limit in loose.items())


def unreplaced(observations: Sequence[Observation]) -> list[Observation]:
    """Of one run under one setting: less those that --rerun overruled, and those of format 1 once
    there are better ones."""
    since = max((each.overrules for each in observations), default=0)
    kept = [each for each in observations if each.time >= since]
    return [each for each in kept if not each.legacy] or kept


def valid_runs(
    observations: Iterable[Observation],
    timeout: float,
    settings: Container[str] = (),
    now: Conditions | None = None,
) -> list[Observation]:
    """The stored observations that a reader goes by.

    Runs made under one of `settings` come first, then those with no variables passed, then those
    that the sandbox did not stop, then the newest.
    Of these it takes the ones that hold `now`, or else under the loosest limits tried.
    """
    ordered = sorted(observations, key=lambda each: each.time)
    if len(ordered) < 2:
        return ordered
    best = max(
        reversed(ordered),
        key=lambda each: (each.settings in settings, not each.variables, not fatal_denial(each)),
    )
    alike = unreplaced([each for each in ordered if each.settings == best.settings])
    tried = [each.limits or {} for each in alike]
    limits = {
        name: max(each[name] for each in tried) for name in set(tried[0]).intersection(*tried)
    }
    loosest = Conditions(timeout, max(each.memory_limit for each in alike), limits)
    longest = loosest._replace(timeout=max(each.timeout for each in alike))
    for conditions in filter(None, (now and now._replace(timeout=timeout), loosest, longest)):
        if held := [each for each in alike if holds(each, conditions)]:
            return held
    return alike[-1:]
