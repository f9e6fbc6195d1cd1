"""What a move between any two releases of a package does to each repro and case."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from matrix.grid.cells import Cell, Results, View
from matrix.grid.changes import CellLine, GridTransition, lines
from matrix.judge.outcome import Outcome
from matrix.model.versions import spell, version_key
from matrix.search.answer import Transition
from matrix.search.history import Kind, kind_of

Effect = Kind | Literal["still broken"]


class Shift(NamedTuple):
    effect: Effect
    before: Cell
    after: Cell
    pins: tuple[str, ...]
    """The other pins with which it was seen. Empty if it was seen with all that were compared."""
    causes: tuple[str, ...]
    """The other packages that blame found at fault."""


class Upgrade(NamedTuple):
    shifts: list[Shift]
    uncompared: int
    """Repros that were not tested on both releases."""


class _Subject(NamedTuple):
    """A repro or a case."""

    lines: list[tuple[str, dict[str, Cell]]]
    """The other pins, and with them the cells by release."""
    transitions: list[Transition]


class Upgrades:
    """Of one package, in one view."""

    def __init__(self) -> None:
        self._subjects: dict[str, _Subject] = {}
        self._versions: set[str] = set()

    @property
    def versions(self) -> list[str]:
        return sorted(self._versions, key=version_key)

    def add(self, line: CellLine, found: Iterable[GridTransition]) -> None:
        self._versions.update(line.points)
        cells = {version: cell for version, (cell, _) in line.points.items()}
        subject = self._subjects.setdefault(line.cell.label, _Subject([], []))
        subject.lines.append((spell(line.others), cells))
        subject.transitions[:] = [each.transition for each in found]

    @cached_property
    def _notable(self) -> list[_Subject]:
        """A suite's cases matter only where they change. Repros come before them."""
        found = [
            each
            for each in self._subjects.values()
            if any(
                _outcomes(cells) == {None} or len(_outcomes(cells)) > 1 for _, cells in each.lines
            )
        ]
        return sorted(found, key=lambda each: _outcomes(each.lines[0][1]) != {None})

    def between(self, old: str, new: str) -> Upgrade:
        shifts, uncompared = [], 0
        low, high = sorted(map(version_key, (old, new)))
        for rows, found in self._notable:
            pairs = [
                (pins, cells[old], cells[new])
                for pins, cells in rows
                if _testable(cells.get(old)) and _testable(cells.get(new))
            ]
            uncompared += not pairs and _outcomes(rows[0][1]) == {None}
            groups: dict[Effect, list[tuple[str, Cell, Cell]]] = {}
            for pair in pairs:
                if effect := effect_of(*pair[1:]):
                    groups.setdefault(effect, []).append(pair)
            for effect, group in groups.items():
                causes = (
                    name
                    for each in found
                    if each.blame.status == "elsewhere"
                    and low <= version_key(each.before) < version_key(each.after) <= high
                    for name in each.blame.cause
                )
                pins = tuple(pair[0] for pair in group) if len(group) < len(pairs) else ()
                shifts.append(Shift(effect, *group[0][1:], pins, tuple(dict.fromkeys(causes))))
        return Upgrade(shifts, uncompared)


def effect_of(before: Cell, after: Cell) -> Effect | None:
    if after.outcome and after.outcome == before.outcome:
        return None  # a suite's case that is refused in other words is no news
    stays = after.judgement.verdict == "bug" and not after.outcome
    return kind_of(before.judgement, after.judgement) or ("still broken" if stays else None)


def collect_upgrades(
    results: Iterable[tuple[Results, Sequence[GridTransition]]],
) -> dict[tuple[str, View], Upgrades]:
    found: dict[tuple[str, View], Upgrades] = defaultdict(Upgrades)
    for own, changes in results:
        by_line: dict[object, list[GridTransition]] = defaultdict(list)
        for each in changes:
            by_line[each.transition.package, each.view, each.after.case].append(each)
        for line in lines(own.cells):
            key = line.package, line.cell.setup.view
            found[key].add(line, by_line[*key, line.cell.case])
    return dict(found)


def _outcomes(cells: Mapping[str, Cell]) -> set[Outcome | None]:
    return {cell.outcome for cell in cells.values()}


def _testable(cell: Cell | None) -> bool:
    return cell is not None and cell.judgement.verdict != "untestable"
