"""A page for each release."""

from collections.abc import Sequence

from matrix.grid.cells import Cell, View
from matrix.grid.releases import TestedRelease
from matrix.report.site.output import Output, slug


def release_path(release: TestedRelease) -> str:
    return f"releases/{slug(f'{release.package}-{release.version}')}.html"


def write_release(out: Output, page: TestedRelease, siblings: Sequence[TestedRelease]) -> None:
    failing: dict[View, dict[tuple[str, str], Cell]] = {}
    passing: dict[View, set[str]] = {}
    for cell in page.cells:
        if not cell.outcome:
            view = cell.setup.view
            passed = passing.setdefault(view, set())
            if cell.state == "pass":
                passed.add(cell.label)
            else:
                failing.setdefault(view, {}).setdefault((cell.state, cell.label), cell)
    views = [
        (view, [cell for _, cell in sorted(failing.get(view, {}).items())], len(passing[view]))
        for view in sorted(passing)
    ]
    older = siblings[siblings.index(page) + 1 :]
    out.page(
        release_path(page), "release.html", page=page, siblings=siblings, older=older, views=views
    )
