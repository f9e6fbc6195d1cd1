"""Find the nodes of a model that are at fault, layer by layer. Pure.

A piece is some units of the model, fed with the reference's values, so a node that only inherits a
wrong value passes. A unit is one node, or a few that no cut can part.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from matrix.judge.signature import failure_site
from matrix.judge.verdict import Judgement
from matrix.search.reduce import reduce

Units = tuple[int, ...]

MOST_PIECES = 400
"""For narrowing one failure."""


class Piece(NamedTuple):
    units: Units
    until: str = "compare"
    """The last stage to run."""
    joined: bool = False
    """Values whose size depends on data are passed on as in the whole model, and not fed in."""
    runs: int = 1

    @property
    def case(self) -> str:
        """
        >>> Piece((0, 1, 2, 7), "import").case
        'import/cut/0-2,7'
        """
        members = set(self.units)
        starts = sorted(n for n in members if n - 1 not in members)
        ends = sorted(n for n in members if n + 1 not in members)
        spans = (f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))
        return f"{self.until}/{'joined' if self.joined else 'cut'}/{','.join(spans)}"


Test = Callable[[Sequence[Piece]], list[Judgement]]


@dataclass(frozen=True)
class Fault:
    units: Units
    """They fail together, and no longer without any one of them."""
    judgement: Judgement


@dataclass(frozen=True)
class Unnarrowed:
    """A failure that no few nodes can be named for."""

    reason: str
    judgement: Judgement

    def __str__(self) -> str:
        return f"{self.reason} ({self.judgement.summary})"


def find_faults(operators: Sequence[str], test: Test) -> Iterator[Fault | Unnarrowed]:
    """`operators` names each unit's. The first fault is the one that the whole model shows."""
    rest = Piece(tuple(range(len(operators))), joined=True)
    while rest.units and (seen := test([rest])[0]).verdict != "pass":
        found = narrow(rest, seen, test)
        yield found
        if isinstance(found, Unnarrowed):
            return
        left = [unit for unit in rest.units if unit not in found.units]
        if len(found.units) == 1:
            alike = tuple(unit for unit in left if operators[unit] == operators[found.units[0]])
            for fault in _singly(Piece(alike, _stage(seen)), test):
                left.remove(*fault.units)
                yield fault
        rest = Piece(tuple(left))


def narrow(whole: Piece, seen: Judgement, test: Test) -> Fault | Unnarrowed:
    """The fewest units that fail as `whole` was `seen` to."""
    if seen.verdict != "bug" or not seen.observation or seen.observation.stopped:
        return Unnarrowed("it cannot be narrowed to a node", seen)
    piece, site, tried = (
        whole._replace(until=_stage(seen)),
        failure_site(seen.observation),
        set[Units](),
    )

    def alike(judgement: Judgement) -> bool:
        run = judgement.observation
        return bool(run and judgement.verdict == "bug" and failure_site(run) == site)

    def flips(units: Units) -> bool | None:
        tried.add(units)
        return alike(*test([piece._replace(units=units)])) if len(tried) <= MOST_PIECES else None

    units = reduce(whole.units, flips)
    if len(tried) > MOST_PIECES:
        return Unnarrowed(f"it takes many nodes together, up to {len(units):,}", seen)
    (confirmed,) = test([piece._replace(units=units, runs=3)])
    if confirmed.flaky or not alike(confirmed):
        return Unnarrowed("its pieces do not fail in every run", seen)
    return Fault(units, confirmed)


def _singly(piece: Piece, test: Test) -> Iterator[Fault]:
    """An operator that fails once often fails everywhere, so its other nodes are halved at once."""
    level = [piece] if piece.units else []
    while level:
        failing = [
            pair for pair in zip(level, test(level), strict=True) if pair[1].verdict == "bug"
        ]
        yield from (Fault(each.units, seen) for each, seen in failing if len(each.units) == 1)
        level = [
            each._replace(units=half)
            for each, _ in failing
            if (middle := len(each.units) // 2)
            for half in (each.units[:middle], each.units[middle:])
        ]


def _stage(judgement: Judgement) -> str:
    return judgement.observation.stage if judgement.observation else ""
