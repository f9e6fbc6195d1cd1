"""Count a suite's cases by operator and release."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from matrix.core.repro import Repro
from matrix.core.utils.text import joined
from matrix.core.versions import format_versions
from matrix.engine.subject import Traits
from matrix.grid.cells import Cell, View
from matrix.grid.rows import release_order
from matrix.judge.outcome import Outcome

_MAIN_RIGHT = ("works", "wrong optional output", "rounding difference")
"""The outcomes in which an operator's main output is correct."""


@dataclass(frozen=True, kw_only=True)
class Support:
    """One suite's results across its package's releases, with the other pins equal."""

    suite: Repro
    traits: Traits
    view: View
    condition: str
    versions: list[str]
    operators: dict[str, dict[str, list[Cell]]]
    """The cells of the cases, by operator and then by release."""

    def total(self, version: str) -> Counter[Outcome]:
        """Count the outcomes of all the cases on one release."""
        return tally(c for row in self.operators.values() for c in row.get(version, ()))


def tally(cells: Iterable[Cell]) -> Counter[Outcome]:
    return Counter(cell.outcome for cell in cells if cell.outcome)


def changed(by_release: Mapping[str, Sequence[Cell]]) -> bool:
    """Tell whether any case of an operator has different outcomes on different releases.

    A case that ran on only one release has not changed.
    """
    outcomes = {(cell.case, cell.outcome) for cells in by_release.values() for cell in cells}
    return len(outcomes) > len({case for case, _ in outcomes})


def supports(cells: Iterable[Cell]) -> list[Support]:
    """Group one suite's cells by view and other pins. Dated, then larger, groups come first."""
    groups: dict[tuple[View, str], list[Cell]] = {}
    cells = [cell for cell in cells if cell.outcome]
    pythons = {cell.setup.python for cell in cells}
    conditions = {}
    for cell in cells:
        setup = cell.setup
        if setup not in conditions:
            others = {n: v for n, v in setup.pins.items() if n != cell.repro.package}
            others |= {"python": setup.python} if len(pythons) > 1 else {}
            conditions[setup] = joined(format_versions(others), setup.variant)
        groups.setdefault((setup.view, conditions[setup]), []).append(cell)

    result = []
    for (view, condition), members in sorted(
        groups.items(), key=lambda g: (g[0][0].mode, -len(g[1]), g[0])
    ):
        operators: dict[str, dict[str, list[Cell]]] = {}
        for cell in sorted(members, key=lambda cell: (cell.operator.lower(), cell.case or "")):
            version = cell.setup.versions.get(cell.repro.package, "")
            operators.setdefault(cell.operator, {}).setdefault(version, []).append(cell)
        versions = sorted({v for row in operators.values() for v in row}, key=release_order)
        result.append(
            Support(
                suite=members[0].repro,
                traits=members[0].subject.traits,
                view=view,
                condition=condition,
                versions=versions,
                operators=operators,
            )
        )
    return result


@dataclass(frozen=True, kw_only=True)
class Ability:
    """How well the newest tested release supports one operator."""

    version: str
    condition: str
    """The condition under which more cases work than without it, or "" if there is none."""
    working: int
    tested: int
    """The number of cases tested.

    With a condition, this and `working` count a case's variant for that condition, if it has
    one.
    """
    faults: Counter[Outcome]
    """The count of each outcome, over all variants of the cases."""
    since: str
    """The release from which every case that works now has worked on each tested release."""
    before: tuple[str, int] | None
    """The tested release before `since`, and how many of those cases worked on it."""
    lost: str
    """The newest release on which a case worked that now fails."""


def ability(support: Support, operator: str) -> Ability:
    """Summarise how well, and since when, the newest tested release supports an operator."""
    by_release = support.operators[operator]
    versions = [version for version in support.versions if version in by_release]
    works = {v: {c.case for c in by_release[v] if c.outcome in _MAIN_RIGHT} for v in versions}
    newest = versions[-1]
    newest_cells = by_release[newest]
    tested = {cell.case or "" for cell in newest_cells if cell.outcome != "not tested"}
    conditions = support.traits.conditions
    plain = {c.case or "" for c in newest_cells if not (c.case or "").endswith(tuple(conditions))}
    variants = {"": plain & tested} | {
        condition: {name + suffix if name + suffix in tested else name for name in plain} & tested
        for suffix, condition in conditions.items()
    }
    condition = max(variants, key=lambda name: len(variants[name] & works[newest]))
    counted = variants[condition] if condition else tested
    working = counted & works[newest]
    steady = list(takewhile(lambda version: working <= works[version], reversed(versions)))
    earlier = versions[: -len(steady)]
    return Ability(
        version=newest,
        condition=condition,
        working=len(working),
        tested=len(counted),
        faults=tally(newest_cells),
        since=steady[-1],
        before=(earlier[-1], len(working & works[earlier[-1]])) if earlier else None,
        lost=next((v for v in reversed(versions) if works[v] & (tested - works[newest])), ""),
    )
