"""Delta debugging: shrink a set of changes to the ones that matter. The functions are pure."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")

Subset = tuple[str, ...]


def reduce(changes: Sequence[T], flips: Callable[[tuple[T, ...]], bool | None]) -> tuple[T, ...]:
    """Return a subset that still flips the verdict, and from which no change can be removed.

    All of `changes` together must flip the verdict. `flips` returns None if it cannot tell, and
    such a subset is never chosen.

    >>> reduce("abcdefgh", lambda subset: {"c", "g"} <= set(subset))
    ('c', 'g')
    """
    current, parts = tuple(changes), 2
    while len(current) > 1:
        cuts = [len(current) * n // parts for n in range(parts + 1)]
        spans = list(pairwise(cuts))
        if smaller := next(filter(flips, (current[a:b] for a, b in spans)), None):
            current, parts = smaller, 2
        elif parts > 2 and (
            smaller := next(filter(flips, (current[:a] + current[b:] for a, b in spans)), None)
        ):
            current, parts = smaller, min(parts - 1, len(smaller))
        elif parts < len(current):
            parts = min(2 * parts, len(current))
        else:
            break
    return current


def reduce_to_one(
    changes: Sequence[T],
    flips: Callable[[tuple[T, ...]], bool | None],
    show: Callable[[tuple[T, ...]], object] = lambda remaining: None,
) -> tuple[T, ...]:
    """Reduce by plain bisection, for when a single change is the likely cause.

    If one half does not flip the verdict, the other half is assumed to, which halves the number of
    tests. The last change is then tested, and `reduce` takes over if the assumption was wrong.
    """
    current = tuple(changes)
    show(current)
    while len(current) > 1:
        half = len(current) // 2
        current = current[:half] if flips(current[:half]) else current[half:]
        show(current)
    return current if len(changes) == 1 or flips(current) else reduce(changes, flips)


def reduce_fully(
    changes: Sequence[T], flips: Callable[[tuple[T, ...]], bool | None]
) -> tuple[T, ...]:
    """Reduce as `reduce` does, but return the empty subset if that is already enough."""
    return () if flips(()) else reduce(changes, flips)
