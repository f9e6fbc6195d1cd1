"""Operator tables: a page for each suite and setup, and one for each operator."""

from collections.abc import Sequence
from dataclasses import dataclass

from matrix.grid.cells import Cell
from matrix.grid.operators import Support, changed, supports, tally
from matrix.plumbing.text import joined
from matrix.report.site.output import CELLS_PER_PAGE, Output, page_paths, paged, slug, state_class


@dataclass(frozen=True)
class SupportPage:
    support: Support
    path: str


def write_suite(out: Output, cells: Sequence[Cell]) -> list[SupportPage]:
    suite = cells[0].repro
    name = slug(suite.name)
    pages = [
        SupportPage(each, f"operators/{name}{f'--v{number}' if number else ''}.html")
        for number, each in enumerate(supports(cells))
    ]
    for page in pages:
        support = page.support
        per_page = max(1, CELLS_PER_PAGE // 2 // len(support.versions))
        parts = paged(list(support.operators.items()), per_page)
        paths = page_paths(page.path, len(parts))
        for path, part in zip(paths, parts, strict=True):
            rows = [
                (operator, by_release, _write_operator(out, page, operator), _kinds(by_release))
                for operator, by_release in part
            ]
            out.page(
                path, "suite.html", page=page, others=pages, rows=rows, paths=paths, tally=tally
            )
    out.write(f"source/{name}.py", suite.text)
    return pages


def _write_operator(out: Output, page: SupportPage, operator: str) -> str | None:
    """Its cases against the releases. An operator of one case needs no page."""
    cases: dict[str, dict[str, Cell]] = {}
    for version, cells in page.support.operators[operator].items():
        for cell in cells:
            cases.setdefault(cell.case or "", {})[version] = cell
    if len(cases) < 2:
        return None
    parts = paged(sorted(cases.items()), max(1, CELLS_PER_PAGE // len(page.support.versions)))
    paths = page_paths(f"{page.path.removesuffix('.html')}/{slug(operator)}.html", len(parts))
    for path, part in zip(paths, parts, strict=True):
        out.page(path, "operator.html", page=page, operator=operator, cases=part, paths=paths)
    return paths[0]


def _kinds(by_release: dict[str, list[Cell]]) -> str:
    """What the filters go by: the outcomes on any release, and whether they differ."""
    kinds = {state_class(name) for cells in by_release.values() for name in tally(cells)}
    return joined(*sorted(kinds), "changed" if changed(by_release) else "", by=" ")
