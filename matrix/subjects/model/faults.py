"""Find the nodes of a model that are at fault, layer by layer. Pure.

A piece is some units of the model, fed with the reference's values, so a node that only inherits a
wrong value passes. A unit is one node, or a few that no cut can part.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from matrix.judge.signature import failure_site
from matrix.judge.verdict import Judgement
from matrix.search.reduce import reduce

Units = tuple[int, ...]

MOST_PIECES = 400
"""For narrowing one failure."""
LATER_SECONDS = 120.0


class Unit(NamedTuple):
    operator: str
    sources: tuple[int | None, ...] = ()
    """For each input, the unit that makes it."""


class Subgraph(NamedTuple):
    units: Units
    until: str = "compare"
    """The last stage to run."""
    joined: bool = False
    """Values whose size depends on data are passed on as in the whole model, and not fed in."""
    runs: int = 1

    @property
    def case(self) -> str:
        """
        >>> Subgraph((0, 1, 2, 7), "import").case
        'import/cut/0-2,7'
        """
        members = set(self.units)
        starts = sorted(n for n in members if n - 1 not in members)
        ends = sorted(n for n in members if n + 1 not in members)
        spans = (f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))
        return f"{self.until}/{'joined' if self.joined else 'cut'}/{','.join(spans)}"


SubgraphTest = Callable[[Sequence[Subgraph]], list[Judgement]]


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


class _OutOfTimeError(Exception):
    pass


def find_faults(
    graph: Sequence[Unit], test: SubgraphTest, seconds: float = LATER_SECONDS
) -> Iterator[Fault | Unnarrowed]:
    """The first fault is the one that the whole model shows. Behind it there may be no end of
    others, so those get only so many `seconds` of runs, unless a mere import shows them."""
    rest = Subgraph(tuple(range(len(graph))), joined=True)

    def timed(pieces: Sequence[Subgraph]) -> list[Judgement]:
        nonlocal seconds
        if rest.joined or pieces[0].until == "import":
            return test(pieces)
        if seconds < 0:
            raise _OutOfTimeError
        found = test(pieces)
        seconds -= sum(each.observation.seconds for each in found if each.observation)
        return found

    while rest.units and (seen := test([rest])[0]).verdict != "pass":
        try:
            yield (found := narrow(rest, seen, timed))
            if isinstance(found, Unnarrowed):
                return
            left = set(rest.units) - set(found.units)
            twins = [twin for unit in sorted(left) if (twin := _twin(graph, found.units, unit))]
            for fault in _failing(twins, Subgraph((), _stage(seen)), timed):
                if len(fault.units) == 1 or _alike(fault.judgement, seen):
                    left -= set(fault.units)  # a group that fails otherwise may not need them all
                    yield fault
        except _OutOfTimeError:
            yield Unnarrowed(
                "another failure is left, for which a larger --seconds gives time", seen
            )
            return
        rest = Subgraph(tuple(sorted(left)))


def narrow(whole: Subgraph, seen: Judgement, test: SubgraphTest) -> Fault | Unnarrowed:
    """The fewest units that fail as `whole` was `seen` to."""
    if seen.verdict != "bug" or not seen.observation or seen.observation.stopped:
        return Unnarrowed("it cannot be narrowed to a node", seen)
    piece, tried = whole._replace(until=_stage(seen)), set[Units]()

    def flips(units: Units) -> bool | None:
        tried.add(units)
        if len(tried) > MOST_PIECES:
            return None
        return _alike(test([piece._replace(units=units)])[0], seen)

    units = reduce(whole.units, flips)
    if len(tried) > MOST_PIECES:
        return Unnarrowed(f"it takes many nodes together, up to {len(units):,}", seen)
    (confirmed,) = test([piece._replace(units=units, runs=3)])
    if confirmed.flaky or not _alike(confirmed, seen):
        return Unnarrowed("its pieces do not fail in every run", seen)
    return Fault(units, confirmed)


def _twin(graph: Sequence[Unit], group: Units, last: int) -> Units:
    """The same operators in the same wiring, ending in `last`, if the graph has them there."""
    matched, pending = dict[int, int](), [(group[-1], last)]
    while pending:
        ours, theirs = pending.pop()
        one, other = graph[ours], graph[theirs]
        if one.operator != other.operator:
            return ()
        if matched.setdefault(ours, theirs) == theirs:
            pairs = zip(one.sources, other.sources, strict=False)
            pending += [
                (a, b) for a, b in pairs if a in group and a not in matched and b is not None
            ]
    return tuple(sorted(set(matched.values()))) if len(matched) == len(group) else ()


def _failing(twins: Sequence[Units], piece: Subgraph, test: SubgraphTest) -> Iterator[Fault]:
    """A model repeats its layers, and their faults. All are tried together, and then in halves."""
    level = [twins] if twins else []
    while level:
        pieces = [piece._replace(units=tuple(sorted({*chain(*part)}))) for part in level]
        failing = [
            pair for pair in zip(level, test(pieces), strict=True) if pair[1].verdict == "bug"
        ]
        yield from (Fault(part[0], seen) for part, seen in failing if len(part) == 1)
        level = [
            half
            for part, _ in failing
            if (middle := len(part) // 2)
            for half in (part[:middle], part[middle:])
        ]


def _alike(one: Judgement, other: Judgement) -> bool:
    runs = [each.observation for each in (one, other) if each.observation and each.verdict == "bug"]
    return len(runs) == 2 and failure_site(runs[0]) == failure_site(runs[1])


def _stage(judgement: Judgement) -> str:
    return judgement.observation.stage if judgement.observation else ""
