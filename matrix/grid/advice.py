"""Choose a stack from what was run. Pure: cells in, advice out.

Repros with different dependencies ran in different locks. A stack joins one lock from each such
group. For chosen repros the locks must agree on every package they share, so that each repro
really ran on a part of what is handed over.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from matrix.core.versions import Versions, allows, names_of, version_key
from matrix.grid.cells import Cell, Reader, Setup

_BEAM = 2000
"""Partial stacks kept at each step, far more than a grid gives."""


@dataclass(frozen=True, kw_only=True)
class Stack:
    python: str = ""
    versions: Versions = field(default_factory=dict)
    """Of the packages that the matrix pins."""
    lock: Versions = field(default_factory=dict)
    cells: tuple[Cell, ...] = ()
    apart: tuple[Cell, ...] = ()
    """Those that ran on these `versions`, but in a lock that disagrees with `lock`."""
    not_run: tuple[str, ...] = ()

    @property
    def failing(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.judgement.verdict != "pass"]

    @property
    def doubts(self) -> int:
        """A repro that was not run counts as one that fails: silence must not look like health."""
        return len(self.failing) + len(self.not_run)


def best_stack(
    cells: Sequence[Cell],
    repros: Sequence[str],
    *,
    axes: Sequence[str],
    limits: Sequence[str] = (),
    strict: bool,
) -> Stack | None:
    """The stack with the fewest doubts, and of those the newest. None if nothing fits `limits`.

    `cells` are one platform's. `axes` orders the packages that decide what is newest.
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
        whole = not (strict and stack.apart)
        return (
            -stack.doubts,
            whole,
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
            found for stack in stacks for option in options if (found := _join(stack, option))
        ]
        stacks = sorted(joined, key=rank, reverse=True)[:_BEAM]
    fitting = (
        stack for stack in stacks if stack.cells and needed <= {*stack.lock, *stack.versions}
    )
    return next(fitting, None)


def _options(cells: Sequence[Cell], names: Sequence[str], limits: Sequence[str]) -> Iterator[Stack]:
    """Each lock that a group ran in, and the choice to leave the group out."""
    repros = sorted({cell.repro.name for cell in cells})
    by_lock: dict[str, dict[str, Cell]] = {}
    for cell in cells:
        if cell.setup.lock and _within(cell.setup, limits):
            by_lock.setdefault(cell.setup.lock_id, {})[cell.repro.name] = cell
    for _, found in sorted(by_lock.items()):
        setup = next(iter(found.values())).setup
        yield Stack(
            python=setup.python,
            versions={name: setup.versions[name] for name in names if name in setup.versions},
            lock=setup.lock.packages if setup.lock else {},
            cells=tuple(found.values()),
            not_run=tuple(name for name in repros if name not in found),
        )
    yield Stack(not_run=tuple(repros))


def _within(setup: Setup, limits: Sequence[str]) -> bool:
    versions = setup.versions | {"python": setup.python}
    return all(
        allows(limits, name, versions[name]) for name in names_of(limits) if name in versions
    )


def _join(stack: Stack, option: Stack) -> Stack | None:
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
    """Not those of a script that has changed since, nor those of a yanked release or a nightly."""
    outdated = set(reader.outdated)

    @cache
    def on_offer(setup: Setup) -> bool:
        released = {n: v for n, v in setup.pins.items() if n not in setup.builds}
        place = setup.python, setup.view.platform
        listed = {name: reader.releases(name, *place).versions for name in released}
        if setup.lock and setup.lock.nightlies:
            return False
        return all(not listed[name] or v in listed[name] for name, v in released.items())

    return [cell for cell in cells if cell.repro.name not in outdated and on_offer(cell.setup)]


def general_repros(cells: Sequence[Cell], axes: Sequence[str]) -> list[str]:
    """Those that count when none is chosen: the repros of the grid's own packages."""
    repros = {cell.repro.name: cell.repro for cell in cells if not cell.outcome}
    return sorted([name for name, each in repros.items() if each.package in axes] or repros)
