"""Show the grid in the terminal: repros against releases, and suites by operator."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rich.text import Text

from matrix.core.observation import SKIP
from matrix.core.repro import Repro
from matrix.core.utils.text import joined, plural
from matrix.core.versions import version_key
from matrix.grid.cells import Cell, Results
from matrix.grid.changes import GridTransition
from matrix.grid.models import RuntimeResult, by_model, runtime_results
from matrix.grid.operators import Support, changed, supports, tally
from matrix.grid.reader import Reader
from matrix.grid.rows import Row, Table, tables
from matrix.judge.outcome import OUTCOMES, Outcome
from matrix.render import wording
from matrix.render.columns import columns
from matrix.render.logs import printable
from matrix.render.runtimes import runtime_lines

STYLES = {
    "pass": "green",
    "bug": "bold red",
    "flaky": "bold magenta",
    "affected": "bold red",
    "other": "yellow",
    "not compared": "dim",
    "not tested there": "dim",
    "untestable": "dim",
    "untested": "dim",
    "ran": "",
    "measured": "",
    "no measure": "yellow",
}
_ALARMS: dict[Outcome, str] = {
    "wrong result": "wrong",
    "crash": "crashed",
    "wrong optional output": "with a wrong optional output",
}
"""The outcomes that the operator table flags."""

NO_RESULTS = "no results yet; `matrix run` or `bisect` makes some"


class Part(NamedTuple):
    """One repro's output: its cells and changes for the shared table, and its own sections."""

    cells: Sequence[Cell]
    changes: Sequence[GridTransition] = ()
    sections: Sequence[Text] = ()
    runtimes: Sequence[RuntimeResult] = ()
    """A model's results, which share a table with those of its other runtimes."""


def part_of(
    reader: Reader, results: Results, changes: Sequence[GridTransition], *, every_row: bool = False
) -> Part:
    """Return one repro's output. A suite gets its own sections instead of rows in the table."""
    if results.subject.traits.model:
        return Part((), changes, runtimes=runtime_results(reader, results))
    if not results.subject.traits.has_outcomes:
        return Part(results.cells, changes)
    sections = [
        *(support_lines(s, every_row) for s in supports(results.cells)),
        transition_lines(changes),
    ]
    not_loaded = [cell for cell in results.cells if not cell.outcome]
    return Part(not_loaded, sections=[Text("\n").join(lines) for lines in sections])


def results_text(parts: Iterable[Part], *, every_row: bool = False) -> Text:
    """Return the repros' shared table and transitions, followed by each suite's sections."""
    parts = list(parts)
    cells = [cell for part in parts for cell in part.cells]
    changes = [change for part in parts for change in part.changes]
    shared = [grid_lines(cells, every_row=every_row)] if cells else []
    models = by_model(each for part in parts for each in part.runtimes)
    shared += [*(runtime_lines(*model) for model in models.items()), transition_lines(changes)]
    sections = [
        *map(Text("\n").join, shared),
        *(section for part in parts for section in part.sections),
    ]
    return Text("\n\n").join(filter(None, sections)) or Text(NO_RESULTS)


def repro_lines(repros: Sequence[Repro], suites: Sequence[Repro]) -> Iterator[Text]:
    heads = [Text(head, "bold") for head in ("repro", "needs", "tags")]
    rows = (
        [printable(repro.name), " ".join(repro.packages), printable(" ".join(repro.tags))]
        for repro in repros
    )
    yield from columns([heads, *rows])
    if suites:
        heads = [Text(head, "bold") for head in ("suite", "needs", "runs only when named")]
        rows = ([printable(s.name), " ".join(s.packages), printable(s.title)] for s in suites)
        yield from (Text(), *columns([heads, *rows]))


def grid_lines(cells: Sequence[Cell], *, every_row: bool) -> Iterator[Text]:
    yield Text(tally_line(cells), "bold")
    view = None
    for table, hidden in shown_tables(cells, every_row=every_row):
        yield Text(f"\n{table.view}", "dim") if table.view != view else Text()
        view = table.view
        if table.rows:
            yield from _table(table, shutil.get_terminal_size((120, 0)).columns)
        if hidden:
            yield Text(f"{hidden} (`matrix show --all` lists them)", "dim")


def tally_line(cells: Sequence[Cell]) -> str:
    """Return a line that counts the cells in each state."""
    states = [cell.state for cell in cells]
    counts = ", ".join(f"{states.count(state)} {state}" for state in STYLES if state in states)
    repros = len({cell.repro.name for cell in cells})
    return f"{plural(repros, 'repro')} in {plural(len(cells), 'cell')}: {counts}"


def shown_tables(cells: Sequence[Cell], *, every_row: bool) -> Iterator[tuple[Table, str]]:
    """Yield each table without the project tests that never fail, and a note that counts them."""
    for table in tables(cells):
        rows = [row for row in table.rows if every_row or not _is_quiet(row)]
        quiet = plural(len(table.rows) - len(rows), "more test" if rows else "test")
        where = f"{table.package} {', '.join(table.versions)}".strip()
        note = joined(f"{quiet} with no failure", where, by=" on ")
        yield replace(table, rows=rows), note if len(rows) < len(table.rows) else ""


def _is_quiet(row: Row) -> bool:
    """Tell whether the row is a project's test that passed or was skipped on every release."""
    test = row.newest.is_test and row.newest.case
    runs = (cell.judgement.observation for cell in row.cells.values())
    return bool(test) and all(
        run and run.exit_code in {0, SKIP} and not run.stopped for run in runs
    )


