"""The front page: the answers first, then the grid."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from matrix.grid.advice import best_stack, general_repros, usable_cells
from matrix.grid.cells import Cell, Reader, View
from matrix.grid.rows import Table, tables, without_sparse_prereleases
from matrix.grid.status import statuses, still_broken
from matrix.grid.upgrades import Upgrades
from matrix.render import advice
from matrix.search.history import Kind
from matrix.site.output import CELLS_PER_PAGE, Output, page_paths, paged


def write_front(
    out: Output,
    reader: Reader,
    cells: Sequence[Cell],
    upgrades: Sequence[Upgrades],
    axes: Sequence[str],
    updated: float,
) -> None:
    plain = [cell for cell in cells if not cell.subject.traits.has_outcomes]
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
        out.page("stack.html", "stack.html", stack=stack)

    kinds: dict[tuple[str, View], set[Kind]] = defaultdict(set)
    for change in (change for each in upgrades for change in each.changes):
        kinds[change.after.label, change.view].add(change.transition.kind)
    parts = list(_parts(list(map(without_sparse_prereleases, grid))))
    paths = page_paths("index.html", len(parts))
    for path, part in zip(paths, parts, strict=True):
        out.page(
            path,
            "index.html",
            updated=updated,
            view=view,
            stack=stack,
            news=[found for each in upgrades if each.view == view for found in _news(each)],
            broken=still_broken([table for table in grid if table.view == view]),
            tables=part,
            released={(each.package, v) for each in upgrades for v in each.versions},
            paths=paths,
            tags=sorted({tag for t in part for row in t.rows for tag in row.newest.repro.tags}),
            statuses=lambda row: statuses(row, kinds[row.newest.label, row.newest.setup.view]),
            repros=len({cell.repro.name for cell in plain}),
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


def _news(upgrades: Upgrades) -> Iterator[tuple[Upgrades, str, str]]:
    """The newest release against the series before it, and a newer pre-release against that."""
    for version in dict.fromkeys([upgrades.versions[-1], upgrades.newest]):
        for old in upgrades.baselines(version)[-1:]:
            if upgrades.between(old, version):
                yield upgrades, old, version
