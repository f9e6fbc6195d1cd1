"""Write the page and the badge of a project that has asked to be published."""

from collections.abc import Sequence

from matrix.core.utils.text import plural
from matrix.grid.cells import Cell, Results
from matrix.grid.dependencies import DependencyRow, TestRun, dependency_rows, runs_of_tests
from matrix.grid.reader import Reader
from matrix.render.logs import error_text
from matrix.site.downloads import write_lock
from matrix.site.output import Output, slug
from matrix.site.repro_pages import Badge

_MOST_FAILURES = 20
"""The most distinct errors that are shown for one environment."""


def write_project(out: Output, reader: Reader, results: Results, path: str) -> None:
    traits = results.subject.traits
    runs = runs_of_tests(results.cells)
    rows = dependency_rows(reader, runs, traits.requires)
    always = list({cell.case: cell for run in runs for cell in run.always_failing}.values())
    badge, badge_path = _badge(rows, runs, always), f"badges/{slug(traits.project)}.svg"
    shown = [run for row in rows for run in row.releases.values()] or runs
    out.page(
        path,
        "project.html",
        name=traits.project,
        standing=badge,
        badge_path=badge_path,
        rows=rows,
        runs={run.setup: run for run in shown}.values(),
        always=always,
        updated=max(cell.time for cell in results.cells),
        by_error=_by_error,
        most=_MOST_FAILURES,
        lock_of=lambda run: write_lock(out, run.setup),
    )
    out.page(badge_path, "badge.svg", label=traits.project[:40], standing=badge)


def _badge(rows: Sequence[DependencyRow], runs: Sequence[TestRun], always: Sequence[Cell]) -> Badge:
    """Return the project's state on the newest tested release of each dependency."""
    failing = [f"{r.package} {r.newest}" for r in rows if r.releases[r.newest].state == "bug"]
    if failing:
        # Each of these environments holds the others' newest releases too, so any may be the cause.
        return Badge(
            f"fails with {failing[0] if len(failing) == 1 else 'the newest releases'}", "bug"
        )
    if always:
        return Badge(f"{plural(len(always), 'test')} failing on every release", "bug")
    if not any(run.state == "pass" for run in runs):
        return Badge("could not be tested", "untestable")
    return Badge("passes with the newest tested releases", "pass")


def _by_error(cells: Sequence[Cell]) -> list[tuple[str, list[Cell], str]]:
    """Group failing tests by their error. Return each error with its tests and a traceback."""
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(cell.judgement.summary, []).append(cell)
    return [
        (error, tests, error_text(run) if (run := tests[0].judgement.observation) else "")
        for error, tests in sorted(groups.items(), key=lambda item: -len(item[1]))
    ]
