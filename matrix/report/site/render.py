"""Render the whole site, one repro's logs in memory at a time."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from matrix.processes import alongside
from matrix.report import export
from matrix.report.cells import Cell, Reader, Results, without_log
from matrix.report.changes import Finding, findings
from matrix.report.site.front_page import write_front
from matrix.report.site.output import Output
from matrix.report.site.release_pages import Upgrades, collect_releases, write_release
from matrix.report.site.repro_pages import write_repro
from matrix.report.site.runs import Runs
from matrix.report.site.suite_pages import SupportPage, write_suite

_FEED_ENTRIES = 500
_JSON, _CSV = "data/results.json", "data/results.csv"


def render_site(reader: Reader, axes: Sequence[str], folder: Path) -> int:
    """Returns the number of pages."""
    out = Output(folder)
    runs = Runs(out)
    out.templates.filters.update(link=runs.link, chip=runs.chip)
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
    return sum(path.endswith(".html") for path in out.written)


def _write_pages(
    out: Output,
    reader: Reader,
    everything: Sequence[Results],
    cells: Sequence[Cell],
    axes: Sequence[str],
) -> None:
    upgrades = Upgrades()
    found: list[Finding] = []
    suites: list[SupportPage] = []
    for results in everything:
        own, changes = results.cells, findings(reader, results)
        upgrades.add(own, changes)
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
    out.page("upgrade.html", "upgrade.html", choices=upgrades.write(out, order), releases=releases)
    out.page("operators.html", "operators.html", pages=suites)
    out.page("feed.xml", "feed.xml", entries=_entries(found), updated=updated)


def _entries(found: Sequence[Finding]) -> list[tuple[float, Finding]]:
    """Newest first. A release fixes a suite's cases by the dozen, so only their breaks are news."""
    news = [f for f in found if not f.after.outcome or f.transition.kind == "broke"]
    dated = [(max(finding.before.time, finding.after.time), finding) for finding in news]
    return sorted(dated, key=lambda entry: (-entry[0], entry[1].id))[:_FEED_ENTRIES]
