"""The bisection algorithm, and the changes that it finds.

The functions are pure: a release is a position in a list, and the test is a callable. For example,
take six releases, and seeds at 0, 3 and 5:

    position   0     1     2     3     4     5
    round 1    pass  .     .     bug   .     bug     0 and 3 disagree; 3 and 5 do not
    round 2          pass
    round 3                other                     broke between 1 and 3, with 2 between them
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from matrix.judge.verdict import Judgement

Tested = Mapping[int, Judgement]
"""The judgement of each tested release, by its position."""
Kind = Literal["broke", "fixed", "changed", "worse", "better"]
"""The kind of a transition. "worse" and "better" are steps in a measurement."""


@dataclass(frozen=True)
class Change:
    """A change in behaviour between two positions."""

    kind: Kind
    before: int
    after: int


def narrow(
    count: int,
    seeds: Iterable[int],
    probe: Callable[[Sequence[int]], Sequence[Judgement]],
    width: Callable[[], int] = lambda: 1,
) -> dict[int, Judgement]:
    """Test the ends and the seeds, then keep halving every gap that may hide a change.

    All such gaps are tested in the same round. If `width` says that more builds can be tested at
    once, the gaps are cut into more parts.
    """
    tested: dict[int, Judgement] = {}
    wanted = sorted({0, count - 1, *seeds})
    while wanted:
        tested.update(zip(wanted, probe(wanted), strict=True))
        gaps = open_gaps(tested)
        parts = 1 + max(1, width() // len(gaps)) if gaps else 0
        cuts = {a + (b - a) * n // parts for a, b in gaps for n in range(1, parts)}
        wanted = sorted(cuts - tested.keys())
    return tested


def open_gaps(tested: Tested) -> list[tuple[int, int]]:
    """Return the untested ranges that are worth halving, as the tested positions around them."""
    known_changes = changes(tested)
    nothing_known = all(judgement.verdict == "untestable" for judgement in tested.values())
    return [
        (left, right)
        for left, right in pairwise(sorted(tested))
        if right - left > 1
        and (
            nothing_known
            or tested[left].state != tested[right].state
            or any(change.before <= left and right <= change.after for change in known_changes)
        )
    ]


def kind_of(before: Judgement, after: Judgement) -> Kind | None:
    """Classify the change between two judgements, or return None if none is known.

    This is the only definition of a regression and of a fix.
    """
    match before.verdict, after.verdict:
        case "pass", "bug":
            return "broke"
        case "bug", "pass":
            return "fixed"
        case ("untestable", _) | (_, "untestable"):
            return None
    return "changed" if before.state != after.state else None


def changes(tested: Tested) -> list[Change]:
    """Return the changes among the tested releases, in order.

    Between a pass and a bug there is one `broke` or `fixed`, whatever lies between them. Elsewhere,
    a change of verdict or failure between testable releases is `changed`.
    """
    testable = [position for position in sorted(tested) if tested[position].verdict != "untestable"]
    decisive = [position for position in testable if tested[position].verdict != "other"]
    found = [
        Change(kind, before, after)
        for before, after in pairwise(decisive)
        if (kind := kind_of(tested[before], tested[after])) and kind != "changed"
    ]
    covered = {position for change in found for position in range(change.before, change.after)}
    found += [
        Change("changed", before, after)
        for before, after in pairwise(testable)
        if before not in covered and kind_of(tested[before], tested[after])
    ]
    return sorted(found, key=lambda change: change.before)


def inferred(tested: Tested) -> dict[int, Judgement]:
    """Return the assumed judgement of each untested release whose tested neighbours agree."""
    return {
        position: tested[left]
        for left, right in pairwise(sorted(tested))
        if tested[left].state == tested[right].state and tested[left].verdict != "untestable"
        for position in range(left + 1, right)
    }
