"""Summarise a store, and compare the summary with an earlier one."""

from dataclasses import dataclass

from matrix.grid.cells import Cell
from matrix.grid.changes import GridTransition, grid_transitions, unknown_to
from matrix.grid.operators import Support, supports
from matrix.grid.reader import Reader
from matrix.grid.rows import tables
from matrix.grid.status import still_broken


@dataclass(frozen=True, kw_only=True)
class Overview:
    """A summary of a store: its repros, what is broken, its transitions and its suites."""

    repros: set[str]
    broken: list[tuple[Cell, str]]
    """The broken repros and the pins that their bugs need, in the site's front-page view."""
    transitions: list[GridTransition]
    suites: list[Support]

    def since(
        self, before: "Overview"
    ) -> tuple[list[GridTransition], list[tuple[Cell, str]], list[str]]:
        """Return the new transitions, the newly broken repros, and those no longer broken."""
        was, now = ({cell.repro.name for cell, _ in state.broken} for state in (before, self))
        broken = [entry for entry in self.broken if entry[0].repro.name not in was]
        return unknown_to(before.transitions, self.transitions), broken, sorted(was - now)


def overview(reader: Reader) -> Overview:
    suites = [reader.outcomes_of(s) for s in reader.subjects if s.traits.has_outcomes]
    results = [reader.results_of(s) for s in reader.subjects if not s.traits.has_outcomes]
    # A suite that did not load has no outcomes, so it is shown like a plain repro.
    grid = tables(
        cell for result in (*results, *suites) for cell in result.cells if not cell.outcome
    )
    return Overview(
        repros={row.newest.repro.name for table in grid for row in table.rows},
        broken=still_broken([table for table in grid if table.view == grid[0].view]),
        transitions=[
            change for result in (*results, *suites) for change in grid_transitions(reader, result)
        ],
        suites=[support for suite in suites for support in supports(suite.cells)],
    )
