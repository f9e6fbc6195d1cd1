"""Work out a repro's status on the newest release that it ran on."""

from collections.abc import Container, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from matrix.grid.cells import Cell, State
from matrix.grid.changes import GridTransition
from matrix.grid.rows import Row, Table, bug_condition, release_order
from matrix.search.answer import Transition
from matrix.search.history import Kind


def still_broken(grid: Sequence[Table]) -> list[tuple[Cell, str]]:
    """Return each repro's bug on the newest release it ran on, with the pins that the bug needs."""
    broken = []
    for table in grid:
        plain = (row for row in table.rows if row.newest.case is None or row.newest.is_test)
        for _, group in groupby(plain, key=lambda row: row.newest.repro.name):
            rows = list(group)
            newest = max((version for row in rows for version in row.cells), key=release_order)
            newest_cells = (row.cells[newest] for row in rows if newest in row.cells)
            bugs = [cell for cell in newest_cells if cell.judgement.verdict == "bug"]
            if bugs:
                broken.append((bugs[-1], bug_condition(rows, newest)))
    return broken


def statuses(row: Row, kinds: Container[Kind]) -> list[str]:
    """Return the row's keywords for the site's filter. `kinds` are its transitions' kinds."""
    verdict = row.newest.judgement.verdict
    applies = {
        "broken": verdict == "bug",
        "fixed": verdict == "pass" and "fixed" in kinds,
        "regressed": "broke" in kinds
        and any(c.judgement.verdict == "bug" for c in row.cells.values()),
        "unclear": verdict in {"other", "untestable"},
    }
    return [status for status in applies if applies[status]]


class Status(NamedTuple):
    """A repro's state on the newest release that it ran on."""

    state: State | Literal["elsewhere"]
    version: str
    condition: str = ""
    """The other pins that the bug needs."""
    fix: Transition | None = None
    """For a pass, the transition that fixed it, if confirmed and no later release has the bug."""


def status_of(table: Table, changes: Sequence[GridTransition]) -> Status:
    """Return the status of the repro in `table`, given the repro's transitions."""
    rows = [row for row in table.rows if row.newest.case is None] or table.rows
    newest = max((version for row in rows for version in row.cells), key=release_order)
    newest_cells = [row.cells[newest] for row in rows if newest in row.cells]
    states = {cell.state for cell in newest_cells}
    if states & {"bug", "flaky"}:
        return Status("bug" if "bug" in states else "flaky", newest, bug_condition(rows, newest))
    if any(cell.judgement.elsewhere for cell in newest_cells):
        return Status("elsewhere", newest)
    if "pass" not in states:
        return Status(min(states), newest)
    in_view = [
        change for change in changes if change.view == table.view and change.after.case is None
    ]
    bugs = [v for row in rows for v, cell in row.cells.items() if cell.judgement.verdict == "bug"]
    transitions = [
        change.transition for change in in_view if change.transition.package == table.package
    ]
    if transitions:
        last = transitions[-1]
        stays_fixed = all(release_order(v) < release_order(last.after) for v in bugs)
        if stays_fixed and last.kind == "fixed" and last.blame.status == "confirmed":
            return Status("pass", newest, fix=last)
    return Status("pass", newest)
