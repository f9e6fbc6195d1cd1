"""Render the whole site, keeping only one repro's logs in memory at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from matrix.core.config import Config
from matrix.core.utils.processes import alongside
from matrix.core.utils.text import size
from matrix.grid.cells import Cell, Reader, Results, without_log
from matrix.grid.changes import GridTransition, charts, grid_transitions
from matrix.grid.upgrades import collect_upgrades
from matrix.site import data_files
from matrix.site.downloads import Downloads, write_downloads
from matrix.site.front_page import write_front
from matrix.site.model_page import write_models
from matrix.site.output import Output, slug
from matrix.site.project_page import write_project
from matrix.site.repro_pages import write_repro
from matrix.site.runs import RunPages, distinct_results, state_of
from matrix.site.search_index import SearchIndex
from matrix.site.suite_pages import SupportPage, write_suite
from matrix.site.upgrade_pages import list_anchor, view_key, write_upgrades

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


def render_site(
    reader: Reader, config: Config, folder: Path, warn: Callable[[str], None]
) -> list[Path]:
    """Write the site to `folder`, and return its pages, the front page first."""
    out, index, axes = Output(folder), SearchIndex(), list(config.axes)
    projects = _projects(reader, config)
    only_projects = bool(projects) and all(subject.repro.private for subject in reader.subjects)
    left_out = not projects and any(subject.traits.project for subject in reader.subjects)
    if left_out:
        warn(_NOT_PUBLISHED)
    paths = [f"projects/{slug(results.repro.name)}.html" for results in projects]
    paths[:only_projects] = ["index.html"][:only_projects]
    menu = [(path, each.subject.traits.project) for path, each in zip(paths, projects, strict=True)]
    out.templates.globals.update(
        menu=menu if only_projects else [*_SECTIONS, *menu],
        only_projects=only_projects,
        left_out=left_out,
    )
    runs = RunPages(out)
    out.templates.filters.update(link=runs.link, chip=runs.chip, state=state_of)
    out.templates.globals.update(list_anchor=list_anchor, view_key=view_key)
    published: list[tuple[Results, Downloads]] = []
    public = (reader.results_of(s) for s in reader.subjects if not s.repro.private)
    for results in (stored for stored in public if stored.cells):
        downloads = write_downloads(out, results.subject, reader.side_files(results.repro))
        distinct = distinct_results(results.cells)
        runs.write(distinct, downloads)
        for group in distinct:
            index.add(group, runs.link(group[0]))
        published.append((replace(results, cells=list(map(without_log, results.cells))), downloads))
    index.write(out)
    cells = [cell for each in (*(r for r, _ in published), *projects) for cell in each.cells]

    with alongside(lambda: data_files.write_data(out, cells)):
        _write_pages(out, reader, published, axes, runs.link)
        for results, path in zip(projects, paths, strict=True):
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


def _projects(reader: Reader, config: Config) -> list[Results]:
    """Return the results of the project's tests, if its config asks to publish them."""
    if not (config.project and config.project.publish):
        return []
    named = config.project.tests and Path(config.project.tests).name
    tests = [s for s in reader.subjects if s.traits.project and "::" not in s.repro.name]
    chosen = [s for s in tests if Path(s.repro.name).name == named] or tests
    return [results for results in map(reader.results_of, chosen) if results.cells]


def _write_pages(
    out: Output,
    reader: Reader,
    published: Sequence[tuple[Results, Downloads]],
    axes: Sequence[str],
    link: Callable[[Cell], str],
) -> None:
    all_changes: list[GridTransition] = []
    suites: list[SupportPage] = []
    for results, downloads in published:
        repro_cells, changes = results.cells, grid_transitions(reader, results)
        # A suite has cells without an outcome only where it did not load.
        if plain := [cell for cell in repro_cells if not cell.outcome]:
            write_repro(
                out,
                reader,
                plain,
                [change for change in changes if not change.after.outcome],
                downloads,
                charts(reader, results),
            )
        if any(cell.outcome for cell in repro_cells):
            suites += write_suite(out, repro_cells, downloads, link)
        all_changes += changes

    cells = [cell for results, _ in published for cell in results.cells]
    upgrades = collect_upgrades(cells, all_changes, axes)
    updated = max((cell.time for cell in cells), default=0)
    write_upgrades(out, upgrades)
    write_front(out, reader, cells, upgrades, axes, updated)
    out.page("operators.html", "operators.html", pages=suites)
    write_models(out, reader, [results for results, _ in published], suites)
    out.page("feed.xml", "feed.xml", entries=_entries(all_changes), updated=updated)


def _entries(changes: Sequence[GridTransition]) -> list[tuple[float, GridTransition]]:
    """Return the feed's entries with their times, newest first.

    A release often fixes dozens of a suite's cases, so for suites only the breaks are listed.
    """
    news = [c for c in changes if not c.after.outcome or c.transition.kind == "broke"]
    dated = [(max(change.before.time, change.after.time), change) for change in news]
    return sorted(dated, key=lambda entry: (-entry[0], entry[1].id))[:_FEED_ENTRIES]
