"""Find the nodes of a model that are at fault, one fault after another. This module does no I/O.

A subgraph is a set of the model's units. Its inputs are the reference's values, so a node that only
inherits a wrong value passes. A unit is one node, or a few nodes that cannot be separated.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from matrix.judge.signature import failure_site
from matrix.judge.verdict import Judgement
from matrix.search.reduce import reduce

Units = tuple[int, ...]

_MAX_SUBGRAPHS = 400
"""The number of subgraphs that may be tried to narrow one failure."""
LATER_SECONDS = 120.0
"""The default time budget for the faults after the first."""


class Unit(NamedTuple):
    operator: str
    sources: tuple[int | None, ...] = ()
    """The index of the unit that produces each input, or None if no unit does."""


class Subgraph(NamedTuple):
    """A set of units to run in isolation, and how to run them."""

    units: Units
    until: str = "compare"
    """The last stage to run."""
    joined: bool = False
    """Whether values with data-dependent shapes are computed as in the whole model, not fed in."""
    runs: int = 1

    @property
    def case(self) -> str:
        """The name of the case that runs this subgraph, as templates/pieces.jinja parses it.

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
    """A minimal set of units that fails: without any one of them, the failure is gone."""
    judgement: Judgement


@dataclass(frozen=True)
class Unnarrowed:
    """A failure that could not be narrowed to a few nodes."""

    reason: str
    judgement: Judgement

    def __str__(self) -> str:
        return f"{self.reason} ({self.judgement.summary})"


class _OutOfTimeError(Exception):
    pass


def find_faults(
    graph: Sequence[Unit], test: SubgraphTest, seconds: float = LATER_SECONDS
) -> Iterator[Fault | Unnarrowed]:
    """Yield the model's faults, removing the faulty units each time until the rest passes.

    The first fault is the one that the whole model shows. It may hide any number of others, so
    those share a budget of `seconds` of run time. Runs that stop after the import stage are free.
    """
    rest = Subgraph(tuple(range(len(graph))), joined=True)

    def test_within_budget(subgraphs: Sequence[Subgraph]) -> list[Judgement]:
        nonlocal seconds
        if rest.joined or subgraphs[0].until == "import":
            return test(subgraphs)
        if seconds < 0:
            raise _OutOfTimeError
        judgements = test(subgraphs)
        seconds -= sum(each.observation.seconds for each in judgements if each.observation)
        return judgements

    while rest.units and (failure := test([rest])[0]).verdict != "pass":
        try:
            found = narrow(rest, failure, test_within_budget)
            yield found
            if isinstance(found, Unnarrowed):
                return
            remaining = set(rest.units) - set(found.units)
            copies = [
                copy
                for unit in sorted(remaining)
                if (copy := _copy_ending_at(graph, found.units, unit))
            ]
            for fault in _failing_copies(copies, Subgraph((), _stage(failure)), test_within_budget):
                # A group that fails in a different way may not be minimal, so it stays in.
                if len(fault.units) == 1 or _same_failure(fault.judgement, failure):
                    remaining -= set(fault.units)
                    yield fault
        except _OutOfTimeError:
            yield Unnarrowed(
                "another failure is left, for which a larger --seconds gives time", failure
            )
            return
        rest = Subgraph(tuple(sorted(remaining)))


def narrow(whole: Subgraph, failure: Judgement, test: SubgraphTest) -> Fault | Unnarrowed:
    """Return a minimal set of units of `whole` that reproduces its `failure`."""
    if failure.verdict != "bug" or not failure.observation or failure.observation.stopped:
        return Unnarrowed("it cannot be narrowed to a node", failure)
    template, tried = whole._replace(until=_stage(failure)), set[Units]()

    def still_fails(units: Units) -> bool | None:
        tried.add(units)
        if len(tried) > _MAX_SUBGRAPHS:
            return None
        return _same_failure(test([template._replace(units=units)])[0], failure)

    units = reduce(whole.units, still_fails)
    if len(tried) > _MAX_SUBGRAPHS:
        return Unnarrowed(f"it takes many nodes together, up to {len(units):,}", failure)
    (confirmed,) = test([template._replace(units=units, runs=3)])
    if confirmed.flaky or not _same_failure(confirmed, failure):
        return Unnarrowed("its pieces do not fail in every run", failure)
    return Fault(units, confirmed)


def _copy_ending_at(graph: Sequence[Unit], group: Units, last: int) -> Units:
    """Return a copy of `group` that ends in the unit `last`, or () if the graph has none there.

    A copy has the same operators, connected in the same way.
    """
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


def _failing_copies(
    copies: Sequence[Units], template: Subgraph, test: SubgraphTest
) -> Iterator[Fault]:
    """Yield the copies of a faulty group that fail too.

    A model repeats its layers, and so their faults. All copies are tested together first, and a
    batch that fails is split in halves.
    """
    batches = [copies] if copies else []
    while batches:
        subgraphs = [template._replace(units=tuple(sorted({*chain(*batch)}))) for batch in batches]
        halves = []
        for batch, judgement in zip(batches, test(subgraphs), strict=True):
            if judgement.verdict != "bug":
                continue
            if len(batch) == 1:
                yield Fault(batch[0], judgement)
            else:
                middle = len(batch) // 2
                halves += [batch[:middle], batch[middle:]]
        batches = halves


def _same_failure(one: Judgement, other: Judgement) -> bool:
    """Tell whether both judgements are bugs with the same failure site."""
    runs = [each.observation for each in (one, other) if each.observation and each.verdict == "bug"]
    return len(runs) == 2 and failure_site(runs[0]) == failure_site(runs[1])


def _stage(judgement: Judgement) -> str:
    return judgement.observation.stage if judgement.observation else ""
