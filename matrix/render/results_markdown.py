"""Format stored results as Markdown, for the summary of a CI job."""

from collections.abc import Iterable, Iterator, Sequence

from matrix.grid.cells import Cell, Results
from matrix.grid.changes import GridTransition
from matrix.grid.operators import supports
from matrix.grid.rows import Table
from matrix.judge.outcome import OUTCOMES
from matrix.render.markdown import fence, span, table
from matrix.render.terminal import NO_RESULTS, row_label, shown_tables, tally_line, transition_lines

_MOST_ROWS = 500
"""The most rows to show in a table, since GitHub refuses a summary of over 1 MiB."""


def results_markdown(
    results: Iterable[tuple[Results, Sequence[GridTransition]]], *, every_row: bool
) -> str:
    plain: list[Cell] = []
    changes: list[GridTransition] = []
    suites: list[str] = []
    for result, transitions in results:
        plain += [cell for cell in result.cells if not cell.outcome]
        suites += _suite(result.cells)
        changes += transitions
    blocks = [f"**{tally_line(plain)}**"] if plain else []
    for grid, hidden in shown_tables(plain, every_row=every_row):
        blocks += [str(grid.view), *_grid(grid), hidden]
    changed = "\n".join(line.plain for line in transition_lines(changes[:_MOST_ROWS]))
    blocks += [*suites, changed and fence(changed, "text")]
    return "\n\n".join(filter(None, blocks)) or NO_RESULTS


def _grid(grid: Table) -> Iterator[str]:
    rows = [
        [
            span(row_label(row)),
            *(_mark(row.cells.get(version)) for version in grid.versions),
            span(row.telling.judgement.summary),
        ]
        for row in grid.rows[:_MOST_ROWS]
    ]
    if rows:
        yield table([grid.package, *grid.versions, ""], rows)
    if more := grid.rows[_MOST_ROWS:]:
        yield f"and {len(more):,} more rows"


def _mark(cell: Cell | None) -> str:
    if not cell:
        return ""
    return f"**{cell.state}**" if cell.state == "bug" else cell.state


def _suite(cells: Sequence[Cell]) -> Iterator[str]:
    for support in supports(cells):
        condition = f" with {support.condition}" if support.condition else ""
        totals = list(map(support.total, support.versions))
        yield f"{span(support.suite.name + condition)}, {support.view}"
        rows = ([name, *(f"{total[name]:,}" for total in totals)] for name in OUTCOMES)
        yield table([support.suite.package, *support.versions], rows)
