"""Where every cell leads: its error, its log, and how to see it again.

Cells that ended alike share one card, so these pages grow with distinct results and not with cells.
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
"""Escaping makes a character five bytes at most, so a page stays under 2 MB."""
_MARKUP_CHARACTERS = 1_500
_LOG_CHARACTERS = 6_000
_MOST_PLACES = 6
"""More environments than this go on a page that all results with just those have in common."""


class Place(NamedTuple):
    pins: str
    lock: str
    notes: str


class Card(NamedTuple):
    anchor: str
    cell: Cell
    """The one of the newest release, whose log it shows."""
    error: str
    log: str
    places: list[Place]
    more_places: tuple[str, int] | None
    command: str


def state_of(cell: Cell) -> str:
    return cell.outcome or ("not tested there" if cell.judgement.elsewhere else cell.state)


class RunPages:
    def __init__(self, out: Output) -> None:
        self._out = out
        self._links: dict[tuple[str, str | None, Setup], str] = {}
        self._place = cache(self._describe)

    def link(self, cell: Cell) -> str:
        return self._links[cell.repro.name, cell.case, cell.setup]

    def chip(self, cell: Cell, root: str) -> Markup:
        """A cell's state as a link to its run. No part of it is a repro's text."""
        state = state_of(cell)
        return Markup(
            f'<a class="s {state_class(state)}" href="{root}{self.link(cell)}">{state}</a>'
        )

    def write(self, alike: Sequence[Sequence[Cell]], downloads: Downloads) -> None:
        """The distinct results of one repro, as many to a page as fit."""
        pages: list[list[Card]] = [[]]
        stem, filled = f"runs/{slug(downloads.repro.name)}", 0
        for cells in alike:
            if filled > _PAGE_CHARACTERS:
                pages, filled = [*pages, []], 0
            pages[-1].append(card := self._card(cells, downloads))
            filled += _MARKUP_CHARACTERS + len(card.error) + len(card.log)
            link = f"{stem}--{len(pages)}.html#{card.anchor}"
            self._links.update(((c.repro.name, c.case, c.setup), link) for c in cells)
        for number, cards in enumerate(pages, start=1):
            self._out.page(f"{stem}--{number}.html", "runs.html", downloads=downloads, cards=cards)

    def _card(self, cells: Sequence[Cell], downloads: Downloads) -> Card:
        cell, seen, more = cells[-1], cells[-1].judgement.observation, None
        if len(cells) > _MOST_PLACES:
            every = [self._place(each.setup) for each in cells]
            more = f"locks/{digest(every)}.html", len(every)
            if more[0] not in self._out.written:
                self._out.page(more[0], "locks.html", places=every)
        places = [
            place._replace(notes=joined(wording.counts(each.judgement), place.notes, by="; "))
            for each in ([cell] if more else cells)
            for place in [self._place(each.setup)]
        ]
        return Card(
            anchor=f"r{digest(*map(str, _result(cell)))[:12]}",
            cell=cell,
            error=error_text(seen) if seen else "",
            log=output_text(seen, _LOG_CHARACTERS) if seen else "",
            places=places,
            more_places=more,
            command=downloads.command(cell) if cell.setup.lock else "",
        )

    def _describe(self, setup: Setup) -> Place:
        built = f"a local build of {', '.join(setup.builds)}, not on offer" if setup.builds else ""
        notes = joined(built, *setup.resolution.notes, by="; ")
        return Place(format_versions(setup.pins) or "no pins", write_lock(self._out, setup), notes)


def distinct_results(cells: Sequence[Cell]) -> list[list[Cell]]:
    """The cells of one repro that ended alike. Oldest first, along its own package."""
    package = cells[0].repro.package

    def age(setup: Setup) -> tuple[object, ...]:
        names = sorted(setup.pins, key=lambda name: (name != package, name))
        return setup.view, [(name, version_key(setup.pins[name])) for name in names], setup.lock_id

    order = {s: n for n, s in enumerate(sorted(dict.fromkeys(c.setup for c in cells), key=age))}
    found: dict[object, list[Cell]] = {}
    for cell in sorted(cells, key=lambda cell: (cell.case or "", order[cell.setup])):
        found.setdefault(_result(cell), []).append(cell)
    return list(found.values())


def _result(cell: Cell) -> tuple[object, ...]:
    """Equal where one error and one command serve both."""
    setup, judgement, seen = cell.setup, cell.judgement, cell.judgement.observation
    ending = judgement.summary
    if seen and seen.failed:
        ending = judgement.failure or signature(seen)
    lock = setup.lock.packages if setup.lock else {}
    command = bool(lock), needs_cpu_index(lock), setup.python, seen and seen.variables
    return cell.case, setup.view, state_of(cell), cell.stage, ending, command
