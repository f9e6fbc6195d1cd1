"""The one reducer: delta debugging shrinks a set of changes to those that matter. Pure."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")

Subset = tuple[str, ...]


def reduce(changes: Sequence[T], flips: Callable[[tuple[T, ...]], bool | None]) -> tuple[T, ...]:
    """A subset that still flips the verdict, and from which no one change can go.

    All of `changes` together must flip it. `flips` gives None where it cannot tell, and such a
    subset is never chosen.

    >>> reduce("abcdefgh", lambda subset: {"c", "g"} <= set(subset))
    ('c', 'g')
    """
    current, parts = tuple(changes), 2
    while len(current) > 1:
        cuts = [len(current) * n // parts for n in range(parts + 1)]
        spans = list(pairwise(cuts))
        if found := next(filter(flips, (current[a:b] for a, b in spans)), None):
            current, parts = found, 2
        elif parts > 2 and (
            found := next(filter(flips, (current[:a] + current[b:] for a, b in spans)), None)
        ):
            current, parts = found, min(parts - 1, len(found))
        elif parts < len(current):
            parts = min(2 * parts, len(current))
        else:
            break
    return current


def reduce_to_one(
    changes: Sequence[T], flips: Callable[[tuple[T, ...]], bool | None]
) -> tuple[T, ...]:
    """Where one change is most likely the cause. If one half does not flip it, the other is taken
    to, untested. That halves the tests, and what it ends on is tested before it is believed."""
    current = tuple(changes)
    while len(current) > 1:
        half = len(current) // 2
        current = current[:half] if flips(current[:half]) else current[half:]
    return current if len(changes) == 1 or flips(current) else reduce(changes, flips)


def reduce_fully(
    changes: Sequence[T], flips: Callable[[tuple[T, ...]], bool | None]
) -> tuple[T, ...]:
    """Where none at all may be enough."""
    return () if flips(()) else reduce(changes, flips)