def _table(table: Table, width: int) -> Iterator[Text]:
    """Yield a table's lines. Releases that do not fit in `width` continue in a further block."""
    labels = list(map(row_label, table.rows))
    margin = max(map(len, [table.package, *labels])) + 2
    widths = {
        v: max(map(len, {v, *(row.cells[v].state for row in table.rows if v in row.cells)})) + 2
        for v in table.versions
    }
    blocks: list[list[str]] = [[]]
    for version in table.versions:
        if blocks[-1] and margin + sum(widths[v] for v in (*blocks[-1], version)) > width:
            blocks.append([])
        blocks[-1].append(version)
    for block in blocks:
        room = max(32, width - margin - sum(widths[v] for v in block))
        rows = [[Text(head, "bold") for head in (table.package, *block)]]
        for row, label in zip(table.rows, labels, strict=True):
            if shown := {version: row.cells[version] for version in block if version in row.cells}:
                states = (shown[version].state if version in shown else "-" for version in block)
                marks = (Text(state, STYLES.get(state, "dim")) for state in states)
                summary = Text(Row(cells=shown).telling.judgement.summary, "dim")
                summary.truncate(room, overflow="ellipsis")
                rows.append([Text(label), *marks, summary])
        yield from columns(rows)


def row_label(row: Row) -> str:
    return printable(row.newest.label) + (f" [{row.condition}]" if row.condition else "")


def support_lines(support: Support, every_row: bool) -> Iterator[Text]:
    """Yield a suite's outcome counts by release, and then a row for each operator.

    Unless `every_row` is set, only operators that changed, crash or give wrong results are listed.
    """
    suite, versions = support.suite, support.versions
    condition = f" with {support.condition}" if support.condition else ""
    yield Text.assemble((f"{suite.name}{condition}", "bold"), (f"  {support.view}", "dim"))
    totals = {version: support.total(version) for version in versions}
    rows = [
        [name, *(f"{totals[v][name]:,}" for v in versions)]
        for name in sorted(OUTCOMES, key=lambda o: o != "works")
    ]
    yield from _columns([[suite.package, *versions], *rows])

    rows = []
    for operator, by_release in support.operators.items():
        counts = [tally(by_release.get(version, ())) for version in versions]
        alarming = any(count[name] for count in counts for name in _ALARMS)
        if every_row or changed(by_release) or alarming:
            rows.append([printable(operator), *map(_share, counts)])
    if rows:
        yield Text()
        yield from _columns([["operator (cases that work)", *versions], *rows])
    if hidden := len(support.operators) - len(rows):
        yield Text(
            f"  {plural(hidden, 'operator')} not shown: none changed, crashed or gave a wrong "
            "result. `matrix show --all` lists them.",
            "dim",
        )


def _share(count: Counter[Outcome]) -> str:
    """Say how many of the tested cases work, and flag any crashes and wrong results."""
    tested = count.total() - count["not tested"]
    alarms = [f"{count[name]} {words}" for name, words in _ALARMS.items() if count[name]]
    return ", ".join([f"{count['works']} of {tested}" if tested else "not tested", *alarms])


def _columns(rows: Sequence[Sequence[str]]) -> Iterator[Text]:
    for line in columns([[Text(head, "bold") for head in rows[0]], *rows[1:]], indent=2):
        line.highlight_regex(r"\d+ (wrong|crashed)", "bold red")
        yield line


def transition_lines(changes: Sequence[GridTransition]) -> Iterator[Text]:
    """Yield what was fixed and broken between each pair of releases."""
    groups: dict[tuple[str, str], dict[str, list[str]]] = {}
    failures: dict[str, set[str]] = {}
    for change in changes:
        sides = (change.before.judgement, change.after.judgement)
        bugs = (side.failure for side in sides if side.verdict == "bug")
        failures.setdefault(change.after.label, set()).update(bugs)
    for change in sorted(
        changes,
        key=lambda c: (
            c.view,
            c.transition.package,
            version_key(c.transition.after),
            c.transition.kind,
        ),
    ):
        transition, name = change.transition, printable(change.after.case or "")
        if not change.after.outcome:
            name = printable(change.after.label)
        elif transition.kind != "fixed":
            name += f" ({change.after.outcome})"
        if transition.ratio:
            name += f" ({wording.what_fails(transition)})"
        if transition.blame.status == "elsewhere":
            name += f" (caused by {', '.join(transition.blame.cause)})"
        if transition.blame.cpus:
            name += " (one ran on {}, the other on {})".format(*transition.blame.cpus)
        title = f"{transition.kind} {wording.span(transition)}"
        doubt = "*" if transition.blame.status == "unknown" else ""
        if change.after.outcome:
            title = f"{change.after.repro.name}: {title}{doubt}"
        else:
            if len(failures[change.after.label]) > 1:
                name += f" ({wording.brief(transition.failing.judgement)})"
            name += doubt
        is_break = change.after.outcome and transition.kind == "broke"
        message = printable(change.after.judgement.summary) if is_break else ""
        groups.setdefault((title, str(change.view)), {}).setdefault(message, []).append(name)
    several_views = len({view for _, view in groups}) > 1
    for (title, view), by_message in groups.items():
        yield Text.assemble((title, "bold"), (f"  {view}" if several_views else "", "dim"))
        for message, names in by_message.items():
            text = textwrap.fill(
                ", ".join(names), 98, break_long_words=False, break_on_hyphens=False
            )
            yield Text(textwrap.indent(text, "  "))
            yield from [Text(f"    {message}", "dim")] if message else ()
    if any(change.transition.blame.status == "unknown" for change in changes):
        yield Text("* other packages changed too, and may be the cause; `bisect` finds out", "dim")
