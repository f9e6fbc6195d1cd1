"""Write the front page, which gives the answers first and then the grid."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from matrix.core.findings import Comparison
from matrix.grid.advice import best_stack, general_repros, usable_cells
from matrix.grid.cells import Cell, View
from matrix.grid.reader import Reader
from matrix.grid.rows import Table, tables, without_sparse_prereleases
from matrix.grid.status import statuses, still_broken
from matrix.grid.upgrades import Upgrades
from matrix.render import advice
from matrix.search.history import Kind
from matrix.site.output import CELLS_PER_PAGE, Output, page_paths, paged, runtime_name


def write_front(
    out: Output,
    reader: Reader,
    cells: Sequence[Cell],
    upgrades: Sequence[Upgrades],
    comparisons: Sequence[Comparison],
    axes: Sequence[str],
    updated: float,
) -> None:
    """Write the front page, and the recommended stack's page and requirements file."""
    plain = [cell for cell in cells if not cell.subject.traits.has_outcomes]
    grid = tables(plain)
    views = Counter(cell.setup.view for cell in cells)
    view = grid[0].view if grid else max(sorted(views), key=views.__getitem__, default=None)

    on_platform = [cell for cell in plain if view and cell.setup.view.platform == view.platform]
    on_platform = usable_cells(reader, on_platform)
    counted = general_repros(on_platform, axes)
    stack = best_stack(on_platform, counted, axes=axes, strict=False)
    if stack and view:
        notes = list(advice.uncounted(stack, on_platform, counted))
        out.write(
            "requirements.txt", advice.requirements(stack, view.platform, notes, pins_first=True)
        )
        out.page("stack.html", "stack.html", stack=stack, install=advice.install_command(stack))

    kinds: dict[tuple[str, View], set[Kind]] = defaultdict(set)
    for change in (change for upgrade in upgrades for change in upgrade.changes):
        kinds[change.after.label, change.view].add(change.transition.kind)
    tested = [upgrade.package for upgrade in upgrades]
    about = [name for name in axes if name in tested] or list(dict.fromkeys(tested))[:3]
    parts = list(_parts(list(map(without_sparse_prereleases, grid))))
    paths = page_paths("index.html", len(parts))
    for path, part in zip(paths, parts, strict=True):
        out.page(
            path,
            "index.html",
            updated=updated,
            packages=[runtime_name(name) for name in about],
            comparisons=list({(c.package, c.only): c for c in reversed(comparisons)}.values()),
            view=view,
            stack=stack,
            install=stack and advice.install_command(stack),
            news=[item for upgrade in upgrades if upgrade.view == view for item in _news(upgrade)],
            broken=still_broken([table for table in grid if table.view == view]),
            tables=part,
            released={(upgrade.package, v) for upgrade in upgrades for v in upgrade.versions},
            paths=paths,
            tags=sorted({tag for t in part for row in t.rows for tag in row.newest.repro.tags}),
            statuses=lambda row: statuses(row, kinds[row.newest.label, row.newest.setup.view]),
            bugs=len({cell.repro.name for cell in plain if not cell.subject.traits.model}),
            models=len({cell.subject.traits.model for cell in plain} - {""}),
        )


def _parts(grid: Sequence[Table]) -> Iterator[list[Table]]:
    """Split the tables into pages of about `CELLS_PER_PAGE` cells."""
    part: list[Table] = []
    filled = 0
    for table in grid:
        width = len(table.versions) + 5  # A row's name and summary are as large as five cells.
        for rows in paged(table.rows, max(1, CELLS_PER_PAGE // width)):
            if part and filled + len(rows) * width > CELLS_PER_PAGE:
                yield part
                part, filled = [], 0
            part.append(replace(table, rows=list(rows)))
            filled += len(rows) * width
    yield part


def _news(upgrades: Upgrades) -> Iterator[tuple[Upgrades, str, str]]:
    """Yield the comparisons to feature, if anything changed in them.

    The newest final release, and any newer pre-release, are each compared with their oldest
    baseline.
    """
    for version in dict.fromkeys([upgrades.versions[-1], upgrades.newest]):
        baselines = upgrades.baselines(version)
        if baselines and upgrades.between(baselines[-1], version):
            yield upgrades, baselines[-1], version
