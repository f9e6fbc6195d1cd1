"""Is the searched package really the cause? At a transition, two locks may differ in many."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from matrix.core.findings import Blame
from matrix.core.lock import Request
from matrix.core.versions import Versions, differences
from matrix.judge.trial import Tester, Trial
from matrix.search.reduce import Subset, reduce

_FEW_FORCED = 4


def check_blame(package: str, before: Trial, after: Trial, test: Tester) -> Blame:
    """Move the package alone, both ways. A third behaviour is no evidence for either side."""
    old, new = before.packages, after.packages
    changed = differences(before.labelled, after.labelled)
    unknown = Blame(status="unknown", differences=changed)
    confirmed = replace(unknown, status="confirmed", cause=(package,))
    if changed.keys() == {package}:
        return confirmed

    base = _base(before, after)
    was, became = before.judgement.state, after.judgement.state

    def mixed(start: Versions, goal: Versions, names: Subset, stays: Versions) -> Request:
        """`start`, with these names as `goal` has them."""
        pins = {name: goal[name] for name in names if name in goal} | stays
        removed = tuple(name for name in names if name not in goal)
        return replace(move(base, start, goal, pins), removed=removed)

    def with_package_at(version: str) -> Callable[[Subset], Trial]:
        return cache(lambda names: test([mixed(old, new, names, {package: version})])[0])

    forward, backward = test([mixed(old, new, (package,), {}), mixed(new, old, (package,), {})])
    moves = [(forward, old, became, was), (backward, new, was, became)]
    flipped = [
        differences(start, trial.packages).keys() - {package}
        for trial, start, flip, _ in moves
        if trial.judgement.state == flip
    ]
    if flipped and all(trial.judgement.state != stay for trial, _, _, stay in moves):
        fewest = min(flipped, key=len)
        forced = tuple(sorted(fewest))
        inseparable: Subset = ()
        # torch forces a dozen CUDA packages, which would take an environment each.
        for names in [(name,) for name in forced] if len(forced) <= _FEW_FORCED else [forced]:
            ahead = with_package_at(old[package])(names)
            if ahead.judgement.state == became:
                return replace(
                    unknown,
                    status="elsewhere",
                    cause=names,
                    forced=_transitive_changes(before, ahead, names),
                )
            (behind,) = test([mixed(new, old, names, {package: new[package]})])
            if behind.judgement.state == was:
                return replace(
                    unknown,
                    status="elsewhere",
                    cause=names,
                    forced=_transitive_changes(after, behind, names),
                    together=ahead.judgement.state == was,
                )
            if ahead.judgement.state != was and behind.judgement.state != became:
                inseparable += names
        return replace(confirmed, forced=inseparable)

    # What the earlier release forces back, such as torch its triton, cannot move without it.
    tied = differences(new, backward.packages) if backward.packages else {package}
    others = tuple(name for name in changed if name not in tied)
    # The other changes may do it on their own, or only beside the package's later release.
    for alone in (before, forward):
        if alone.judgement.state == was:
            moving = with_package_at(alone.packages[package])
            if cause := _smallest_cause(others, alone, after, moving):
                return replace(
                    unknown,
                    status="elsewhere",
                    cause=cause,
                    forced=_transitive_changes(alone, moving(cause), cause),
                    together=alone is forward and backward.judgement.state == was,
                )
    return unknown


def _smallest_cause(
    others: Subset, start: Trial, goal: Trial, moving: Callable[[Subset], Trial]
) -> Subset:
    def flips(names: Subset) -> bool | None:
        return {goal.judgement.state: True, start.judgement.state: False}.get(
            moving(names).judgement.state
        )

    if not others or not flips(others):
        return ()
    cause = reduce(others, flips)
    tried = set(cause)
    # What a change drags along may be the true cause: moving onnx can move numpy.
    while (transitive := _transitive_changes(start, moving(cause), cause)) and flips(transitive):
        deeper = reduce(transitive, flips)
        if not tried.isdisjoint(deeper):  # they move only as one
            return tuple(sorted({*cause, *deeper}))
        cause = deeper
        tried.update(cause)
    return cause


def move(base: Request, start: Versions, goal: Versions, pins: Versions) -> Request:
    return replace(base, mode="moved", pins=base.pins | pins, start=start, goal=goal)


def moved_alone(package: str, version: str, start: Trial, before: Trial, after: Trial) -> Request:
    """One side of a transition, with another build of the package."""
    return move(_base(before, after), start.packages, after.packages, {package: version})


def _transitive_changes(start: Trial, moved: Trial, asked: Subset) -> Subset:
    return tuple(name for name in differences(start.packages, moved.packages) if name not in asked)


def _base(before: Trial, after: Trial) -> Request:
    """What both sides ask for alike. The grid and a search give the same, so they share runs."""
    old, new = before.resolution.pins, after.resolution.pins
    request = after.resolution.request
    return Request(
        dependencies=request.dependencies,
        extra=(*request.extra, *sorted(old | new)),
        pins={name: version for name, version in old.items() if new.get(name) == version},
        python=request.python,
        platform=request.platform,
    )
