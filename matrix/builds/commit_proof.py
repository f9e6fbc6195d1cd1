"""Decide when reverting or applying a commit proves that it caused a change. This does no I/O.

Reverting a commit on the later wheel shows that it is necessary for the change. Applying it to the
earlier wheel shows that it is sufficient. Either test alone may mislead: a refactoring is necessary
for whatever builds on it, and a bug that was fixed again is sufficient but is not in the release.
So one test must change the verdict, and the other must not contradict it.
"""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from matrix.judge.verdict import Judgement


class TryResult(StrEnum):
    """The reason why trying a commit proved nothing. The most informative reason comes first."""

    ONE_WAY = "flips it one way only"
    NO_EFFECT = "no effect"
    SANDBOXED = "stopped by the sandbox, which --no-sandbox turns off"
    OTHER = "fails in another way"
    CONFLICT = "conflict"


class CandidateCommit(NamedTuple):
    """A commit to try, and the package's Python files that it changes."""

    commit: str
    position: int
    """The commit's position in the history. A later commit has a higher number."""
    files: frozenset[str]


class Flip(NamedTuple):
    """A revert or cherry-pick that made one release behave like the other."""

    commit: str
    changed: Judgement
    """The result with the commit reverted or applied."""
    control: Judgement
    """The result without that edit."""
    undone: bool
    """Whether the commit was reverted on the later wheel, and not applied to the earlier one."""
    rewritten: bool = False
    """Whether the control has the commit's lines as they were then, and not as released."""
    others: tuple[str, ...] = ()
    """The other commits that play a part in the change."""


TryCommits = Callable[[Sequence[str], bool], Flip | TryResult]
"""Reverts the commits (newest first) if the flag is true, or else applies them (oldest first)."""


def prove(
    candidates: Sequence[CandidateCommit], run: TryCommits, budget: int
) -> tuple[Flip | None, dict[str, TryResult]]:
    """Try up to `budget` candidates, likeliest first, until one is proven.

    Return the proof or None, and the results of the candidates that proved nothing by themselves.
    """
    tried: dict[str, TryResult] = {}
    one_way: dict[bool, list[tuple[CandidateCommit, Flip]]] = {True: [], False: []}
    for candidate in candidates[:budget]:
        results = [run([candidate.commit], undo) for undo in (True, False)]
        flips = [result for result in results if isinstance(result, Flip)]
        if not flips:
            tried[candidate.commit] = next(result for result in TryResult if result in results)
        elif len(flips) == 2 or (TryResult.NO_EFFECT not in results and not flips[0].undone):
            return min(flips, key=lambda flip: flip.rewritten), tried
        elif TryResult.NO_EFFECT not in results:
            return _latest_needed(candidate, flips[0], candidates, run, budget), tried
        else:
            tried[candidate.commit] = TryResult.ONE_WAY
            group = one_way[flips[0].undone]
            group.append((candidate, flips[0]))
            if len(group) > 1 and (proof := _prove_group(group, run)):
                return proof, tried
    return None, tried


def _latest_needed(
    needed: CandidateCommit,
    flip: Flip,
    candidates: Sequence[CandidateCommit],
    run: TryCommits,
    budget: int,
) -> Flip:
    """Revert later commits that share a file with `needed`, and blame the newest necessary one.

    The change appeared with the last commit that it depends on.
    """
    later = [
        candidate
        for candidate in candidates
        if candidate.position > needed.position and candidate.files & needed.files
    ]
    for candidate in sorted(later[:budget], key=lambda candidate: -candidate.position):
        if isinstance(result := run([candidate.commit], True), Flip):
            return result._replace(others=(needed.commit,))
    return flip


def _prove_group(group: Sequence[tuple[CandidateCommit, Flip]], run: TryCommits) -> Flip | None:
    """Test as a group the commits that each change the verdict in one direction only.

    If each is necessary and together they are sufficient, blame the newest. If each is sufficient
    and reverting them all restores the old behaviour, blame the oldest.
    """
    undone = group[0][1].undone
    *others, decisive = (
        flip for _, flip in sorted(group, key=lambda pair: pair[0].position, reverse=not undone)
    )
    commits = [each.commit for each in (*others, decisive)]
    if isinstance(run(commits, not undone), Flip):
        return decisive._replace(others=tuple(commits[:-1]))
    return None
