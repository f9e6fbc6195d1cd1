"""Write the pages that cells link to, with each result's error, log and command to reproduce it.

Cells with the same result share one card, so these pages grow with the number of distinct results
and not with the number of cells.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from markupsafe import Markup

from matrix.core.utils.files import digest
from matrix.core.utils.text import joined
from matrix.core.versions import format_versions, version_key
from matrix.grid.cells import Cell, Setup
from matrix.judge.signature import signature
from matrix.render import wording
from matrix.render.advice import needs_cpu_index
from matrix.render.logs import error_text, output_text
from matrix.site.downloads import Downloads, write_lock
from matrix.site.output import Output, slug, state_class

_PAGE_CHARACTERS = 200_000
"""The size of a full page. Escaped, a character is at most five bytes, so it stays under 2 MB."""
_MARKUP_CHARACTERS = 1_500
_LOG_CHARACTERS = 6_000
_MOST_PLACES = 6
"""The most environments that a card lists.

A longer list goes on its own page, which all cards with the same environments share.
"""


class Place(NamedTuple):
    """One environment as a card lists it: its pins, the path of its lock, and notes."""

    pins: str
    lock: str
    notes: str


class Card(NamedTuple):
    """The section of a page that shows one distinct result."""

    anchor: str
    cell: Cell
    """The cell of the newest release, whose log the card shows."""
    error: str
    log: str
    places: list[Place]
    more_places: tuple[str, int] | None
    """The path of the page that lists the environments, and their number, if there are many."""
    command: str


class RunPages:
    """The writer of the run pages, which remembers the card that each cell links to."""

    def __init__(self, out: Output) -> None:
        self._out = out
        self._links: dict[tuple[str, str | None, Setup], str] = {}
        self._place = cache(self._describe)

    def link(self, cell: Cell) -> str:
        return self._links[cell.repro.name, cell.case, cell.setup]

    def chip(self, cell: Cell, root: str) -> Markup:
        """Return a cell's state as an HTML link to its run.

        Nothing needs escaping, since no part of it is text from a repro.
        """
        state = cell.shown
        return Markup(
            f'<a class="s {state_class(state)}" href="{root}{self.link(cell)}">{state}</a>'
        )

    def write(self, groups: Sequence[Sequence[Cell]], downloads: Downloads) -> None:
        """Write a card for each of one repro's distinct results, as many to a page as fit."""
        pages: list[list[Card]] = [[]]
        every = (cell for cells in groups for cell in cells)
        avoided = {c.setup for c in every if c.case == "workaround" and c.state == "pass"}
        stem, filled = f"runs/{slug(downloads.repro.name)}", 0
        for cells in groups:
            if filled > _PAGE_CHARACTERS:
                pages, filled = [*pages, []], 0
            card = self._card(cells, downloads)
            pages[-1].append(card)
            filled += _MARKUP_CHARACTERS + len(card.error) + len(card.log)
            link = f"{stem}--{len(pages)}.html#{card.anchor}"
            self._links.update(((c.repro.name, c.case, c.setup), link) for c in cells)
        for number, cards in enumerate(pages, start=1):
            self._out.page(
                f"{stem}--{number}.html",
                "runs.html",
                downloads=downloads,
                cards=cards,
                avoided=avoided,
            )

    def _card(self, cells: Sequence[Cell], downloads: Downloads) -> Card:
        cell, run = cells[-1], cells[-1].judgement.observation
        listed, more = cells, None
        if len(cells) > _MOST_PLACES:
            all_places = [self._place(member.setup) for member in cells]
            path = f"locks/{digest(all_places)}.html"
            if path not in self._out.written:
                self._out.page(path, "locks.html", places=all_places)
            listed, more = [cell], (path, len(all_places))
        places = []
        for member in listed:
            place = self._place(member.setup)
            notes = joined(wording.counts(member.judgement), place.notes, by="; ")
            places.append(place._replace(notes=notes))
        return Card(
            anchor=f"r{digest(*map(str, _result(cell)))[:12]}",
            cell=cell,
            error=error_text(run) if run else "",
            log=output_text(run, _LOG_CHARACTERS) if run else "",
            places=places,
            more_places=more,
            command=downloads.command(cell) if cell.setup.lock else "",
        )

    def _describe(self, setup: Setup) -> Place:
        built = f"a local build of {', '.join(setup.builds)}, not on offer" if setup.builds else ""
        notes = joined(built, *setup.resolution.notes, by="; ")
        return Place(format_versions(setup.pins) or "no pins", write_lock(self._out, setup), notes)


def distinct_results(cells: Sequence[Cell]) -> list[list[Cell]]:
    """Group one repro's cells by result, each group ordered by its package's releases."""
    package = cells[0].repro.package

    def age(setup: Setup) -> tuple[object, ...]:
        names = sorted(setup.pins, key=lambda name: (name != package, name))
        return setup.view, [(name, version_key(setup.pins[name])) for name in names], setup.lock_id

    order = {s: n for n, s in enumerate(sorted(dict.fromkeys(c.setup for c in cells), key=age))}
    groups: dict[object, list[Cell]] = {}
    for cell in sorted(cells, key=lambda cell: (cell.case or "", order[cell.setup])):
        groups.setdefault(_result(cell), []).append(cell)
    return list(groups.values())


def _result(cell: Cell) -> tuple[object, ...]:
    """Return a key that is equal for cells that can share one error and one command."""
    setup, judgement, run = cell.setup, cell.judgement, cell.judgement.observation
    ending = judgement.summary
    if run and run.failed:
        ending = judgement.failure or signature(run)
    lock = setup.lock.packages if setup.lock else {}
    command = bool(lock), needs_cpu_index(lock), setup.python, run and run.variables
    return cell.case, setup.view, cell.shown, cell.stage, ending, command
