"""Build the index for the site's search box: every name, and every line of every failure.

Lines are stored as they were printed. search.js strips paths and numbers from both these lines and
the query.
"""

import signal
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from matrix.core.observation import Observation
from matrix.core.utils.text import joined, plain, some_of
from matrix.grid.cells import Cell
from matrix.grid.rows import release_order
from matrix.judge.printed import complaints
from matrix.judge.signature import normalise, tidy
from matrix.site.output import Output, page_of, runtime_name

_LINE = 600
"""The number of characters kept of each line."""
_ENDS = 12
"""The number of lines kept from each end of a long message."""


@dataclass
class _Hit:
    """The cells of one repro or operator that gave one line."""

    line: str
    link: str
    cells: list[Cell] = field(default_factory=list)


class SearchIndex:
    def __init__(self) -> None:
        self._places: dict[tuple[str, str, str, str], int] = {}
        """The number of each search result: (title, link, where it was seen, its page)."""
        self._lines: dict[str, tuple[str, list[int]]] = {}
        """By signature: a line, and its search results."""

    def add(
        self, groups: Sequence[Sequence[Cell]], link: Callable[[Cell], str], status: str
    ) -> None:
        """Index one repro's cells, grouped by result. `status` is what its badge says."""
        hits: dict[tuple[str, str], _Hit] = {}
        tested: dict[str, list[Cell]] = {}
        for cells in groups:
            cell, run = cells[-1], cells[-1].judgement.observation
            tested.setdefault(page_of(cell), []).extend(cells)
            summaries = dict.fromkeys(c.judgement.summary for c in cells)
            for text in (*summaries, *(_lines(run) if run else ())) if cell.state != "pass" else ():
                if key := normalise(line := text.strip()[:_LINE]):
                    hits.setdefault((key, page_of(cell)), _Hit(line, link(cell))).cells += cells
        for (key, page), hit in hits.items():
            where = _where(hit.cells, tested[page], status)
            self._add(key, hit.line, (_title(hit.cells[0]), hit.link, where, page))
        for page, cells in tested.items():
            cell, repro = cells[0], cells[0].repro
            if cell.outcome:
                names, said = {cell.operator, *(each.case or "" for each in cells)}, repro.title
            else:
                names = {joined(repro.name, repro.title, by=": "), repro.upstream, *repro.tags}
                said = f"Known bug: {status}"
            for name in sorted(names - {""}):
                self._add(name, name[:_LINE], (_title(cell), page, said, page))

    def write(self, out: Output) -> None:
        out.script("data/search.js", "loadSearch", list(self._places), list(self._lines.values()))

    def _add(self, key: str, line: str, place: tuple[str, str, str, str]) -> None:
        number = self._places.setdefault(place, len(self._places))
        self._lines.setdefault(key, (line, []))[1].append(number)


def _title(cell: Cell) -> str:
    if cell.outcome:
        return f"{cell.operator} on {runtime_name(cell.repro.package)}"
    return cell.repro.title[:200].removesuffix(".") or cell.repro.name


def _where(failing: Sequence[Cell], tested: Sequence[Cell], status: str) -> str:
    """Say on which releases a line was seen, and what became of those cases since."""
    package, cases = failing[0].repro.package, {cell.case for cell in failing}

    def version(cell: Cell) -> str:
        return cell.setup.versions.get(package, "")

    versions = sorted(set(map(version, failing)), key=release_order)
    own = [c for c in tested if c.case in cases and c.setup.view == failing[-1].setup.view]
    later = [c for c in own if release_order(version(c)) > release_order(versions[-1])]
    later = [cell for cell in later if cell.judgement.verdict != "untestable"]
    newest = max(map(version, later), key=release_order, default="")
    if not any(cell.is_broken for cell in failing):
        since = status or "that is no fault of the release"
    elif not later:
        since = "still broken"
    elif any(cell.state != "pass" for cell in later if version(cell) == newest):
        since = f"still broken, but {newest} fails in another way"
    else:
        last_bad = max(
            (release_order(version(c)) for c in own if c.state != "pass"), default=release_order("")
        )
        passing = [version(cell) for cell in later if release_order(version(cell)) > last_bad]
        fixed = f"fixed by {min(passing or [newest], key=release_order)}"
        since = status if status.startswith("fixed") else fixed
    return f"Seen on {package} {some_of(versions, 12)}; {since}"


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
