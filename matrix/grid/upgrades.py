"""What a move between two releases of a package does: the sum of the transitions on its way."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import cache, cached_property
from typing import NamedTuple

from matrix.core.versions import version_key
from matrix.grid.cells import Cell, View
from matrix.grid.changes import GridTransition
from matrix.grid.rows import badness
from matrix.search.history import kind_of


class Effect(StrEnum):
    BROKE = "broke"
    FIXED = "fixed"
    PERHAPS_BROKE = "perhaps-broke"
    """The transition's range reaches beyond the move, so it may lie outside."""
    PERHAPS_FIXED = "perhaps-fixed"
    BROKE_ELSEWHERE = "broke-elsewhere"
    """Blame found another package at fault."""
    FIXED_ELSEWHERE = "fixed-elsewhere"
    WORSE = "worse"
    BETTER = "better"
    CHANGED = "changed"


_PAIRS = [
    (Effect.BROKE, Effect.FIXED),
    (Effect.PERHAPS_BROKE, Effect.PERHAPS_FIXED),
    (Effect.BROKE_ELSEWHERE, Effect.FIXED_ELSEWHERE),
    (Effect.WORSE, Effect.BETTER),
]
_BACKWARDS = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}


class Shift(NamedTuple):
    change: GridTransition
    before: Cell
    after: Cell


Shifts = dict[Effect, list[Shift]]
"""In the order of `Effect`, with repros before the cases of suites. None is empty."""


class Upgrades:
    """Of one package, in one view."""

    def __init__(self, package: str, view: View) -> None:
        self.package, self.view = package, view
        self.cells: dict[str, list[Cell]] = defaultdict(list)
        """By release."""
        self.changes: list[GridTransition] = []
        self.between = cache(self._between)

    @cached_property
    def versions(self) -> list[str]:
        return sorted(self.cells, key=version_key)

    @property
    def newest(self) -> str:
        """A pre-release only for want of a final one."""
        return [self.versions[-1], *self._finals][-1]

    def baselines(self, version: str) -> list[str]:
        """What a release is compared with, newest first: the final one before it, the series before
        it, and the start of the widest break or fix that ends in it."""
        key = version_key(version)
        earlier = [v for v in self._finals if version_key(v) < key]
        earlier = earlier or [v for v in self.versions if version_key(v) < key]
        series = [v for v in earlier if version_key(v).release[:2] != key.release[:2]]
        ending = (each.transition for each in self.changes if each.transition.after == version)
        starts = sorted((each.before for each in ending if each.kind != "changed"), key=version_key)
        return sorted({*earlier[-1:], *series[-1:], *starts[:1]}, key=version_key, reverse=True)

    def unmoved(self, old: str, new: str) -> tuple[list[Cell], list[Cell]]:
        """The repros that show their bug on both, and those that were not tested on both."""
        moved = {each.after.label for group in self.between(old, new).values() for each in group}
        broken, untested = [], []
        for label, by_release in self._repros.items():
            sides = [by_release.get(version) for version in (old, new)]
            verdicts = {cell.judgement.verdict if cell else "untestable" for cell in sides}
            if label not in moved and verdicts == {"bug"}:
                broken.append(by_release[new])
            elif label not in moved and "untestable" in verdicts:
                untested.append(next(iter(by_release.values())))
        return broken, untested

    def _between(self, old: str, new: str) -> Shifts:
        backwards = version_key(new) < version_key(old)
        found: dict[Effect, dict[str, Shift]] = {effect: {} for effect in Effect}
        ends = (new, old) if backwards else (old, new)
        for change in self.changes:
            if seen := (
                _net_step(change, self.changes, *ends)
                if change.transition.ratio
                else _effect(change, *ends)
            ):
                effect, before, after = seen
                if backwards:
                    effect, before, after = _BACKWARDS.get(effect, effect), after, before
                found[effect][after.label] = Shift(change, before, after)
        for sure, perhaps in zip(*_PAIRS[:2], strict=True):
            found[perhaps] = {k: v for k, v in found[perhaps].items() if k not in found[sure]}
        return {
            effect: sorted(group.values(), key=lambda s: (bool(s.after.outcome), s.after.label))
            for effect, group in found.items()
            if group
        }

    @cached_property
    def _finals(self) -> list[str]:
        return [v for v in self.versions if not version_key(v).is_prerelease]

    @cached_property
    def _repros(self) -> dict[str, dict[str, Cell]]:
        """By label and release, the cell that says most against it."""
        found: dict[str, dict[str, Cell]] = defaultdict(dict)
        for version, cells in self.cells.items():
            for cell in sorted((c for c in cells if not c.outcome), key=badness, reverse=True):
                found[cell.label][version] = cell
        return dict(sorted(found.items()))


def _effect(change: GridTransition, low: str, high: str) -> tuple[Effect, Cell, Cell] | None:
    """None where the transition lies outside the move, or another one on the way undoes it."""
    found, start, end = change.transition, version_key(low), version_key(high)
    before, after = version_key(found.before), version_key(found.after)
    if after <= start or end <= before:
        return None
    if before < start or end < after:
        if found.kind == "changed" or found.innocent:
            return None
        return Effect(f"perhaps-{found.kind}"), change.before, change.after
    first, *_, last = (
        cell
        for version, cell in change.line.items()
        if start <= version_key(version) <= end and cell.judgement.verdict != "untestable"
    )
    alike = last.outcome and last.outcome == first.outcome
    if alike or kind_of(first.judgement, last.judgement) != found.kind:
        return None
    elsewhere = found.innocent and found.kind != "changed"
    return Effect(f"{found.kind}-elsewhere" if elsewhere else found.kind), first, last


def _net_step(
    change: GridTransition, every: Sequence[GridTransition], low: str, high: str
) -> tuple[Effect, Cell, Cell] | None:
    """None where the step lies outside the move, or the other steps on the way may undo it."""
    step = change.transition
    on_the_way = [
        each.transition.ratio
        for each in every
        if each.transition.ratio
        and (each.after.label, each.transition.measure) == (change.after.label, step.measure)
        and version_key(low) <= version_key(each.transition.before)
        and version_key(each.transition.after) <= version_key(high)
    ]
    if not step.ratio or not any(each is step.ratio for each in on_the_way):
        return None
    rises = step.ratio.value > 1
    least = math.prod(each.low if rises else 1 / each.high for each in on_the_way)
    return (Effect(step.kind), change.before, change.after) if least > 1 + 1e-9 else None


def collect_upgrades(
    cells: Iterable[Cell], changes: Iterable[GridTransition], axes: Sequence[str]
) -> list[Upgrades]:
    """The grid's own packages first, and for each its fullest view first."""
    found: dict[tuple[str, View], Upgrades] = {}
    for cell in cells:
        for package, version in cell.setup.pins.items():
            if (key := (package, cell.setup.view)) not in found:
                found[key] = Upgrades(*key)
            found[key].cells[version].append(cell)
    for change in changes:
        found[change.transition.package, change.view].changes.append(change)
    order = [*axes, *sorted(package for package, _ in found)]

    def place(each: Upgrades) -> tuple[object, ...]:
        size = sum(map(len, each.cells.values()))
        return order.index(each.package), each.view.mode, -size, each.view

    return sorted(found.values(), key=place)
