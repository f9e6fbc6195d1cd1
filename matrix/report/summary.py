"""The end of a run in a few lines: what is broken, and what is new."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from matrix.grid.cells import Cell
from matrix.grid.overview import Overview
from matrix.plumbing.text import joined, plural
from matrix.report.logs import printable
from matrix.report.terminal import NO_RESULTS, transition_lines


def summary_lines(now: Overview, before: Overview | None) -> Iterator[Text]:
    if not now.repros:
        yield Text(NO_RESULTS)
        return
    count = len({cell.repro.name for cell, _ in now.broken})
    said = f"Broken on the newest release tested: {count} of {plural(len(now.repros), 'repro')}"
    yield Text(said, "bold")
    yield from _by_release(now.broken)
    if before is None:
        return
    yield Text()
    if not before.repros:
        yield Text("This was the first run.", "bold")
        return
    changes, broken, mended = now.since(before)
    if not (changes or broken or mended):
        yield Text("Nothing has changed since the last run.", "bold")
        return
    yield Text("New since the last run", "bold")
    yield from _by_release(broken, "now broken on ")
    if mended:
        yield _wrapped("no longer seen broken", mended)
    yield from transition_lines(changes)


def _by_release(broken: Sequence[tuple[Cell, str]], opening: str = "") -> Iterator[Text]:
    def release(entry: tuple[Cell, str]) -> str:
        setup, package = entry[0].setup, entry[0].repro.package
        return f"{package} {setup.versions.get(package, '')}"

    for where, group in groupby(sorted(broken, key=release), key=release):
        names = [joined(c.repro.name, pins and f"(with {pins})", by=" ") for c, pins in group]
        yield _wrapped(opening + where, names)


def _wrapped(title: str, names: Sequence[str]) -> Text:
    line = printable(f"  {title}: {', '.join(names)}")
    return Text(textwrap.fill(line, 100, subsequent_indent="    ", break_long_words=False))
