"""A page and a badge for each repro."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from matrix.lock import version_key
from matrix.report.cells import Cell, Reader
from matrix.report.changes import Finding
from matrix.report.logs import excerpt
from matrix.report.rows import Table, bug_condition, release_order, tables
from matrix.report.site.output import Output, slug
from matrix.verdict import NOT_REPRODUCED_HERE

_MAX_SOURCE = 100_000
_MAX_CELLS = 1_500


@dataclass(frozen=True, kw_only=True)
class HeatMap:
    table: Table
    other: str
    rows: dict[str, dict[str, list[Cell]]]
    """The other package's release -> the searched package's -> the cells there."""


@dataclass(frozen=True)
class Standing:
    """A repro in a few words, and the state whose look they take."""

    text: str
    state: str


def write_repro(
    out: Output, reader: Reader, cells: Sequence[Cell], found: Sequence[Finding]
) -> None:
    repro = cells[0].repro
    strips = [_with_gaps(reader, table) for table in tables(cells)]
    reported = (table for table in strips if not repro.reported_elsewhere(table.view.platform))
    standing = standing_of(next(reported, strips[0]), found)
    name = slug(repro.name)
    out.page(
        f"repros/{name}.html",
        "repro.html",
        repro=repro,
        standing=standing,
        strips=strips,
        heat_maps=[each for table in strips for each in _heat_maps(table, cells)],
        findings=found[:200],
        cells=sorted(cells, key=_order)[-_MAX_CELLS:],
        source=excerpt(repro.text, _MAX_SOURCE),
        upstream=repro.upstream.startswith(("https://", "http://")),
    )
    out.write(f"source/{name}.py", repro.text)
    out.page(f"badges/{name}.svg", "badge.svg", label=repro.name[:40], standing=standing)


def standing_of(table: Table, found: Sequence[Finding]) -> Standing:
    """From the newest tested release. It names one release as the fix only when that is certain."""
    rows = [row for row in table.rows if row.newest.case is None] or table.rows
    newest = max((version for row in rows for version in row.cells), key=release_order)
    there = [row.cells[newest] for row in rows if newest in row.cells]
    states = {cell.state for cell in there}
    where = f"{table.package} {newest}".strip()
    if states & {"bug", "flaky"}:
        state = "bug" if "bug" in states else "flaky"
        where = " with ".join(filter(None, [where, bug_condition(rows, newest)]))
        return Standing(f"{'fails' if state == 'bug' else 'flaky'} on {where}", state)
    if "pass" not in states:
        return Standing(f"cannot tell on {where}", min(states))
    if any(cell.judgement.summary == NOT_REPRODUCED_HERE for cell in there):
        return Standing(NOT_REPRODUCED_HERE, "untestable")
    own = [f for f in found if f.view == table.view and f.after.case is None]
    last = [f.transition for f in own if f.transition.package == table.package][-1:]
    bugs = [v for row in rows for v, cell in row.cells.items() if cell.judgement.verdict == "bug"]
    holds = last and all(release_order(v) < release_order(last[0].after) for v in bugs)
    if holds and last[0].kind == "fixed" and last[0].blame.status == "confirmed":
        verb = "fixed in" if last[0].adjacent else "fixed by"
        return Standing(f"{verb} {table.package} {last[0].after}", "pass")
    return Standing(f"passes on {where}", "pass")


def _with_gaps(reader: Reader, table: Table) -> Table:
    """Add the final releases since the oldest tested one that were not run."""
    python = table.rows[0].newest.setting.python
    listed = reader.releases(table.package, python, table.view.platform).versions
    oldest = release_order(table.versions[0])
    later = [v for v in listed if not version_key(v).is_prerelease and version_key(v) > oldest]
    return replace(table, versions=sorted({*table.versions, *later}, key=release_order))


def _heat_maps(table: Table, cells: Sequence[Cell]) -> Iterator[HeatMap]:
    own = [cell for cell in cells if cell.case is None and cell.setting.view == table.view]
    for other in sorted({name for cell in own for name in cell.setting.pins} - {table.package}):
        rows: dict[str, dict[str, list[Cell]]] = {}
        for cell in own:
            versions = cell.setting.versions
            if other in versions:
                place = rows.setdefault(versions[other], {}).setdefault(
                    versions.get(table.package, ""), []
                )
                place += [cell] * all(cell.state != there.state for there in place)
        columns = ([row[v] for row in rows.values() if v in row] for v in table.versions)
        if any(
            len({frozenset(c.state for c in place) for place in column}) > 1 for column in columns
        ):
            ordered = sorted(rows, key=release_order, reverse=True)
            yield HeatMap(table=table, other=other, rows={v: rows[v] for v in ordered})


def _order(cell: Cell) -> tuple[object, ...]:
    setting = cell.setting
    pins = [(name, version_key(version)) for name, version in sorted(setting.pins.items())]
    return (
        setting.view,
        cell.case or "",
        release_order(setting.versions.get(cell.repro.package, "")),
        pins,
    )
