"""Write the operator tables: a page for each suite and setting, and a page for each operator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from matrix.grid.cells import Cell, Results
from matrix.grid.known_bugs import KnownBug, known_bugs
from matrix.grid.operators import Support, ability, changed, supports, tally
from matrix.grid.rows import release_order
from matrix.render.operator_wording import briefly, sentence
from matrix.site.downloads import Downloads
from matrix.site.output import Output, operator_path, slug
from matrix.site.repro_pages import Badge


@dataclass(frozen=True)
class SupportPage:
    """The page of one suite in one setting, which is a view and a set of other pins."""

    support: Support
    number: int
    downloads: Downloads
    bugs: Mapping[str, Sequence[KnownBug]]
    """The known bugs, by operator."""

    def open_bugs(self, operator: str) -> int:
        return sum(bug.is_open for bug in self.bugs.get(operator, ()))

    def briefly(self, operator: str) -> str:
        return briefly(ability(self.support, operator), self.open_bugs(operator))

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


def write_suites(
    out: Output,
    suites: Sequence[tuple[Results, Downloads]],
    plain: Sequence[Cell],
    link: Callable[[Cell], str],
    statuses: Mapping[str, Badge],
) -> list[SupportPage]:
    """Write the pages of all suites and their operators. `plain` holds the known bugs' cells."""
    by_suite = [
        [
            SupportPage(s, n, downloads, known_bugs(s, plain))
            for n, s in enumerate(supports(results.cells))
        ]
        for results, downloads in suites
    ]
    alike: dict[str, list[SupportPage]] = {}
    for first in (pages[0] for pages in by_suite if pages):
        alike.setdefault(first.support.traits.cases_from, []).append(first)
    across = {source: pages for source, pages in alike.items() if source and pages[1:]}
    for pages in filter(None, by_suite):
        _write_suite(out, pages, across.get(pages[0].support.traits.cases_from, ()), link, statuses)
    every = [page for pages in by_suite for page in pages]
    out.page("operators.html", "operators.html", pages=every, across=across)
    return every


def _write_suite(
    out: Output,
    pages: Sequence[SupportPage],
    runtimes: Sequence[SupportPage],
    link: Callable[[Cell], str],
    statuses: Mapping[str, Badge],
) -> None:
    """Write one suite's pages. `runtimes` are the suites that run the same tests, if any do."""
    downloads = pages[0].downloads
    suite = downloads.repro
    tables: dict[str, dict[object, CaseTable]] = {}
    for page in pages:
        support, rows = page.support, []
        for operator, by_release in support.operators.items():
            cases = _case_rows(support, operator, link)
            shown = [[(count, cell and link(cell)) for count, cell in row.spans] for row in cases]
            said = sentence(
                operator, suite.package, ability(support, operator), page.open_bugs(operator)
            )
            shared = tables.setdefault(operator, {}).setdefault(
                str((support.versions, shown)), CaseTable([], said, cases)
            )
            shared.pages.append(page)
            counts = [tally(by_release.get(version, ())) for version in support.versions]
            rows.append((operator, page.briefly(operator), counts, changed(by_release)))
        out.page(page.path, "suite.html", page=page, others=pages, rows=rows, downloads=downloads)
    for operator, distinct in tables.items():
        first = next(iter(distinct.values())).pages[0]
        out.page(
            operator_path(suite, operator),
            "operator.html",
            suite=suite,
            conditions=downloads.subject.traits.conditions,
            operator=operator,
            tables=list(distinct.values()),
            bugs=[(bug, statuses[bug.repro.name]) for bug in first.bugs.get(operator, ())],
            runtimes=[
                (page, version, tally(by_release[version]))
                for page in runtimes
                if (by_release := page.support.operators.get(operator, {}))
                for version in [max(by_release, key=release_order)]
            ],
        )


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
