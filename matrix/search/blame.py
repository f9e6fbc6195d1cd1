"""Check whether the searched package really causes a transition.

The locks on the two sides may differ in many other packages, and any of those may be the cause.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from matrix.core.cpu import features_of, told_apart
from matrix.core.findings import Blame
from matrix.core.lock import Request
from matrix.core.versions import Versions, differences
from matrix.judge.trial import Tester, Trial
from matrix.search.reduce import Subset, reduce

_FEW_FORCED = 4
"""The most forced packages to test one at a time. More than this are tested as a group."""


def check_blame(package: str, before: Trial, after: Trial, test: Tester) -> Blame:
    """Find which package causes the change between two trials.

    The searched package is first upgraded alone and downgraded alone. A result that matches neither
    trial is no evidence for either side.
    """
    old, new = before.packages, after.packages
    changed = differences(before.labelled, after.labelled)
    unknown = Blame(status="unknown", differences=changed)
    confirmed = replace(unknown, status="confirmed", cause=(package,))
    ours, theirs = before.judgement.cpus, after.judgement.cpus
    if ours and theirs and {*map(features_of, ours)}.isdisjoint(map(features_of, theirs)):
        return replace(
            unknown, cpus=(told_apart(ours[0], theirs[0]), told_apart(theirs[0], ours[0]))
        )
    if changed.keys() == {package}:
        return confirmed

    base = _base(before, after)
    old_state, new_state = before.judgement.state, after.judgement.state

    def mixed(start: Versions, goal: Versions, names: Subset, fixed: Versions) -> Request:
        """Return a request for `start`, with `names` as in `goal` and with `fixed` pinned."""
        pins = {name: goal[name] for name in names if name in goal} | fixed
        removed = tuple(name for name in names if name not in goal)
        return replace(move(base, start, goal, pins), removed=removed)

    def with_package_at(version: str) -> Callable[[Subset], Trial]:
        return cache(lambda names: test([mixed(old, new, names, {package: version})])[0])

    forward, backward = test([mixed(old, new, (package,), {}), mixed(new, old, (package,), {})])
    moves = [(forward, old, new_state, old_state), (backward, new, old_state, new_state)]
    forced_by_flips = [
        differences(start, trial.packages).keys() - {package}
        for trial, start, if_flipped, _ in moves
        if trial.judgement.state == if_flipped
    ]
    if forced_by_flips and all(
        trial.judgement.state != if_unchanged for trial, _, _, if_unchanged in moves
    ):
        fewest = min(forced_by_flips, key=len)
        forced = tuple(sorted(fewest))
        inseparable: Subset = ()
        # torch forces a dozen CUDA packages, and each separate test needs an environment.
        groups = [(name,) for name in forced] if len(forced) <= _FEW_FORCED else [forced]
        for names in groups:
            ahead = with_package_at(old[package])(names)
            if ahead.judgement.state == new_state:
                return replace(
                    unknown,
                    status="elsewhere",
                    cause=names,
                    forced=_transitive_changes(before, ahead, names),
                )
            (behind,) = test([mixed(new, old, names, {package: new[package]})])
            if behind.judgement.state == old_state:
                return replace(
                    unknown,
                    status="elsewhere",
                    cause=names,
                    forced=_transitive_changes(after, behind, names),
                    together=ahead.judgement.state == old_state,
                )
            if ahead.judgement.state != old_state and behind.judgement.state != new_state:
                inseparable += names
        return replace(confirmed, forced=inseparable)

    # Packages that the older release forces back, as torch does triton, cannot move without it.
    tied = differences(new, backward.packages) if backward.packages else {package}
    others = tuple(name for name in changed if name not in tied)
    # The other changes may be the cause on their own, or only with the package's newer release.
    for baseline in (before, forward):
        if baseline.judgement.state == old_state:
            try_moving = with_package_at(baseline.packages[package])
            if cause := _smallest_cause(others, baseline, after, try_moving):
                return replace(
                    unknown,
                    status="elsewhere",
                    cause=cause,
                    forced=_transitive_changes(baseline, try_moving(cause), cause),
                    together=baseline is forward and backward.judgement.state == old_state,
                )
    return unknown


def _smallest_cause(
    others: Subset, start: Trial, goal: Trial, try_moving: Callable[[Subset], Trial]
) -> Subset:
    """Return a minimal subset of `others` that makes `start` behave like `goal`, or () if none."""

    def flips(names: Subset) -> bool | None:
        return {goal.judgement.state: True, start.judgement.state: False}.get(
            try_moving(names).judgement.state
        )

    if not others or not flips(others):
        return ()
    cause = reduce(others, flips)
    tried = set(cause)
    # A transitive change may be the true cause: moving onnx can also move numpy.
    while (transitive := _transitive_changes(start, try_moving(cause), cause)) and flips(
        transitive
    ):
        deeper = reduce(transitive, flips)
        if not tried.isdisjoint(deeper):  # These packages can only move together.
            return tuple(sorted({*cause, *deeper}))
        cause = deeper
        tried.update(cause)
    return cause


def move(base: Request, start: Versions, goal: Versions, pins: Versions) -> Request:
    """Return a request for the `start` environment with `pins`, and the changes they force."""
    return replace(base, mode="moved", pins=base.pins | pins, start=start, goal=goal)


def moved_alone(package: str, version: str, start: Trial, before: Trial, after: Trial) -> Request:
    """Return a request for one side of a transition, with another build of the package."""
    return move(_base(before, after), start.packages, after.packages, {package: version})


def _transitive_changes(start: Trial, moved: Trial, requested: Subset) -> Subset:
    """Return the packages that differ between two trials, other than the `requested` ones."""
    return tuple(
        name for name in differences(start.packages, moved.packages) if name not in requested
    )


def _base(before: Trial, after: Trial) -> Request:
    """Return a request for what both sides have in common.

    The grid and a search build the same request here, so they share stored runs.
    """
    old, new = before.resolution.pins, after.resolution.pins
    request = after.resolution.request
    return Request(
        dependencies=request.dependencies,
        extra=(*request.extra, *sorted(old | new)),
        pins={name: version for name, version in old.items() if new.get(name) == version},
        python=request.python,
        platform=request.platform,
    )
