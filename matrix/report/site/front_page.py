"""The front page: the answers first, then the grid."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from matrix.grid.advice import best_stack, general_repros, usable_cells
from matrix.grid.cells import Cell, Reader, View
from matrix.grid.changes import GridTransition
from matrix.grid.releases import TestedRelease
from matrix.grid.rows import Table, tables
from matrix.grid.status import statuses, still_broken
from matrix.model.versions import version_key
from matrix.report import advice
from matrix.report.site.output import CELLS_PER_PAGE, Output, page_paths, paged


@dataclass(frozen=True, kw_only=True)
class News:
    """What broke, stopped passing or got fixed over one range into a package's newest series."""

    release: TestedRelease
    kind: str
    before: str
    repros: list[Cell]
    cases: int
    checked: bool


def write_front(
    out: Output,
    reader: Reader,
    cells: Sequence[Cell],
    releases: Mapping[str, Sequence[TestedRelease]],
    axes: Sequence[str],
    updated: float,
) -> None:
    plain = [cell for cell in cells if not cell.repro.suite]
    grid = tables(plain)
    views = Counter(cell.setup.view for cell in cells)
    view = grid[0].view if grid else max(sorted(views), key=views.__getitem__, default=None)

    here = [cell for cell in plain if view and cell.setup.view.platform == view.platform]
    here = usable_cells(reader, here)
    counted = general_repros(here, axes)
    stack = best_stack(here, counted, axes=axes, strict=False)
    if stack and view:
        notes = list(advice.uncounted(stack, here, counted))
        out.write("requirements.txt", advice.requirements(stack, view.platform, notes))

    parts = list(_parts(grid))
    paths = page_paths("index.html", len(parts))
    for path, part in zip(paths, parts, strict=True):
        out.page(
            path,
            "index.html",
            updated=updated,
            view=view,
            stack=stack,
            news=sorted(
                (each for pages in releases.values() for each in _news(pages, view)),
                key=lambda each: ("broke", "fixed", "changed").index(each.kind),
            ),
            broken=still_broken([table for table in grid if table.view == view]),
            tables=part,
            released={name: {page.version for page in pages} for name, pages in releases.items()},
            paths=paths,
            tags=sorted({tag for t in part for row in t.rows for tag in row.newest.repro.tags}),
            statuses=statuses,
            repros=len({cell.repro.name for cell in plain}),
            results=len(cells),
        )


def _parts(grid: Sequence[Table]) -> Iterator[list[Table]]:
    part: list[Table] = []
    filled = 0
    for table in grid:
        width = len(table.versions) + 5  # a row's name and summary weigh as much as five cells
        for rows in paged(table.rows, max(1, CELLS_PER_PAGE // width)):
            if part and filled + len(rows) * width > CELLS_PER_PAGE:
                yield part
                part, filled = [], 0
            part.append(replace(table, rows=list(rows)))
            filled += len(rows) * width
    yield part


def _news(pages: Sequence[TestedRelease], view: View | None) -> list[News]:
    """Breaks first, then the narrowest ranges."""
    newest = next((p for p in pages if not version_key(p.version).is_prerelease), pages[0])
    series = version_key(newest.version).release[:2]
    groups: dict[tuple[str, str, str], list[GridTransition]] = {}
    for page in pages:
        for change in page.changes if version_key(page.version).release[:2] == series else ():
            t = change.transition
            notable = t.kind != "changed" or t.old.judgement.verdict == "pass"
            if change.view == view and notable and not t.innocent and t.after == page.version:
                groups.setdefault((t.kind, t.before, t.after), []).append(change)
    return [
        News(
            release=next(page for page in pages if page.version == after),
            kind=kind,
            before=before,
            repros=[each.after for each in found if not each.after.outcome],
            cases=sum(bool(each.after.outcome) for each in found),
            checked=all(each.transition.blame.status != "unknown" for each in found),
        )
        for (kind, before, after), found in sorted(
            groups.items(), key=lambda g: (g[0][0], len(g[1][0].transition.between), g[0])
        )
    ]
