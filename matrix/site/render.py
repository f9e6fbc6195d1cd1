"""Render the whole site, keeping only one repro's logs in memory at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from matrix.core.config import Config
from matrix.core.utils.processes import alongside
from matrix.core.utils.text import size
from matrix.grid.cells import Cell, Results, without_log
from matrix.grid.changes import GridTransition, charts, grid_transitions
from matrix.grid.reader import Reader
from matrix.grid.upgrades import collect_upgrades
from matrix.render import comparison, operator_wording
from matrix.site import data_files
from matrix.site.comparison_pages import write_comparisons
from matrix.site.downloads import Downloads, write_downloads
from matrix.site.front_page import write_front
from matrix.site.model_page import write_models
from matrix.site.output import Output, slug
from matrix.site.project_page import write_project
from matrix.site.repro_pages import Badge, badge_of, write_repro
from matrix.site.runs import RunPages, distinct_results
from matrix.site.search_index import SearchIndex
from matrix.site.suite_pages import write_suites
from matrix.site.upgrade_pages import headline, list_anchor, upgrade_lists, view_key, write_upgrades

LARGE = 500 * 10**6
"""The size in bytes above which to warn. It is half of what GitHub Pages allows."""
_FEED_ENTRIES = 500
_SECTIONS = [
    ("index.html", "Bugs"),
    ("operators.html", "Operators"),
    ("models.html", "Models"),
    ("upgrade.html", "Upgrade"),
]
_NOT_PUBLISHED = (
    "a project's results are left out, as its tests' names and errors may be private; to show "
    "them, set publish = true under [tool.stackmatrix.project], as `matrix init` does"
)


class _Published(NamedTuple):
    """All that the pages say about one repro. Each fact is worked out once, here."""

    results: Results
    downloads: Downloads
    changes: list[GridTransition]
    plain: list[Cell]
    """Its cells without an outcome. A suite has such cells only where it did not load."""
    badge: Badge | None


def render_site(
    reader: Reader, config: Config, folder: Path, warn: Callable[[str], None]
) -> list[Path]:
    """Write the site to `folder`, and return its pages, the front page first."""
    out = Output(folder)
    runs = RunPages(out)
    projects = _projects(reader, config, out, warn)
    out.templates.filters.update(link=runs.link, chip=runs.chip)
    out.templates.globals.update(
        list_anchor=list_anchor, view_key=view_key, site_url=config.site_url
    )
    out.templates.globals.update(upgrade_lists=cache(upgrade_lists), headline=headline)
    out.templates.globals.update(comparing=comparison, counted=operator_wording.counted)
    published = _write_runs(out, reader, runs)
    every = [*(each.results for each in published), *projects.values()]
    cells = [cell for results in every for cell in results.cells]

    with alongside(lambda: data_files.write_data(out, cells)):
        _write_pages(out, reader, published, list(config.axes), runs.link)
        for path, results in projects.items():
            write_project(out, reader, results, path)
    out.written = out.written.difference(data_files.PLAIN) | data_files.offered(out)
    plain = data_files.JSON in out.written
    out.page("data.html", "data.html", plain=plain, results=len(cells))
    out.copy_assets()
    out.finish()
    if not plain:
        warn(f"{len(cells):,} results are many, so the site offers its JSON and CSV only as .gz")
    if (total := out.size()) > LARGE:
        warn(
            f"the site takes {size(total)}, and GitHub Pages allows 1 GB; "
            "shorten the schedule's axes, or remove old results from the store"
        )
    pages = sorted(path for path in out.written if path.endswith(".html"))
    return [folder / path for path in dict.fromkeys(["index.html", *pages])]


def _projects(
    reader: Reader, config: Config, out: Output, warn: Callable[[str], None]
) -> dict[str, Results]:
    """Return the project's results by page, if its config asks for them, and set the menu.

    A site with nothing else has the project as its front page.
    """
    tests = [each for each in reader.subjects if each.traits.project]
    chosen = []
    if config.project and config.project.publish:
        named = Path(config.project.tests).name
        whole = [each for each in tests if "::" not in each.repro.name]
        chosen = [each for each in whole if Path(each.repro.name).name == named] or whole
    found = [results for results in map(reader.results_of, chosen) if results.cells]
    left_out = bool(tests) and not (config.project and config.project.publish)
    if left_out:
        warn(_NOT_PUBLISHED)
    only_projects = bool(found) and all(each.repro.private for each in reader.subjects)
    pages = {
        "index.html"
        if only_projects and not number
        else f"projects/{slug(results.repro.name)}.html": results
        for number, results in enumerate(found)
    }
    menu = [(path, results.subject.traits.project) for path, results in pages.items()]
    menu = menu if only_projects else [*_SECTIONS, *menu]
    out.templates.globals.update(menu=menu, only_projects=only_projects, left_out=left_out)
    return pages


def _write_runs(out: Output, reader: Reader, runs: RunPages) -> list[_Published]:
    """Write all that needs the logs: each repro's downloads and runs, and the search index."""
    published, index = [], SearchIndex()
    public = (reader.results_of(each) for each in reader.subjects if not each.repro.private)
    for full in (results for results in public if results.cells):
        downloads = write_downloads(out, full.subject, reader.side_files(full.repro))
        distinct = distinct_results(full.cells)
        runs.write(distinct, downloads)
        results = replace(full, cells=list(map(without_log, full.cells)))
        changes = grid_transitions(reader, results)
        plain = [cell for cell in results.cells if not cell.outcome]
        badge = badge_of(plain, changes) if plain else None
        index.add(distinct, runs.link, badge.text if badge else "")
        published.append(_Published(results, downloads, changes, plain, badge))
    index.write(out)
    return published


def _write_pages(
    out: Output,
    reader: Reader,
    published: Sequence[_Published],
    axes: Sequence[str],
    link: Callable[[Cell], str],
) -> None:
    badges = {each.results.repro.name: each.badge for each in published if each.badge}
    for results, downloads, changes, plain, badge in published:
        if badge:
            own = [change for change in changes if not change.after.outcome]
            write_repro(out, reader, plain, own, downloads, charts(reader, results), badge)
    comparisons = write_comparisons(out, reader.store.comparisons())
    out.templates.globals.update(all_comparisons=comparisons)
    suites = [(p.results, p.downloads) for p in published if p.results.subject.traits.has_outcomes]
    suite_pages = write_suites(out, suites, [c for p in published for c in p.plain], link, badges)

    cells = [cell for each in published for cell in each.results.cells]
    changes = [change for each in published for change in each.changes]
    upgrades = collect_upgrades(cells, changes, axes)
    updated = max([0, *(cell.time for cell in cells), *(each.time for each in comparisons)])
    write_upgrades(out, upgrades, comparisons)
    write_front(out, reader, cells, upgrades, comparisons, axes, updated)
    write_models(out, reader, [each.results for each in published], suite_pages)
    out.page(
        "feed.xml", "feed.xml", entries=_entries(changes), comparisons=comparisons, updated=updated
    )


def _entries(changes: Sequence[GridTransition]) -> list[tuple[float, GridTransition]]:
    """Return the feed's entries with their times, newest first.

    A release often fixes dozens of a suite's cases, so those are left out.
    """
    news = [c for c in changes if not c.after.outcome or _is_bad_news(c)]
    dated = [(max(change.before.time, change.after.time), change) for change in news]
    return sorted(dated, key=lambda entry: (-entry[0], entry[1].id))[:_FEED_ENTRIES]


def _is_bad_news(change: GridTransition) -> bool:
    return change.transition.kind == "broke" or change.after.outcome == "wrong result"
