"""Write the operator tables: a page for each suite and setting, and a page for each operator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from matrix.grid.cells import Cell
from matrix.grid.operators import Support, ability, changed, supports, tally
from matrix.render.operator_wording import briefly, sentence
from matrix.site.downloads import Downloads
from matrix.site.output import Output, operator_path, slug


@dataclass(frozen=True)
class SupportPage:
    """The page of one suite in one setting, which is a view and a set of other pins."""

    support: Support
    number: int

    @property
    def path(self) -> str:
        setting = f"--v{self.number}" if self.number else ""
        return f"operators/{slug(self.support.suite.name)}{setting}.html"


class CaseRow(NamedTuple):
    case: str
    summary: str
    spans: list[tuple[int, Cell | None]]
    """The row's cells as (width, cell). Consecutive releases with the same result are merged."""


class CaseTable(NamedTuple):
    pages: list[SupportPage]
    """The pages of the settings that this table applies to."""
    sentence: str
    rows: list[CaseRow]


def write_suite(
    out: Output, cells: Sequence[Cell], downloads: Downloads, link: Callable[[Cell], str]
) -> list[SupportPage]:
    """Write a suite's pages and its operators' pages, and return the suite's pages."""
    suite = downloads.repro
    pages = [SupportPage(support, number) for number, support in enumerate(supports(cells))]
    tables: dict[str, dict[object, CaseTable]] = {}
    for page in pages:
        support, rows = page.support, []
        for operator, by_release in support.operators.items():
            current = ability(support, operator)
            cases = _case_rows(support, operator, link)
            shown = [[(count, cell and link(cell)) for count, cell in row.spans] for row in cases]
            table = CaseTable([], sentence(operator, suite.package, current), cases)
            shared = tables.setdefault(operator, {}).setdefault(
                str((support.versions, shown)), table
            )
            shared.pages.append(page)
            counts = [tally(by_release.get(version, ())) for version in support.versions]
            rows.append((operator, briefly(current), counts, changed(by_release)))
        out.page(page.path, "suite.html", page=page, others=pages, rows=rows, downloads=downloads)
    for operator, distinct in tables.items():
        out.page(
            operator_path(suite, operator),
            "operator.html",
            suite=suite,
            conditions=downloads.subject.traits.conditions,
            operator=operator,
            tables=list(distinct.values()),
        )
    return pages


def _case_rows(support: Support, operator: str, link: Callable[[Cell], str]) -> list[CaseRow]:
    cases: dict[str, dict[str, Cell]] = {}
    for version, cells in support.operators[operator].items():
        for cell in cells:
            cases.setdefault(cell.case or "", {})[version] = cell
    rows = []
    for case, by_release in sorted(cases.items()):
        along = [by_release.get(version) for version in support.versions]
        runs = [list(run) for _, run in groupby(along, key=lambda cell: cell and link(cell))]
        newest = next(filter(None, reversed(along)))
        rows.append(CaseRow(case, newest.judgement.summary, [(len(run), run[-1]) for run in runs]))
    return rows
