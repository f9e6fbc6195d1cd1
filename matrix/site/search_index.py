"""Build the index for the site's search box: every name, and every line of every failure.

Lines are stored as they were printed. search.js strips paths and numbers from both these lines and
the query.
"""

import signal
from collections.abc import Iterator, Sequence

from matrix.core.observation import Observation
from matrix.core.utils.text import joined, plain
from matrix.grid.cells import Cell
from matrix.grid.rows import release_order
from matrix.judge.printed import complaints
from matrix.judge.signature import normalise, tidy
from matrix.site.output import Output, operator_path, repro_path

_LINE = 600
"""The number of characters kept of each line."""
_ENDS = 12
"""The number of lines kept from each end of a long message."""


class SearchIndex:
    def __init__(self) -> None:
        self._places: dict[tuple[str, str, str], int] = {}
        """The number of each search result: (repro or operator, where it was seen, link)."""
        self._lines: dict[str, tuple[str, dict[str, int]]] = {}
        """By signature: a line, and its first search result for each repro or operator."""

    def add(self, cells: Sequence[Cell], link: str) -> None:
        """Index a group of cells with the same result. `link` leads to their card."""
        cell, repro = cells[-1], cells[-1].repro
        if cell.outcome:
            name, page = f"{cell.operator} in {repro.name}", operator_path(repro, cell.operator)
            self._add(cell.operator, name, "operator", page)
            self._add(cell.case or "", name, "operator", page)
        else:
            name = repro.name
            self._add(joined(name, repro.title, by=": "), name, "repro", repro_path(repro))
        if cell.state != "pass":
            versions = sorted(
                {c.setup.versions.get(repro.package, "") for c in cells}, key=release_order
            )
            span = " to ".join(dict.fromkeys([versions[0], versions[-1]]))
            where = joined(cell.case, f"{repro.package} {span}".strip(), by=" on ")
            run = cell.judgement.observation
            summaries = dict.fromkeys(c.judgement.summary for c in cells)
            for line in (*summaries, *(_lines(run) if run else ())):
                self._add(line, name, where, link)

    def write(self, out: Output) -> None:
        lines = [(line, list(places.values())) for line, places in self._lines.values()]
        out.script("data/search.js", "loadSearch", list(self._places), lines)

    def _add(self, line: str, name: str, where: str, link: str) -> None:
        line = line.strip()[:_LINE]
        if key := normalise(line):
            places = self._lines.setdefault(key, (line, {}))[1]
            if name not in places:
                places[name] = self._places.setdefault((name, where, link), len(self._places))


def _lines(run: Observation) -> Iterator[str]:
    """Yield the lines of a failed run that a visitor might paste into the search box."""
    for error in run.errors:
        lines = f"{error.type}: {tidy(error.message)}".splitlines()
        yield from (*lines[:_ENDS], *lines[_ENDS:][-_ENDS:])
    if number := getattr(signal, run.signal, 0):
        yield f"{signal.strsignal(number)} (core dumped)"
    for stream in (run.stdout, run.stderr):
        unquoted = (line for line in complaints(plain(stream)) if not line.startswith("  "))
        yield from map(tidy, list(unquoted)[-_ENDS:])
