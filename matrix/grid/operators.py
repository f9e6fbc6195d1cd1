"""A suite's cases, counted by operator and release."""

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

_MAIN_RIGHT = ("works", "wrong optional output")


@dataclass(frozen=True, kw_only=True)
class Support:
    """One suite along its package's releases, with the other pins equal."""

    suite: Repro
    traits: Traits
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
    """For the cells of one suite. Dated ones and the fullest come first."""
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

    found = []
    for (view, condition), members in sorted(
        groups.items(), key=lambda g: (g[0][0].mode, -len(g[1]), g[0])
    ):
        operators: dict[str, dict[str, list[Cell]]] = {}
        for cell in sorted(members, key=lambda cell: (cell.operator.lower(), cell.case or "")):
            version = cell.setup.versions.get(cell.repro.package, "")
            operators.setdefault(cell.operator, {}).setdefault(version, []).append(cell)
        versions = sorted({v for row in operators.values() for v in row}, key=release_order)
        found.append(
            Support(
                suite=members[0].repro,
                traits=members[0].subject.traits,
                view=view,
                condition=condition,
                versions=versions,
                operators=operators,
            )
        )
    return found


@dataclass(frozen=True, kw_only=True)
class Ability:
    """What the newest tested release can do of one operator."""

    version: str
    condition: str
    """What it takes, if more cases work on a condition than without."""
    working: int
    tested: int
    """With a condition, these count each case in its form for it, if it has one."""
    otherwise: int
    """The cases that work without the condition."""
    faults: Counter[Outcome]
    """Over all forms."""
    since: str
    """From this release on, all that works now has worked on each tested one."""
    before: tuple[str, int] | None
    """The tested release before that, and how many of those cases worked on it."""
    lost: str
    """The newest release on which a case worked that no longer does."""


def ability(support: Support, operator: str) -> Ability:
    by_release = support.operators[operator]
    versions = [version for version in support.versions if version in by_release]
    works = {v: {c.case for c in by_release[v] if c.outcome in _MAIN_RIGHT} for v in versions}
    now = by_release[newest := versions[-1]]
    tested = {cell.case or "" for cell in now if cell.outcome != "not tested"}
    conditions = support.traits.conditions
    plain = {c.case or "" for c in now if not (c.case or "").endswith(tuple(conditions))}
    forms = {"": plain & tested} | {
        condition: {name + end if name + end in tested else name for name in plain} & tested
        for end, condition in conditions.items()
    }
    condition = max(forms, key=lambda each: len(forms[each] & works[newest]))
    counted = forms[condition] if condition else tested
    working = counted & works[newest]
    steady = list(takewhile(lambda version: working <= works[version], reversed(versions)))
    return Ability(
        version=newest,
        condition=condition,
        working=len(working),
        tested=len(counted),
        otherwise=len(forms[""] & works[newest]),
        faults=tally(now),
        since=steady[-1],
        before=next(((v, len(working & works[v])) for v in versions[: -len(steady)][-1:]), None),
        lost=next((v for v in reversed(versions) if works[v] & (tested - works[newest])), ""),
    )
