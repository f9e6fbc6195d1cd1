"""Lay cells out as tables of repros against releases, for both the terminal and the site."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from packaging.version import Version

from matrix.core.utils.text import joined
from matrix.core.versions import Versions, format_versions, version_key
from matrix.grid.cells import Cell, View

_WORST_FIRST = (
    "bug",
    "flaky",
    "affected",
    "other",
    "pass",
    "not compared",
    "not tested there",
    "untestable",
)
_VARIANT = "(variant)"
"""A pseudo package name that represents whatever `--with` or `--find-links` added."""


@dataclass(frozen=True, kw_only=True)
class Row:
    """The results of one repro or case across releases."""

    cells: dict[str, Cell]
    """The cells by release."""
    condition: str = ""
    """The other pins that this row applies to, if the verdict depends on them."""

    @property
    def newest(self) -> Cell:
        return self.cells[max(self.cells, key=release_order)]

    @property
    def telling(self) -> Cell:
        """The most relevant cell: the newest bug, or else the newest with the next worst state."""
        ordered = sorted(self.cells, key=release_order, reverse=True)
        return min((self.cells[version] for version in ordered), key=worst_first)


@dataclass(frozen=True, kw_only=True)
class Table:
    view: View
    package: str
    versions: list[str]
    rows: list[Row]


def release_order(version: str) -> Version:
    """Return a sort key for a version, under which an empty version comes first."""
    return version_key(version or "0")


def tables(cells: Iterable[Cell]) -> list[Table]:
    """Return one table for each view and searched package, the largest first."""
    groups: dict[tuple[View, str], dict[tuple[str, str], list[Cell]]] = {}
    for cell in cells:
        # A project is about all of its dependencies, and a repro about one package.
        pinned = cell.setup.pins if cell.subject.traits.project else ()
        for package in pinned or [cell.repro.package]:
            table = groups.setdefault((cell.setup.view, package), {})
            table.setdefault((cell.repro.name, cell.case or ""), []).append(cell)
    result = []
    for (view, package), members in groups.items():
        rows = [row for key in sorted(members) for row in _rows(members[key], package)]
        versions = sorted({version for row in rows for version in row.cells}, key=release_order)
        result.append(Table(view=view, package=package, versions=versions, rows=rows))
    sizes: dict[View, int] = {}
    for built in result:
        sizes[built.view] = sizes.get(built.view, 0) + len(built.rows)
    return sorted(
        result, key=lambda t: (t.view.mode, -sizes[t.view], t.view, -len(t.rows), t.package)
    )


def without_sparse_prereleases(table: Table) -> Table:
    """Drop the columns of superseded pre-releases that at most half of the rows ran on.

    A column is kept if some row would otherwise have no cell left.
    """
    finals = [release_order(v) for v in table.versions if not release_order(v).is_prerelease]
    sparse = {
        version
        for version in table.versions
        if release_order(version).is_prerelease
        and any(final > release_order(version) for final in finals)
        and 2 * sum(version in row.cells for row in table.rows) <= len(table.rows)
    }
    needed = {v for row in table.rows if sparse >= row.cells.keys() for v in row.cells}
    return replace(table, versions=[v for v in table.versions if v not in sparse - needed])


def bug_condition(rows: Sequence[Row], version: str) -> str:
    """Describe the other pins that a bug needs on this release, or return "" if all rows fail."""
    tested = [row for row in rows if version in row.cells]
    failing = [row.condition for row in tested if row.cells[version].is_broken]
    if len(failing) == len(tested):
        return ""
    return failing[0] if len(failing) == 1 else "some pins"


def _rows(cells: Sequence[Cell], package: str) -> list[Row]:
    """Return a repro's rows, split by the fewest other pins that explain differing verdicts."""
    pinned = sorted({name for cell in cells for name in cell.setup.pins} - {package})
    names = [
        name
        for name in (*pinned, "python", _VARIANT)
        if len({_condition(cell, [name]) for cell in cells}) > 1
    ]
    for count in range(len(names) + 1):
        for chosen in combinations(names, count):
            split: dict[str, dict[str, list[Cell]]] = {}
            for cell in cells:
                row = split.setdefault(_condition(cell, chosen), {})
                row.setdefault(cell.setup.versions.get(package, ""), []).append(cell)
            slots = [slot for row in split.values() for slot in row.values()]
            if count == len(names) or all(map(_agree, slots)):
                return [
                    Row(
                        cells={v: min(slot, key=worst_first) for v, slot in row.items()},
                        condition=key,
                    )
                    for key, row in sorted(
                        split.items(), key=lambda item: (_order(item[1], chosen), item[0])
                    )
                ]
    raise AssertionError("the last split always stands")


def _condition(cell: Cell, names: Sequence[str]) -> str:
    variant = cell.setup.variant if _VARIANT in names else ""
    return joined(format_versions(_values(cell, names)), variant)


def _values(cell: Cell, names: Sequence[str]) -> Versions:
    versions = cell.setup.versions | {"python": cell.setup.python}
    return {name: versions[name] for name in names if name in versions}


def _order(row: dict[str, list[Cell]], names: Sequence[str]) -> list[Version]:
    cell = next(iter(row.values()))[0]
    return [release_order(_values(cell, names).get(name, "")) for name in names]


def _agree(cells: Sequence[Cell]) -> bool:
    return len({cell.state for cell in cells}) == 1


def worst_first(cell: Cell) -> int:
    """Return a sort key under which the cell with the worst state comes first."""
    return _WORST_FIRST.index(cell.state)
