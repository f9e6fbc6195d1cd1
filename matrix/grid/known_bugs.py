"""Find the known bugs of an operator, which its own tests may well not show."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from matrix.core.repro import Repro
from matrix.grid.cells import Cell
from matrix.grid.operators import Support
from matrix.grid.rows import worst_first


class KnownBug(NamedTuple):
    repro: Repro
    cell: Cell | None
    """Its worst result on the suite's newest release, if it ran there."""

    @property
    def is_open(self) -> bool:
        return bool(self.cell and self.cell.is_broken)


def operators_of(repro: Repro) -> set[str]:
    """Return the operators that a repro's header lists, or else the names in its title.

    A lower-case name counts only after `torch.`, since many of torch's are plain words.
    """
    return set(
        repro.details.get("operators") or re.findall(r"\b[A-Z]\w+|(?<=torch\.)\w+", repro.title)
    )


def known_bugs(support: Support, cells: Sequence[Cell]) -> dict[str, list[KnownBug]]:
    """Return a suite's known bugs by operator, among the `cells` of the plain repros."""
    package, front_end = support.suite.package, support.traits.cases_from
    by_repro: dict[str, list[Cell]] = {}
    for cell in cells:
        same_way = not front_end or front_end in cell.repro.packages
        if cell.repro.package == package and same_way and cell.case is None:
            by_repro.setdefault(cell.repro.name, []).append(cell)
    found: dict[str, list[KnownBug]] = {}
    for own in by_repro.values():
        there = (
            cell
            for cell in own
            if (cell.setup.view, cell.setup.versions.get(package))
            == (support.view, support.versions[-1])
        )
        bug = KnownBug(own[0].repro, min(there, key=worst_first, default=None))
        for operator in operators_of(bug.repro) & support.operators.keys():
            found.setdefault(operator, []).append(bug)
    return found
