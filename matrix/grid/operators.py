"""A suite's cases, counted by operator and release."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from matrix.grid.cells import Cell, View
from matrix.grid.rows import release_order
from matrix.judge.outcome import Outcome
from matrix.model.repro import Repro
from matrix.model.versions import spell
from matrix.plumbing.text import joined


@dataclass(frozen=True, kw_only=True)
class Support:
    """One suite along its package's releases, with the other pins equal."""

    suite: Repro
    view: View
    condition: str
    versions: list[str]
    operators: dict[str, dict[str, list[Cell]]]
    """Operator -> release -> its cases."""

    def total(self, version: str) -> Counter[Outcome]:
        return tally(c for row in self.operators.values() for c in row.get(version, ()))


def tally(cells: Iterable[Cell]) -> Counter[Outcome]:
    return Counter(cell.outcome for cell in cells if cell.outcome)


def changed(by_release: Mapping[str, Sequence[Cell]]) -> bool:
    """Whether a case of an operator has two outcomes. One that ran only once has not changed."""
    seen = {(cell.case, cell.outcome) for cells in by_release.values() for cell in cells}
    return len(seen) > len({case for case, _ in seen})


def supports(cells: Iterable[Cell]) -> list[Support]:
    """For the cells of one suite. The fullest comes first."""
    groups: dict[tuple[View, str], list[Cell]] = {}
    cells = [cell for cell in cells if cell.outcome]
    pythons = {cell.setup.python for cell in cells}
    conditions = {}
    for cell in cells:
        setup = cell.setup
        if setup not in conditions:
            others = {n: v for n, v in setup.pins.items() if n != cell.repro.package}
            others |= {"python": setup.python} if len(pythons) > 1 else {}
            conditions[setup] = joined(spell(others), setup.variant)
        groups.setdefault((setup.view, conditions[setup]), []).append(cell)

    found = []
    for (view, condition), members in sorted(groups.items(), key=lambda g: (-len(g[1]), g[0])):
        operators: dict[str, dict[str, list[Cell]]] = {}
        for cell in sorted(members, key=lambda cell: (cell.operator.lower(), cell.case or "")):
            version = cell.setup.versions.get(cell.repro.package, "")
            operators.setdefault(cell.operator, {}).setdefault(version, []).append(cell)
        versions = sorted({v for row in operators.values() for v in row}, key=release_order)
        found.append(
            Support(
                suite=members[0].repro,
                view=view,
                condition=condition,
                versions=versions,
                operators=operators,
            )
        )
    return found
