"""Write a page and a badge for each repro."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from matrix.core.measure import Series
from matrix.core.utils.text import joined
from matrix.core.versions import version_key
from matrix.grid.cells import Cell, View
from matrix.grid.changes import GridTransition
from matrix.grid.reader import Reader
from matrix.grid.rows import Table, release_order, tables
from matrix.grid.status import status_of
from matrix.render.logs import excerpt
from matrix.site.downloads import Downloads
from matrix.site.output import Output, repro_path, slug

_MAX_SOURCE = 100_000


@dataclass(frozen=True, kw_only=True)
class HeatMap:
    """A repro's results over the releases of two packages."""

    table: Table
    other: str
    rows: dict[str, dict[str, list[Cell]]]
    """The cells, by the `other` package's release and then by the searched package's release."""


class Badge(NamedTuple):
    """A repro's status in a few words, and the state that sets the badge's style."""

    text: str
    state: str


def write_repro(
    out: Output,
    reader: Reader,
    cells: Sequence[Cell],
    changes: Sequence[GridTransition],
    downloads: Downloads,
    charts: Sequence[tuple[Series, View]],
    badge: Badge,
) -> None:
    repro = cells[0].repro
    strips = [_with_gaps(reader, table) for table in tables(cells)]
    name = slug(repro.name)
    out.page(
        repro_path(repro),
        "repro.html",
        repro=repro,
        traits=cells[0].subject.traits,
        standing=badge,
        strips=strips,
        heat_maps=[heat_map for table in strips for heat_map in _heat_maps(table, cells)],
        changes=changes,
        charts=charts,
        downloads=downloads,
        source=excerpt(repro.text, _MAX_SOURCE),
        upstream=repro.upstream.startswith(("https://", "http://")),
    )
    out.page(f"badges/{name}.svg", "badge.svg", label=repro.name[:40], standing=badge)


def badge_of(cells: Sequence[Cell], changes: Sequence[GridTransition]) -> Badge:
    """Return a repro's status. It says "fixed in" a release only when that release is certain."""
    repro, every = cells[0].repro, tables(cells)
    table = next((t for t in every if not repro.reported_elsewhere(t.view.platform)), every[0])
    state, version, condition, fix, was_seen = status_of(table, changes)
    where = joined(f"{table.package} {version}".strip(), condition, by=" with ")
    if state == "not tested there":
        return Badge(f"reported on {repro.reported_system}, not tested there", "untestable")
    if fix:
        return Badge(f"fixed {'in' if fix.adjacent else 'by'} {fix.package} {fix.after}", state)
    if repro.reported and not was_seen:
        return Badge(f"not reproduced, up to {where}", "untestable")
    if state == "affected":
        return Badge(f"still affects {where}", "bug")
    verb = {"bug": "fails", "flaky": "flaky", "pass": "passes"}.get(state)
    return Badge(
        f"{verb or 'cannot tell'} on {where}", state if verb or state == "other" else "untestable"
    )


def _with_gaps(reader: Reader, table: Table) -> Table:
    """Add columns for the untested final releases that are newer than the oldest tested one."""
    python = table.rows[0].newest.setup.python
    listed = reader.releases(table.package, python, table.view.platform).versions
    oldest = release_order(table.versions[0])
    later = [v for v in listed if not version_key(v).is_prerelease and version_key(v) > oldest]
    return replace(table, versions=sorted({*table.versions, *later}, key=release_order))


def _heat_maps(table: Table, cells: Sequence[Cell]) -> Iterator[HeatMap]:
    """Yield a heat map for each other pinned package whose version affects the result."""
    in_view = [cell for cell in cells if cell.case is None and cell.setup.view == table.view]
    for other in sorted({name for cell in in_view for name in cell.setup.pins} - {table.package}):
        rows: dict[str, dict[str, list[Cell]]] = {}
        for cell in in_view:
            versions = cell.setup.versions
            if other in versions:
                slot = rows.setdefault(versions[other], {}).setdefault(
                    versions.get(table.package, ""), []
                )
                if all(cell.state != kept.state for kept in slot):
                    slot.append(cell)
        columns = ([row[v] for row in rows.values() if v in row] for v in table.versions)
        if any(
            len({frozenset(c.state for c in slot) for slot in column}) > 1 for column in columns
        ):
            ordered = sorted(rows, key=release_order, reverse=True)
            yield HeatMap(table=table, other=other, rows={v: rows[v] for v in ordered})
