"""Lay cells out as tables of repros against releases, for the terminal and the site alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from packaging.version import Version

from matrix.core.utils.text import joined
from matrix.core.versions import Versions, format_versions, version_key
from matrix.grid.cells import Cell, View

_WORST_FIRST = ("bug", "flaky", "other", "pass", "untestable")
_VARIANT = "(variant)"
"""Beside the pins' names, it stands for what `--with` or `--find-links` added."""


@dataclass(frozen=True, kw_only=True)
class Row:
    cells: dict[str, Cell]
    """By release."""
    condition: str = ""
    """The other pins that this row is for, where the verdict depends on them."""

    @property
    def newest(self) -> Cell:
        return self.cells[max(self.cells, key=release_order)]

    @property
    def telling(self) -> Cell:
        """The cell whose summary says most: the newest bug, else the newest of the next worst."""
        ordered = sorted(self.cells, key=release_order, reverse=True)
        return min((self.cells[version] for version in ordered), key=badness)


@dataclass(frozen=True, kw_only=True)
class Table:
    view: View
    package: str
    versions: list[str]
    rows: list[Row]


def release_order(version: str) -> Version:
    return version_key(version or "0")


def tables(cells: Iterable[Cell]) -> list[Table]:
    """One for each view and searched package, the largest first."""
    groups: dict[tuple[View, str], dict[tuple[str, str], list[Cell]]] = {}
    for cell in cells:
        table = groups.setdefault((cell.setup.view, cell.repro.package), {})
        table.setdefault((cell.repro.name, cell.case or ""), []).append(cell)
    found = []
    for (view, package), members in groups.items():
        rows = [row for key in sorted(members) for row in _rows(members[key], package)]
        versions = sorted({version for row in rows for version in row.cells}, key=release_order)
        found.append(Table(view=view, package=package, versions=versions, rows=rows))
    sizes: dict[View, int] = {}
    for each in found:
        sizes[each.view] = sizes.get(each.view, 0) + len(each.rows)
    return sorted(
        found, key=lambda t: (t.view.mode, -sizes[t.view], t.view, -len(t.rows), t.package)
    )


def without_sparse_prereleases(table: Table) -> Table:
    """Those that a final release has superseded, and that few repros ran on."""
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
    """The other pins that a repro's bug takes on this release. Empty if all its rows have it."""
    there = [row for row in rows if version in row.cells]
    failing = [row.condition for row in there if row.cells[version].judgement.verdict == "bug"]
    if len(failing) == len(there):
        return ""
    return failing[0] if len(failing) == 1 else "some pins"


def _rows(cells: Sequence[Cell], package: str) -> list[Row]:
    """One row, split by the fewest other pins that explain why one release has two verdicts."""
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
            places = [place for row in split.values() for place in row.values()]
            if count == len(names) or all(map(_agree, places)):
                return [
                    Row(
                        cells={v: min(place, key=badness) for v, place in row.items()},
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


def _agree(place: Sequence[Cell]) -> bool:
    return len({cell.state for cell in place}) == 1


def badness(cell: Cell) -> int:
    return _WORST_FIRST.index(cell.state)
