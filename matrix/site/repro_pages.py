"""A page and a badge for each repro."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from matrix.core.measure import Series
from matrix.core.utils.text import joined
from matrix.core.versions import version_key
from matrix.grid.cells import Cell, Reader, View
from matrix.grid.changes import GridTransition
from matrix.grid.rows import Table, release_order, tables
from matrix.grid.status import status_of
from matrix.render.logs import excerpt
from matrix.site.downloads import Downloads
from matrix.site.output import Output, repro_path, slug

_MAX_SOURCE = 100_000


@dataclass(frozen=True, kw_only=True)
class HeatMap:
    table: Table
    other: str
    rows: dict[str, dict[str, list[Cell]]]
    """The other package's release -> the searched package's -> the cells there."""


class Badge(NamedTuple):
    """A repro in a few words, and the state whose look they take."""

    text: str
    state: str


def write_repro(
    out: Output,
    reader: Reader,
    cells: Sequence[Cell],
    found: Sequence[GridTransition],
    downloads: Downloads,
    charts: Sequence[tuple[Series, View]],
) -> None:
    repro = cells[0].repro
    strips = [_with_gaps(reader, table) for table in tables(cells)]
    reported = (table for table in strips if not repro.reported_elsewhere(table.view.platform))
    standing = _badge(next(reported, strips[0]), found)
    name = slug(repro.name)
    out.page(
        repro_path(repro),
        "repro.html",
        repro=repro,
        traits=cells[0].subject.traits,
        standing=standing,
        strips=strips,
        heat_maps=[each for table in strips for each in _heat_maps(table, cells)],
        changes=found,
        charts=charts,
        downloads=downloads,
        source=excerpt(repro.text, _MAX_SOURCE),
        upstream=repro.upstream.startswith(("https://", "http://")),
    )
    out.page(f"badges/{name}.svg", "badge.svg", label=repro.name[:40], standing=standing)


def _badge(table: Table, found: Sequence[GridTransition]) -> Badge:
    """It names one release as the fix only when that is certain."""
    state, version, condition, fix = status_of(table, found)
    where = joined(f"{table.package} {version}".strip(), condition, by=" with ")
    if state == "elsewhere":
        return Badge(
            f"reported on {table.rows[0].newest.repro.reported_system}, not tested there",
            "untestable",
        )
    steps = (each.transition for each in found if each.transition.ratio and each.view == table.view)
    for last in list(steps)[-1:] if state == "pass" else ():
        look = "bug" if last.kind == "worse" else "pass"
        if last.blame.status == "confirmed":
            return Badge(
                f"{last.kind} {'in' if last.adjacent else 'by'} {last.package} {last.after}", look
            )
    if fix:
        return Badge(f"fixed {'in' if fix.adjacent else 'by'} {fix.package} {fix.after}", state)
    verb = {"bug": "fails", "flaky": "flaky", "pass": "passes"}.get(state, "cannot tell")
    return Badge(f"{verb} on {where}", state)


def _with_gaps(reader: Reader, table: Table) -> Table:
    """Add the final releases since the oldest tested one that were not run."""
    python = table.rows[0].newest.setup.python
    listed = reader.releases(table.package, python, table.view.platform).versions
    oldest = release_order(table.versions[0])
    later = [v for v in listed if not version_key(v).is_prerelease and version_key(v) > oldest]
    return replace(table, versions=sorted({*table.versions, *later}, key=release_order))


def _heat_maps(table: Table, cells: Sequence[Cell]) -> Iterator[HeatMap]:
    own = [cell for cell in cells if cell.case is None and cell.setup.view == table.view]
    for other in sorted({name for cell in own for name in cell.setup.pins} - {table.package}):
        rows: dict[str, dict[str, list[Cell]]] = {}
        for cell in own:
            versions = cell.setup.versions
            if other in versions:
                place = rows.setdefault(versions[other], {}).setdefault(
                    versions.get(table.package, ""), []
                )
                if all(cell.state != there.state for there in place):
                    place.append(cell)
        columns = ([row[v] for row in rows.values() if v in row] for v in table.versions)
        if any(
            len({frozenset(c.state for c in place) for place in column}) > 1 for column in columns
        ):
            ordered = sorted(rows, key=release_order, reverse=True)
            yield HeatMap(table=table, other=other, rows={v: rows[v] for v in ordered})
