"""Recommend a stack of versions from the cells that were run.

Repros with different dependencies ran in different locks. A stack merges one lock from each such
group. If the user chose the repros, the locks must agree on every package that they share, so that
each repro really ran on a subset of the recommended lock.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from matrix.core.versions import Versions, allows, names_of, version_key
from matrix.grid.cells import Cell, Setup
from matrix.grid.reader import Reader

_BEAM = 2000
"""The number of partial stacks kept at each step, which is far more than a grid produces."""


@dataclass(frozen=True, kw_only=True)
class Stack:
    """A set of versions to recommend, and the cells that tested it."""

    python: str = ""
    versions: Versions = field(default_factory=dict)
    """The versions of the packages that the grid pins."""
    lock: Versions = field(default_factory=dict)
    cells: tuple[Cell, ...] = ()
    apart: tuple[Cell, ...] = ()
    """The cells that ran on these `versions`, but in a lock that conflicts with `lock`."""
    not_run: tuple[str, ...] = ()

    @property
    def failing(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.judgement.verdict != "pass" or cell.measured]

    @property
    def doubts(self) -> int:
        """The number of repros that failed or were not run. Untested must not look healthy."""
        return len(self.failing) + len(self.not_run)


def best_stack(
    cells: Sequence[Cell],
    repros: Sequence[str],
    *,
    axes: Sequence[str],
    limits: Sequence[str] = (),
    strict: bool,
) -> Stack | None:
    """Return the newest stack with the fewest failing or untested repros.

    Return None if nothing fits `limits`. `cells` are all from one platform. `axes` orders the
    packages that decide which stack is newest. `strict` prefers stacks whose locks all agree, and
    counts the repros that have no cells as not run.
    """
    cells = [c for c in cells if c.repro.name in repros and c.case is None and c.setup.lock]
    pinned = sorted({name for cell in cells for name in cell.setup.pins})
    names = [
        n for n in dict.fromkeys([*axes, *(c.repro.package for c in cells), *pinned]) if n in pinned
    ]
    needed = {n for n in names_of(limits) if any(n in cell.setup.versions for cell in cells)}

    def rank(stack: Stack) -> tuple[object, ...]:
        versions = [version_key(stack.versions.get(name, "0")) for name in names]
        final = not any(version.is_prerelease for version in versions)
        consistent = not (strict and stack.apart)
        return (
            -stack.doubts,
            consistent,
            final,
            versions,
            -len(stack.not_run),
            -len(stack.apart),
            version_key(stack.python or "0"),
        )

    groups: dict[tuple[str, ...], list[Cell]] = {}
    for cell in cells:
        groups.setdefault(tuple(sorted(cell.repro.dependencies)), []).append(cell)
    known = {cell.repro.name for cell in cells}
    stacks = [Stack(not_run=tuple(name for name in repros if strict and name not in known))]
    for key in sorted(groups, key=lambda key: (-len(key), key)):
        options = list(_options(groups[key], names, limits))
        joined = [
            merged for stack in stacks for option in options if (merged := _join(stack, option))
        ]
        stacks = sorted(joined, key=rank, reverse=True)[:_BEAM]
    fitting = (
        stack for stack in stacks if stack.cells and needed <= {*stack.lock, *stack.versions}
    )
    return next(fitting, None)


def _options(cells: Sequence[Cell], names: Sequence[str], limits: Sequence[str]) -> Iterator[Stack]:
    """Yield a partial stack for each lock that a group ran in, and one that omits the group."""
    repros = sorted({cell.repro.name for cell in cells})
    by_lock: dict[str, dict[str, Cell]] = {}
    for cell in cells:
        if cell.setup.lock and _within(cell.setup, limits):
            by_lock.setdefault(cell.setup.lock_id, {})[cell.repro.name] = cell
    for _, by_repro in sorted(by_lock.items()):
        setup = next(iter(by_repro.values())).setup
        yield Stack(
            python=setup.python,
            versions={name: setup.versions[name] for name in names if name in setup.versions},
            lock=setup.lock.packages if setup.lock else {},
            cells=tuple(by_repro.values()),
            not_run=tuple(name for name in repros if name not in by_repro),
        )
    yield Stack(not_run=tuple(repros))


def _within(setup: Setup, limits: Sequence[str]) -> bool:
    versions = setup.versions | {"python": setup.python}
    return all(
        allows(limits, name, versions[name]) for name in names_of(limits) if name in versions
    )


def _join(stack: Stack, option: Stack) -> Stack | None:
    """Merge two partial stacks, or return None if their Pythons or pinned versions conflict."""
    pythons = {stack.python, option.python} - {""}
    if len(pythons) > 1 or not _agree(stack.versions, option.versions):
        return None
    joined = replace(
        stack,
        python=stack.python or option.python,
        versions=stack.versions | option.versions,
        cells=stack.cells + option.cells,
        not_run=stack.not_run + option.not_run,
    )
    if _agree(stack.lock, option.lock):
        return replace(joined, lock=stack.lock | option.lock)
    return replace(joined, apart=stack.apart + option.cells)


def _agree(one: Versions, other: Versions) -> bool:
    return all(one[name] == other[name] for name in one.keys() & other.keys())


def usable_cells(reader: Reader, cells: Sequence[Cell]) -> list[Cell]:
    """Drop the cells of scripts that have since changed, of yanked releases and of nightlies."""
    outdated = set(reader.outdated)

    @cache
    def installable(setup: Setup) -> bool:
        released = {n: v for n, v in setup.pins.items() if n not in setup.builds}
        target = setup.python, setup.view.platform
        listed = {name: reader.releases(name, *target).versions for name in released}
        if setup.lock and setup.lock.nightlies:
            return False
        return all(not listed[name] or v in listed[name] for name, v in released.items())

    return [cell for cell in cells if cell.repro.name not in outdated and installable(cell.setup)]


def general_repros(cells: Sequence[Cell], axes: Sequence[str]) -> list[str]:
    """Return the repros that count by default: those about the grid's axes, or else all."""
    repros = {cell.repro.name: cell.repro for cell in cells if not cell.outcome}
    return sorted([name for name, repro in repros.items() if repro.package in axes] or repros)
