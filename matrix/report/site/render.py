"""Render the whole site, one repro's logs in memory at a time."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from matrix.grid.cells import Cell, Reader, Results, without_log
from matrix.grid.changes import GridTransition, grid_transitions
from matrix.grid.releases import collect_releases
from matrix.grid.upgrades import collect_upgrades
from matrix.plumbing.processes import alongside
from matrix.report import export
from matrix.report.site.front_page import write_front
from matrix.report.site.output import Output
from matrix.report.site.release_pages import release_path, write_release
from matrix.report.site.repro_pages import write_repro
from matrix.report.site.runs import RunPages
from matrix.report.site.suite_pages import SupportPage, write_suite
from matrix.report.site.upgrade_page import write_upgrades

_FEED_ENTRIES = 500
_JSON, _CSV = "data/results.json", "data/results.csv"


def render_site(reader: Reader, axes: Sequence[str], folder: Path) -> list[Path]:
    """Returns the pages, the front page first."""
    out = Output(folder)
    runs = RunPages(out)
    out.templates.filters.update(release_path=release_path, link=runs.link, chip=runs.chip)
    everything: list[Results] = []
    for results in reader.results():
        runs.write(results.cells)
        everything.append(replace(results, cells=list(map(without_log, results.cells))))
    cells = [cell for results in everything for cell in results.cells]

    def write_data() -> None:
        out.write(_JSON, export.json_lines(cells))
        out.write(_CSV, export.csv_text(cells))

    with alongside(write_data):
        _write_pages(out, reader, everything, cells, axes)
    out.written |= {_JSON, _CSV}
    out.copy_assets()
    out.finish()
    pages = sorted(path for path in out.written if path.endswith(".html"))
    return [folder / path for path in dict.fromkeys(["index.html", *pages])]


def _write_pages(
    out: Output,
    reader: Reader,
    everything: Sequence[Results],
    cells: Sequence[Cell],
    axes: Sequence[str],
) -> None:
    changed = [(results, grid_transitions(reader, results)) for results in everything]
    found: list[GridTransition] = []
    suites: list[SupportPage] = []
    for results, changes in changed:
        own = results.cells
        if plain := [cell for cell in own if not cell.outcome]:  # a suite's, if it did not load
            write_repro(out, reader, plain, [f for f in changes if not f.after.outcome])
        if any(cell.outcome for cell in own):
            suites += write_suite(out, own)
        found += changes

    releases = collect_releases(cells, found)
    order = [name for name in dict.fromkeys([*axes, *sorted(releases)]) if name in releases]
    releases = {name: releases[name] for name in order}
    for pages in releases.values():
        for page in pages:
            write_release(out, page, pages)
    updated = max((cell.time for cell in cells), default=0)
    write_front(out, reader, cells, releases, axes, updated)
    choices = write_upgrades(out, collect_upgrades(changed), order)
    out.page("upgrade.html", "upgrade.html", choices=choices, releases=releases)
    out.page("operators.html", "operators.html", pages=suites)
    out.page("feed.xml", "feed.xml", entries=_entries(found), updated=updated)


def _entries(found: Sequence[GridTransition]) -> list[tuple[float, GridTransition]]:
    """Newest first. A release fixes a suite's cases by the dozen, so only their breaks are news."""
    news = [f for f in found if not f.after.outcome or f.transition.kind == "broke"]
    dated = [(max(change.before.time, change.after.time), change) for change in news]
    return sorted(dated, key=lambda entry: (-entry[0], entry[1].id))[:_FEED_ENTRIES]
