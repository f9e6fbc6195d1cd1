"""How a repro stands on the newest release that it ran on."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from matrix.grid.cells import Cell, State
from matrix.grid.changes import GridTransition
from matrix.grid.rows import Row, Table, bug_condition, release_order
from matrix.search.answer import Transition
from matrix.search.history import changes


def still_broken(grid: Sequence[Table]) -> list[tuple[Cell, str]]:
    """Each repro that shows its bug on the newest release it ran on, and the pins that it takes."""
    found = []
    for table in grid:
        plain = (row for row in table.rows if row.newest.case is None)
        for _, group in groupby(plain, key=lambda row: row.newest.repro.name):
            rows = list(group)
            newest = max((version for row in rows for version in row.cells), key=release_order)
            there = (row.cells[newest] for row in rows if newest in row.cells)
            bugs = [cell for cell in there if cell.judgement.verdict == "bug"]
            found += [(cell, bug_condition(rows, newest)) for cell in bugs[-1:]]
    return found


def statuses(row: Row) -> list[str]:
    """What the site's filter goes by."""
    judgements = [row.cells[v].judgement for v in sorted(row.cells, key=release_order)]
    verdicts = [each.verdict for each in judgements]
    kinds = {
        "broken": verdicts[-1] == "bug",
        "fixed": verdicts[-1] == "pass" and "bug" in verdicts,
        "regressed": any(each.kind == "broke" for each in changes(dict(enumerate(judgements)))),
        "unclear": verdicts[-1] in {"other", "untestable"},
    }
    return [kind for kind, holds in kinds.items() if holds]


class Standing(NamedTuple):
    state: State | Literal["elsewhere"]
    version: str
    condition: str = ""
    """The other pins that a bug takes."""
    fix: Transition | None = None
    """For a pass: its fix, if that is confirmed and no later release has the bug."""


def standing_of(table: Table, found: Sequence[GridTransition]) -> Standing:
    rows = [row for row in table.rows if row.newest.case is None] or table.rows
    newest = max((version for row in rows for version in row.cells), key=release_order)
    there = [row.cells[newest] for row in rows if newest in row.cells]
    states = {cell.state for cell in there}
    if states & {"bug", "flaky"}:
        return Standing("bug" if "bug" in states else "flaky", newest, bug_condition(rows, newest))
    if "pass" not in states:
        return Standing(min(states), newest)
    if any(cell.judgement.elsewhere for cell in there):
        return Standing("elsewhere", newest)
    own = [f for f in found if f.view == table.view and f.after.case is None]
    bugs = [v for row in rows for v, cell in row.cells.items() if cell.judgement.verdict == "bug"]
    for last in [f.transition for f in own if f.transition.package == table.package][-1:]:
        holds = all(release_order(v) < release_order(last.after) for v in bugs)
        if holds and last.kind == "fixed" and last.blame.status == "confirmed":
            return Standing("pass", newest, fix=last)
    return Standing("pass", newest)
