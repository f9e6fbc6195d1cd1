"""Summarise a grid run in a few lines: what is broken, what is new, and what to install."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from matrix.core.utils.text import joined, plural
from matrix.core.versions import format_versions
from matrix.grid.advice import Stack
from matrix.grid.cells import Cell
from matrix.grid.changes import GridTransition
from matrix.grid.operators import Support
from matrix.grid.overview import Overview
from matrix.judge.outcome import OUTCOMES
from matrix.render.logs import printable
from matrix.render.terminal import NO_RESULTS, transition_lines
from matrix.search.history import Kind

_NEWS: dict[Kind, str] = {"broke": "broken", "fixed": "fixed"}


def summary_lines(now: Overview, before: Overview | None, best: Stack | None) -> Iterator[Text]:
    """Yield what is broken now, what has changed since `before`, and the best stack to install."""
    if not now.repros and not now.suites:
        yield Text(NO_RESULTS)
        return
    if now.repros:
        count, total = len({cell.repro.name for cell, _ in now.broken}), len(now.repros)
        yield Text(
            f"Broken on the newest release tested: {count} of {plural(total, 'repro')}", "bold"
        )
        yield from _by_release(now.broken)
    if now.suites:
        yield Text("Suites on the newest release tested", "bold")
        yield from (_suite_line(suite, now.transitions) for suite in now.suites)
    if before:
        yield Text()
        yield from _news(now, before)
    if best and best.versions:
        passing = len(best.cells) - len(best.failing)
        counted = plural(len(best.cells) + len(best.not_run), "repro")
        yield Text()
        yield Text(f"Best stack tested: {format_versions(best.versions)}", "bold")
        yield Text(f"  It passes {passing} of {counted}; `matrix recommend` prints its lock.")
    yield Text()
    yield Text("The full table: matrix show")


def _news(now: Overview, before: Overview) -> Iterator[Text]:
    if not before.repros and not before.suites:
        yield Text("This was the first run.", "bold")
        return
    changes, broken, fixed = now.since(before)
    if not (changes or broken or fixed):
        yield Text("Nothing has changed since the last run.", "bold")
        return
    yield Text("New since the last run", "bold")
    yield from _by_release(broken, "now broken on ")
    if fixed:
        yield _wrapped("no longer seen broken", fixed)
    yield from transition_lines(changes)


def _suite_line(support: Support, changes: Sequence[GridTransition]) -> Text:
    suite, newest = support.suite, support.versions[-1]
    totals = support.total(newest)
    parts = [f"{totals['works']:,} of {plural(totals.total(), 'case')} work"]
    parts += [f"{totals[name]:,} {name}" for name in OUTCOMES if name != "works" and totals[name]]
    cells = {
        cell for by_release in support.operators.values() for cell in by_release.get(newest, ())
    }
    kinds = Counter(change.transition.kind for change in changes if change.after in cells)
    parts += [f"{kinds[kind]:,} newly {word}" for kind, word in _NEWS.items() if kinds[kind]]
    where = joined(f"{suite.name} on {suite.package} {newest}", support.condition, by=" with ")
    return _wrapped(where, parts)


def _by_release(broken: Sequence[tuple[Cell, str]], prefix: str = "") -> Iterator[Text]:
    """Yield a line for each release, listing the repros that are broken on it."""

    def release(entry: tuple[Cell, str]) -> str:
        setup, package = entry[0].setup, entry[0].repro.package
        return f"{package} {setup.versions.get(package, '')}"

    for where, group in groupby(sorted(broken, key=release), key=release):
        names = [joined(c.repro.name, pins and f"(with {pins})", by=" ") for c, pins in group]
        yield _wrapped(prefix + where, names)


def _wrapped(title: str, names: Sequence[str]) -> Text:
    line = printable(f"  {title}: {', '.join(names)}")
    return Text(textwrap.fill(line, 100, subsequent_indent="    ", break_long_words=False))
