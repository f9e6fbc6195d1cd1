"""Work out a repro's status on the newest release that it ran on."""

from collections.abc import Container, Sequence
from itertools import groupby
from typing import NamedTuple

from matrix.grid.cells import Cell, State
from matrix.grid.changes import GridTransition
from matrix.grid.rows import Row, Table, bug_condition, release_order
from matrix.search.answer import Transition
from matrix.search.history import Kind

_BROKEN: tuple[State, ...] = ("bug", "flaky", "affected")


def still_broken(grid: Sequence[Table]) -> list[tuple[Cell, str]]:
    """Return each repro's bug on the newest release it ran on, with the pins that the bug needs."""
    broken = []
    for table in grid:
        plain = (row for row in table.rows if row.newest.case is None or row.newest.is_test)
        for _, group in groupby(plain, key=lambda row: row.newest.repro.name):
            rows = list(group)
            newest = max((version for row in rows for version in row.cells), key=release_order)
            newest_cells = (row.cells[newest] for row in rows if newest in row.cells)
            bugs = [cell for cell in newest_cells if cell.is_broken]
            if bugs:
                broken.append((bugs[-1], bug_condition(rows, newest)))
    return broken


def statuses(row: Row, kinds: Container[Kind]) -> list[str]:
    """Return the row's keywords for the site's filter. `kinds` are its transitions' kinds."""
    newest = row.newest
    applies = {
        "broken": newest.is_broken,
        "fixed": newest.state == "pass" and ("fixed" in kinds or "better" in kinds),
        "regressed": ("broke" in kinds or "worse" in kinds)
        and any(cell.is_broken for cell in row.cells.values()),
        "unclear": not newest.is_broken and newest.state != "pass",
    }
    return [status for status in applies if applies[status]]


class Status(NamedTuple):
    """A repro's state on the newest release that it ran on."""

    state: State
    version: str
    condition: str = ""
    """The other pins that the bug needs."""
    fix: Transition | None = None
    """For a pass, the transition that fixed it, if confirmed and no later release has the bug."""
    was_seen: bool = True
    """Whether any release has shown the bug."""


def status_of(table: Table, changes: Sequence[GridTransition]) -> Status:
    """Return the status of the repro in `table`, given the repro's transitions."""
    rows = [row for row in table.rows if row.newest.case is None] or table.rows
    newest = max((version for row in rows for version in row.cells), key=release_order)
    newest_cells = [row.cells[newest] for row in rows if newest in row.cells]
    states = {cell.state for cell in newest_cells}
    for broken in (state for state in _BROKEN if state in states):
        return Status(broken, newest, bug_condition(rows, newest))
    if "not tested there" in states:
        return Status("not tested there", newest)
    if "pass" not in states:
        return Status(min(states), newest)
    in_view = [
        change for change in changes if change.view == table.view and change.after.case is None
    ]
    bugs = [v for row in rows for v, cell in row.cells.items() if cell.is_broken]
    transitions = [
        change.transition for change in in_view if change.transition.package == table.package
    ]
    if transitions:
        last = transitions[-1]
        stays_fixed = all(release_order(v) < release_order(last.after) for v in bugs)
        if stays_fixed and last.kind in {"fixed", "better"} and last.blame.status == "confirmed":
            return Status("pass", newest, fix=last)
    return Status("pass", newest, was_seen=bool(bugs))
