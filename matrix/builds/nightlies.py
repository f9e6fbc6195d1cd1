"""Narrow a transition to two nightly builds. This module does no I/O of its own."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from matrix.builds.steps import find_same_change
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
    with_progress: Callable[[Line, BuildTest], BuildTest],
) -> tuple[str, str] | str:
    """Return the two builds around the change, or the reason why there are none.

    `released` is the upload time of the later release, and `with_progress` makes a test print
    its progress.

    A release branches off the main line some weeks before it ships. So the search includes the
    nightlies of the earlier release's own series, and all that appeared before the later one
    shipped.
    """
    before, after = map(version_key, (transition.before, transition.after))
    first = version_key(f"{before.major}.{before.minor}.dev0")
    names = [
        nightly.version
        for nightly in nightlies
        if first <= (version := version_key(nightly.version))
        and (version < after or 0 < (nightly.uploaded or 0) <= (released or 0))
    ]
    if not names:
        return "the index has none from that time"
    line = Line(package=transition.package, names=(transition.before, *names, transition.after))
    first_newer = 1 + sum(version_key(name) < before for name in names)

    def builds(start: Trial, wanted: Mapping[str, int]) -> list[Trial]:
        """Test every nightly in the lock of `start`, so that nothing else can be the cause."""
        sides = transition.old, transition.new
        requests = [moved_alone(transition.package, name, start, *sides) for name in wanted]
        return test(requests, list(wanted.values()))

    for start in (transition.old, transition.new):
        seeds = [first_newer - 1, first_newer, len(names)]
        step, _ = find_same_change(
            transition, line, with_progress(line, partial(builds, start)), budget, seeds
        )
        if not step:
            continue
        starts_at_release = step.before == transition.before
        ends_at_release = step.after == transition.after
        backwards = (starts_at_release and version_key(step.after) < before) or (
            ends_at_release and version_key(step.before) > after
        )
        if not (starts_at_release and ends_at_release) and not backwards:
            return step.before, step.after
        break
    return f"none of the {len(names)} from that time shows where it changed"
