"""Render the whole site, one repro's logs in memory at a time."""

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
"""Half of what GitHub Pages allows."""
_FEED_ENTRIES = 500


def render_site(
    reader: Reader, axes: Sequence[str], folder: Path, warn: Callable[[str], None]
) -> list[Path]:
    """Returns the pages, the front page first."""
    out, index = Output(folder), SearchIndex()
    runs = RunPages(out)
    out.templates.filters.update(link=runs.link, chip=runs.chip, state=state_of)
    out.templates.globals.update(list_anchor=list_anchor, view_key=view_key)
    everything: list[tuple[Results, Downloads]] = []
    for results in (each for each in reader.results() if not each.repro.private):
        downloads = write_downloads(out, results.subject, reader.side_files(results.repro))
        runs.write(distinct := distinct_results(results.cells), downloads)
        for alike in distinct:
            index.add(alike, runs.link(alike[0]))
        everything.append(
            (replace(results, cells=list(map(without_log, results.cells))), downloads)
        )
    index.write(out)
    cells = [cell for results, _ in everything for cell in results.cells]

    with alongside(lambda: data_files.write_data(out, cells)):
        _write_pages(out, reader, everything, axes, runs.link)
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
    everything: Sequence[tuple[Results, Downloads]],
    axes: Sequence[str],
    link: Callable[[Cell], str],
) -> None:
    found: list[GridTransition] = []
    suites: list[SupportPage] = []
    for results, downloads in everything:
        own, changes = results.cells, grid_transitions(reader, results)
        if plain := [cell for cell in own if not cell.outcome]:  # a suite's, if it did not load
            write_repro(
                out,
                reader,
                plain,
                [f for f in changes if not f.after.outcome],
                downloads,
                charts(reader, results),
            )
        if any(cell.outcome for cell in own):
            suites += write_suite(out, own, downloads, link)
        found += changes

    cells = [cell for results, _ in everything for cell in results.cells]
    upgrades = collect_upgrades(cells, found, axes)
    updated = max((cell.time for cell in cells), default=0)
    write_upgrades(out, upgrades)
    write_front(out, reader, cells, upgrades, axes, updated)
    out.page("operators.html", "operators.html", pages=suites)
    write_models(out, reader, cells, suites)
    out.page("feed.xml", "feed.xml", entries=_entries(found), updated=updated)


def _entries(found: Sequence[GridTransition]) -> list[tuple[float, GridTransition]]:
    """Newest first. A release fixes a suite's cases by the dozen, so only their breaks are news."""
    news = [f for f in found if not f.after.outcome or f.transition.kind == "broke"]
    dated = [(max(change.before.time, change.after.time), change) for change in news]
    return sorted(dated, key=lambda entry: (-entry[0], entry[1].id))[:_FEED_ENTRIES]
