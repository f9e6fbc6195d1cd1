"""Narrow a transition to two nightly builds. Pure."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from matrix.builds.steps import same_change
from matrix.core.release import Release
from matrix.core.versions import version_key
from matrix.judge.trial import Tester, Trial
from matrix.search.answer import Transition
from matrix.search.blame import moved_alone
from matrix.search.line import BuildTest, Line


def narrow_by_nightlies(
    transition: Transition,
    nightlies: Sequence[Release],
    released: float | None,
    test: Tester,
    budget: int,
    watched: Callable[[Line, BuildTest], BuildTest],
) -> tuple[str, str] | str:
    """Two builds, or why there are none. `released` is the day of the later release.

    A release's branch leaves the main line some weeks before it ships. So the nightlies of the
    earlier release's own series count too, and so do all that came before the later one shipped.
    """
    before, after = map(version_key, (transition.before, transition.after))
    first = version_key(f"{before.major}.{before.minor}.dev0")
    names = [
        each.version
        for each in nightlies
        if first <= (version := version_key(each.version))
        and (version < after or (each.uploaded or 0) <= (released or 0))
    ]
    if not names:
        return "the index has none from that time"
    line = Line(package=transition.package, names=(transition.before, *names, transition.after))
    newer = 1 + sum(version_key(name) < before for name in names)

    def builds(start: Trial, wanted: Mapping[str, int]) -> list[Trial]:
        """Each in one and the same lock, so that nothing else can be the cause."""
        sides = transition.old, transition.new
        requests = [moved_alone(transition.package, name, start, *sides) for name in wanted]
        return test(requests, list(wanted.values()))

    for start in (transition.old, transition.new):
        seeds = [newer - 1, newer, len(names)]
        step, _ = same_change(
            transition, line, watched(line, partial(builds, start)), budget, seeds
        )
        if not step:
            continue
        ends = step.before == transition.before, step.after == transition.after
        backwards = (ends[0] and version_key(step.after) < before) or (
            ends[1] and version_key(step.before) > after
        )
        if not all(ends) and not backwards:
            return step.before, step.after
        break
    return f"none of the {len(names)} from that time shows where it changed"
