"""Decide which stored runs are still valid: those that would end alike under new limits. Pure."""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from matrix.core.observation import Observation
from matrix.judge.denials import fatal_denial

_UNMEASURED = 3 * 10**9
"""The peak memory that is assumed for a run whose peak was not recorded."""


class Conditions(NamedTuple):
    """The limits on a run: its seconds, its bytes of memory, and other resource limits."""

    timeout: float
    memory_limit: int
    limits: Mapping[str, int]


def holds(run: Observation, now: Conditions) -> bool:
    """Tell whether a stored run would end in the same way under the limits `now`.

    A pass is reused if the limits are the same or higher, and a failure if they are the same or
    lower.
    """
    if run.stopped == "outside":
        return False
    then = now.limits if run.limits is None else run.limits
    if not (_within(now.limits, then) if run.failed else _within(then, now.limits)):
        return False
    if run.stopped == "timeout":
        return now.timeout <= run.timeout
    if run.stopped == "memory":
        return now.memory_limit <= run.memory_limit
    peak = min(run.peak_memory or _UNMEASURED, run.memory_limit)
    return now.timeout >= min(run.timeout, run.seconds) and now.memory_limit >= peak


def _within(tight: Mapping[str, int], loose: Mapping[str, int]) -> bool:
    return all(tight.get(name, math.inf) <= limit for name, limit in loose.items())


def unreplaced(observations: Sequence[Observation]) -> list[Observation]:
    """Return the runs of one job and setting that no later run has replaced.

    --rerun replaces earlier runs, and any run in a newer format replaces those of store format 1.
    """
    since = max((run.overrules for run in observations), default=0)
    kept = [run for run in observations if run.time >= since]
    return [run for run in kept if not run.legacy] or kept


def valid_runs(
    observations: Iterable[Observation],
    timeout: float,
    settings: Container[str] = (),
    now: Conditions | None = None,
) -> list[Observation]:
    """Return the stored runs that a verdict should be based on.

    One group of runs with equal settings is chosen. The preference is for one of `settings`, then
    for no variables passed, then for no sandbox denial, then for the newest. From that group come
    the runs that are valid under `now`, or else under the loosest limits that were tried.
    """
    ordered = sorted(observations, key=lambda each: each.time)
    if len(ordered) < 2:
        return ordered
    best = max(
        reversed(ordered),
        key=lambda each: (each.settings in settings, not each.variables, not fatal_denial(each)),
    )
    group = unreplaced([each for each in ordered if each.settings == best.settings])
    tried = [each.limits or {} for each in group]
    limits = {
        name: max(each[name] for each in tried) for name in set(tried[0]).intersection(*tried)
    }
    loosest = Conditions(timeout, max(each.memory_limit for each in group), limits)
    longest = loosest._replace(timeout=max(each.timeout for each in group))
    for conditions in filter(None, (now and now._replace(timeout=timeout), loosest, longest)):
        if valid := [each for each in group if holds(each, conditions)]:
            return valid
    return group[-1:]
