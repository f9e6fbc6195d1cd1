"""A store at a glance, and how it differs from an earlier state of itself."""

from dataclasses import dataclass

from matrix.grid.cells import Cell, Reader
from matrix.grid.changes import GridTransition, grid_transitions, unknown_to
from matrix.grid.operators import Support, supports
from matrix.grid.rows import tables
from matrix.grid.status import still_broken


@dataclass(frozen=True, kw_only=True)
class Overview:
    repros: set[str]
    broken: list[tuple[Cell, str]]
    """In the view that the site's front page answers for."""
    transitions: list[GridTransition]
    suites: list[Support]

    def since(
        self, before: "Overview"
    ) -> tuple[list[GridTransition], list[tuple[Cell, str]], list[str]]:
        """The new transitions, what is newly broken, and the repros that no longer are."""
        was, now = ({cell.repro.name for cell, _ in each.broken} for each in (before, self))
        broken = [entry for entry in self.broken if entry[0].repro.name not in was]
        return unknown_to(before.transitions, self.transitions), broken, sorted(was - now)


def overview(reader: Reader) -> Overview:
    suites = [reader.outcomes_of(each) for each in reader.subjects if each.traits.has_outcomes]
    results = [reader.results_of(each) for each in reader.subjects if not each.traits.has_outcomes]
    # A suite that did not load has no outcomes, and so is shown as a repro is.
    grid = tables(cell for each in (*results, *suites) for cell in each.cells if not cell.outcome)
    return Overview(
        repros={row.newest.repro.name for table in grid for row in table.rows},
        broken=still_broken([table for table in grid if table.view == grid[0].view]),
        transitions=[
            change for each in (*results, *suites) for change in grid_transitions(reader, each)
        ],
        suites=[support for each in suites for support in supports(each.cells)],
    )
