"""Work out the net effect of moving between two releases, from the transitions between them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import cache, cached_property
from typing import NamedTuple

from matrix.core.versions import version_key
from matrix.grid.cells import Cell, View
from matrix.grid.changes import GridTransition
from matrix.grid.rows import worst_first
from matrix.search.history import kind_of


class Effect(StrEnum):
    """What an upgrade or a downgrade does to a repro. If several apply, the first counts."""

    BROKE = "broke"
    NOW_WRONG = "now-wrong"
    """A case that gave an error, and now gives a wrong result without one."""
    WORSE = "worse"
    FIXED = "fixed"
    BETTER = "better"
    PERHAPS_BROKE = "perhaps-broke"
    """A break whose range extends beyond the two releases, so it may lie outside them."""
    PERHAPS_FIXED = "perhaps-fixed"
    BROKE_ELSEWHERE = "broke-elsewhere"
    """A break for which another package is at fault."""
    FIXED_ELSEWHERE = "fixed-elsewhere"
    CHANGED = "changed"


_PAIRS = [
    (Effect.BROKE, Effect.FIXED),
    (Effect.PERHAPS_BROKE, Effect.PERHAPS_FIXED),
    (Effect.BROKE_ELSEWHERE, Effect.FIXED_ELSEWHERE),
    (Effect.WORSE, Effect.BETTER),
]
_BACKWARDS = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}


class Shift(NamedTuple):
    """A transition, with the cells that show its effect before and after the move."""

    change: GridTransition
    before: Cell
    after: Cell


Shifts = dict[Effect, list[Shift]]
"""Non-empty lists of shifts in the order of `Effect`, with repros before the cases of suites."""


class Upgrades:
    """The cells and transitions of one package in one view, for comparing any two releases."""

    def __init__(self, package: str, view: View) -> None:
        self.package, self.view = package, view
        self.cells: dict[str, list[Cell]] = defaultdict(list)
        """The cells by release."""
        self.changes: list[GridTransition] = []
        self.between = cache(self._between)

    @cached_property
    def versions(self) -> list[str]:
        return sorted(self.cells, key=version_key)

    @property
    def newest(self) -> str:
        """The newest final release, or the newest pre-release if there is no final one."""
        return (self._finals or self.versions)[-1]

    def baselines(self, version: str) -> list[str]:
        """Return the releases to compare a release with, newest first.

        They are the previous final release, the last release of the previous minor series, and the
        start of the widest break or fix that ends in this release.
        """
        key = version_key(version)
        earlier = [v for v in self._finals if version_key(v) < key]
        earlier = earlier or [v for v in self.versions if version_key(v) < key]
        series = [v for v in earlier if version_key(v).release[:2] != key.release[:2]]
        ending = (
            change.transition for change in self.changes if change.transition.after == version
        )
        starts = sorted(
            (transition.before for transition in ending if transition.kind != "changed"),
            key=version_key,
        )
        return sorted({*earlier[-1:], *series[-1:], *starts[:1]}, key=version_key, reverse=True)

    def unchanged(self, old: str, new: str) -> dict[str, list[Cell]]:
        """Return every other repro and case: `stays` broken, `untested` on a side, or `passes`."""
        moved = {shift.after.label for group in self.between(old, new).values() for shift in group}
        groups: dict[str, list[Cell]] = {"stays": [], "untested": [], "passes": []}
        for label, by_release in self._worst.items():
            sides = [by_release[version] for version in (old, new) if version in by_release]
            if label in moved or not sides:
                continue
            group = "untested"
            if sides[1:] and all(cell.state == "pass" for cell in sides):
                group = "passes"
            elif sides[1:] and all(cell.is_broken or cell.state == "other" for cell in sides):
                group = "stays"
            groups[group].append(sides[-1])
        return groups

    def _between(self, old: str, new: str) -> Shifts:
        """Return the effects of moving from `old` to `new`, which may be a downgrade."""
        backwards = version_key(new) < version_key(old)
        shifts: dict[Effect, dict[str, Shift]] = {effect: {} for effect in Effect}
        ends = (new, old) if backwards else (old, new)
        for change in self.changes:
            if change.transition.ratio:
                result = _net_step(change, self.changes, *ends)
            else:
                result = _effect(change, *ends)
            if result:
                effect, before, after = result
                if backwards:
                    effect, before, after = _BACKWARDS.get(effect, effect), after, before
                if effect == Effect.CHANGED and after.outcome == "wrong result":
                    effect = Effect.NOW_WRONG
                shifts[effect][after.label] = Shift(change, before, after)
        counted: set[str] = set()
        for effect, group in shifts.items():
            shifts[effect] = {label: group[label] for label in group.keys() - counted}
            counted.update(group)
        return {
            effect: sorted(group.values(), key=lambda s: (bool(s.after.outcome), s.after.label))
            for effect, group in shifts.items()
            if group
        }

    @cached_property
    def _finals(self) -> list[str]:
        return [v for v in self.versions if not version_key(v).is_prerelease]

    @cached_property
    def _worst(self) -> dict[str, dict[str, Cell]]:
        """The worst cell of each repro and case on each release, by label and then by release."""
        worst: dict[str, dict[str, Cell]] = defaultdict(dict)
        for version, cells in self.cells.items():
            for cell in sorted(cells, key=worst_first, reverse=True):
                worst[cell.label][version] = cell
        return dict(sorted(worst.items()))


def _effect(change: GridTransition, low: str, high: str) -> tuple[Effect, Cell, Cell] | None:
    """Return a transition's effect on the upgrade from `low` to `high`, and the cells to show.

    Return None if the transition lies outside that range, or another one inside it undoes it.
    """
    transition, start, end = change.transition, version_key(low), version_key(high)
    before, after = version_key(transition.before), version_key(transition.after)
    if after <= start or end <= before:
        return None
    if before < start or end < after:
        if transition.kind == "changed" or transition.innocent:
            return None
        return Effect(f"perhaps-{transition.kind}"), change.before, change.after
    first, *_, last = (
        cell
        for version, cell in change.line.items()
        if start <= version_key(version) <= end and cell.judgement.verdict != "untestable"
    )
    same_outcome = last.outcome and last.outcome == first.outcome
    if same_outcome or kind_of(first.judgement, last.judgement) != transition.kind:
        return None
    elsewhere = transition.innocent and transition.kind != "changed"
    return Effect(f"{transition.kind}-elsewhere" if elsewhere else transition.kind), first, last


def _net_step(
    change: GridTransition, changes: Sequence[GridTransition], low: str, high: str
) -> tuple[Effect, Cell, Cell] | None:
    """Return a measured step's effect on the upgrade from `low` to `high`, and its cells.

    Return None if the step lies outside that range, or the other steps inside it may undo it.
    """
    step = change.transition
    ratios = [
        other.transition.ratio
        for other in changes
        if other.transition.ratio
        and (other.after.label, other.transition.measure) == (change.after.label, step.measure)
        and version_key(low) <= version_key(other.transition.before)
        and version_key(other.transition.after) <= version_key(high)
    ]
    if not step.ratio or not any(ratio is step.ratio for ratio in ratios):
        return None
    rises = step.ratio.value > 1
    lower_bound = math.prod(ratio.low if rises else 1 / ratio.high for ratio in ratios)
    return (Effect(step.kind), change.before, change.after) if lower_bound > 1 + 1e-9 else None


def collect_upgrades(
    cells: Iterable[Cell], changes: Sequence[GridTransition], axes: Sequence[str]
) -> list[Upgrades]:
    """Group results by package and view. The grid's axes and the fullest views come first.

    A package has its own repros, and those of others whose results change with it.
    """
    groups: dict[tuple[str, View], Upgrades] = {}
    changing = {(change.after.repro.name, change.transition.package) for change in changes}
    for cell in cells:
        for package, version in cell.setup.pins.items():
            if package != cell.repro.package and (cell.repro.name, package) not in changing:
                continue
            if (key := (package, cell.setup.view)) not in groups:
                groups[key] = Upgrades(*key)
            groups[key].cells[version].append(cell)
    for change in changes:
        groups[change.transition.package, change.view].changes.append(change)
    order = [*axes, *sorted(package for package, _ in groups)]

    def sort_key(upgrades: Upgrades) -> tuple[object, ...]:
        size = sum(map(len, upgrades.cells.values()))
        return order.index(upgrades.package), upgrades.view.mode, -size, upgrades.view

    return sorted(groups.values(), key=sort_key)
