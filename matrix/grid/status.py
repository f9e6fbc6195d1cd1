"""How a repro stands on the newest release that it ran on."""

from collections.abc import Container, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from matrix.grid.cells import Cell, State
from matrix.grid.changes import GridTransition
from matrix.grid.rows import Row, Table, bug_condition, release_order
from matrix.search.answer import Transition
from matrix.search.history import Kind


def still_broken(grid: Sequence[Table]) -> list[tuple[Cell, str]]:
    """Each repro that shows its bug on the newest release it ran on, and the pins that it takes."""
    found = []
    for table in grid:
        plain = (row for row in table.rows if row.newest.case is None or row.newest.is_test)
        for _, group in groupby(plain, key=lambda row: row.newest.repro.name):
            rows = list(group)
            newest = max((version for row in rows for version in row.cells), key=release_order)
            there = (row.cells[newest] for row in rows if newest in row.cells)
            bugs = [cell for cell in there if cell.judgement.verdict == "bug"]
            found += [(cell, bug_condition(rows, newest)) for cell in bugs[-1:]]
    return found


def statuses(row: Row, kinds: Container[Kind]) -> list[str]:
    """What the site's filter goes by. `kinds` are those of the repro's transitions."""
    verdict = row.newest.judgement.verdict
    holds = {
        "broken": verdict == "bug",
        "fixed": verdict == "pass" and "fixed" in kinds,
        "regressed": "broke" in kinds
        and any(c.judgement.verdict == "bug" for c in row.cells.values()),
        "unclear": verdict in {"other", "untestable"},
    }
    return [status for status in holds if holds[status]]


class Status(NamedTuple):
    state: State | Literal["elsewhere"]
    version: str
    condition: str = ""
    """The other pins that a bug takes."""
    fix: Transition | None = None
    """For a pass: its fix, if that is confirmed and no later release has the bug."""


def status_of(table: Table, found: Sequence[GridTransition]) -> Status:
    rows = [row for row in table.rows if row.newest.case is None] or table.rows
    newest = max((version for row in rows for version in row.cells), key=release_order)
    there = [row.cells[newest] for row in rows if newest in row.cells]
    states = {cell.state for cell in there}
    if states & {"bug", "flaky"}:
        return Status("bug" if "bug" in states else "flaky", newest, bug_condition(rows, newest))
    if any(cell.judgement.elsewhere for cell in there):
        return Status("elsewhere", newest)
    if "pass" not in states:
        return Status(min(states), newest)
    own = [f for f in found if f.view == table.view and f.after.case is None]
    bugs = [v for row in rows for v, cell in row.cells.items() if cell.judgement.verdict == "bug"]
    for last in [f.transition for f in own if f.transition.package == table.package][-1:]:
        holds = all(release_order(v) < release_order(last.after) for v in bugs)
        if holds and last.kind == "fixed" and last.blame.status == "confirmed":
            return Status("pass", newest, fix=last)
    return Status("pass", newest)
