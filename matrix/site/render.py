"""Render the whole site, keeping only one repro's logs in memory at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from matrix.core.utils.processes import alongside
from matrix.core.utils.text import size
from matrix.grid.cells import Cell, Reader, Results, without_log
from matrix.grid.changes import GridTransition, charts, grid_transitions
from matrix.grid.upgrades import collect_upgrades
from matrix.site import data_files
from matrix.site.downloads import Downloads, write_downloads
from matrix.site.front_page import write_front
from matrix.site.model_page import write_models
from matrix.site.output import Output
from matrix.site.repro_pages import write_repro
from matrix.site.runs import RunPages, distinct_results, state_of
from matrix.site.search_index import SearchIndex
from matrix.site.suite_pages import SupportPage, write_suite
from matrix.site.upgrade_pages import list_anchor, view_key, write_upgrades

LARGE = 500 * 10**6
"""The size in bytes above which to warn. It is half of what GitHub Pages allows."""
_FEED_ENTRIES = 500


def render_site(
    reader: Reader, axes: Sequence[str], folder: Path, warn: Callable[[str], None]
) -> list[Path]:
    """Write the site to `folder`, and return its pages, the front page first."""
    out, index = Output(folder), SearchIndex()
    runs = RunPages(out)
    out.templates.filters.update(link=runs.link, chip=runs.chip, state=state_of)
    out.templates.globals.update(list_anchor=list_anchor, view_key=view_key)
    published: list[tuple[Results, Downloads]] = []
    for results in (stored for stored in reader.results() if not stored.repro.private):
        downloads = write_downloads(out, results.subject, reader.side_files(results.repro))
        distinct = distinct_results(results.cells)
        runs.write(distinct, downloads)
        for group in distinct:
            index.add(group, runs.link(group[0]))
        published.append((replace(results, cells=list(map(without_log, results.cells))), downloads))
    index.write(out)
    cells = [cell for results, _ in published for cell in results.cells]

    with alongside(lambda: data_files.write_data(out, cells)):
        _write_pages(out, reader, published, axes, runs.link)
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
    write_models(out, reader, cells, suites)
    out.page("feed.xml", "feed.xml", entries=_entries(all_changes), updated=updated)


def _entries(changes: Sequence[GridTransition]) -> list[tuple[float, GridTransition]]:
    """Return the feed's entries with their times, newest first.

    A release often fixes dozens of a suite's cases, so for suites only the breaks are listed.
    """
    news = [c for c in changes if not c.after.outcome or c.transition.kind == "broke"]
    dated = [(max(change.before.time, change.after.time), change) for change in news]
    return sorted(dated, key=lambda entry: (-entry[0], entry[1].id))[:_FEED_ENTRIES]
