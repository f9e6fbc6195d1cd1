"""Write a page for each result of `matrix compare`, with each regression's script to download."""

from collections.abc import Iterable

from matrix.core.findings import Comparison
from matrix.render.comparison import issue_text
from matrix.site.output import Output, comparison_path


def write_comparisons(out: Output, stored: Iterable[Comparison]) -> list[Comparison]:
    """Write the pages, and return the comparisons, the newest first."""
    comparisons = sorted(stored, key=lambda each: -each.time)
    for comparison in comparisons:
        path = comparison_path(comparison)
        folders = [
            f"{path.removesuffix('.html')}/{n + 1}" for n in range(len(comparison.regressions))
        ]
        for folder, regression in zip(folders, comparison.regressions, strict=True):
            out.write(f"{folder}/repro.py", regression.script)
            out.write(f"{folder}/issue.md", issue_text(comparison, regression))
        out.page(path, "comparison.html", comparison=comparison, folders=folders)
    return comparisons
