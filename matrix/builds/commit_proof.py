"""When a flip proves a commit. Pure.

Undoing a commit on the later wheel shows that the change needs it. Applying it to the earlier wheel
shows that it is enough. Either alone may mislead: a refactoring is needed by whatever builds on it,
and a break that was mended again is enough, but is not in the release. So one way must flip, and
the other must not speak against it.
"""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from matrix.judge.verdict import Judgement


class TryResult(StrEnum):
    """The most telling first."""

    ONE_WAY = "flips it one way only"
    NO_EFFECT = "no effect"
    SANDBOXED = "stopped by the sandbox, which --no-sandbox turns off"
    OTHER = "fails in another way"
    CONFLICT = "conflict"


class CandidateCommit(NamedTuple):
    commit: str
    place: int
    """A later commit has a higher one."""
    files: frozenset[str]


class Flip(NamedTuple):
    commit: str
    changed: Judgement
    control: Judgement
    undone: bool
    rewritten: bool = False
    """The control is not the release itself, but has the commit's lines as they were then."""
    others: tuple[str, ...] = ()
    """The commits that it shares the change with."""


Try = Callable[[Sequence[str], bool], Flip | TryResult]
"""Undoes these commits, newest first, if its flag is true, and else applies them, oldest first."""


def prove(
    candidates: Sequence[CandidateCommit], run: Try, budget: int
) -> tuple[Flip | None, dict[str, TryResult]]:
    """`candidates` has the likeliest first. With the proof comes how each of the others fared."""
    tried: dict[str, TryResult] = {}
    one_way: dict[bool, list[tuple[CandidateCommit, Flip]]] = {True: [], False: []}
    for candidate in candidates[:budget]:
        endings = [run([candidate.commit], undo) for undo in (True, False)]
        flips = [each for each in endings if isinstance(each, Flip)]
        if not flips:
            tried[candidate.commit] = next(each for each in TryResult if each in endings)
        elif len(flips) == 2 or (TryResult.NO_EFFECT not in endings and not flips[0].undone):
            return min(flips, key=lambda flip: flip.rewritten), tried
        elif TryResult.NO_EFFECT not in endings:
            return _latest_needed(candidate, flips[0], candidates, run, budget), tried
        else:
            tried[candidate.commit] = TryResult.ONE_WAY
            (alike := one_way[flips[0].undone]).append((candidate, flips[0]))
            if alike[1:] and (found := _together(alike, run)):
                return found, tried
    return None, tried


def _latest_needed(
    needed: CandidateCommit,
    flip: Flip,
    candidates: Sequence[CandidateCommit],
    run: Try,
    budget: int,
) -> Flip:
    """The change came with the last commit that it needs, so later ones in its files are undone."""
    later = [each for each in candidates if each.place > needed.place and each.files & needed.files]
    for each in sorted(later[:budget], key=lambda each: -each.place):
        if isinstance(found := run([each.commit], True), Flip):
            return found._replace(others=(needed.commit,))
    return flip


def _together(alike: Sequence[tuple[CandidateCommit, Flip]], run: Try) -> Flip | None:
    """Each is needed and all are enough, so it is the last; or the reverse, and it is the first."""
    undone = alike[0][1].undone
    *others, decisive = (
        flip for _, flip in sorted(alike, key=lambda pair: pair[0].place, reverse=not undone)
    )
    commits = [each.commit for each in (*others, decisive)]
    return (
        decisive._replace(others=tuple(commits[:-1]))
        if isinstance(run(commits, not undone), Flip)
        else None
    )
