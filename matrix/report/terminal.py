"""The matrix in the terminal: repros against releases, and suites by operator."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from matrix.lock import version_key
from matrix.outcome import OUTCOMES, Outcome
from matrix.progress import plural
from matrix.report import wording
from matrix.report.cells import Cell
from matrix.report.changes import Finding
from matrix.report.logs import printable
from matrix.report.operators import Support, changed, tally
from matrix.report.rows import Row, Table, tables

STYLES = {
    "pass": "green",
    "bug": "bold red",
    "flaky": "bold magenta",
    "other": "yellow",
    "untestable": "dim",
    "untested": "dim",
}


def grid_lines(cells: Sequence[Cell], width: int) -> Iterator[Text]:
    found = tables(cells)
    states = [cell.state for cell in cells]
    counts = ", ".join(f"{states.count(state)} {state}" for state in STYLES if state in states)
    repros = len({cell.repro.name for cell in cells})
    yield Text(f"{plural(repros, 'repro')} in {plural(len(cells), 'cell')}: {counts}", "bold")
    view = None
    for table in found:
        if table.view != view:
            view = table.view
            yield Text(f"\n{view}", "dim")
        else:
            yield Text()
        yield from _table(table, width)


def _table(table: Table, width: int) -> Iterator[Text]:
    """Releases that do not fit beside each other go on in a further block."""
    labels = [_label(row) for row in table.rows]
    first = max(len(table.package), *map(len, labels)) + 2
    widths = {
        version: 2
        + max(
            len(version), *(len(r.cells[version].state) for r in table.rows if version in r.cells)
        )
        for version in table.versions
    }
    blocks: list[list[str]] = [[]]
    for version in table.versions:
        if blocks[-1] and first + sum(map(widths.__getitem__, [*blocks[-1], version])) > width:
            blocks.append([])
        blocks[-1].append(version)
    for block in blocks:
        heads = "".join(version.ljust(widths[version]) for version in block)
        yield Text(f"{table.package:<{first}}{heads}".rstrip(), "bold")
        for label, row in zip(labels, table.rows, strict=True):
            shown = {version: row.cells[version] for version in block if version in row.cells}
            if not shown:
                continue
            line = Text(label.ljust(first))
            for version in block:
                state = shown[version].state if version in shown else "-"
                line.append(state.ljust(widths[version]), STYLES.get(state, "dim"))
            line.append(Row(cells=shown).telling.judgement.summary, "dim")
            line.truncate(max(width, first + len(heads) + 32), overflow="ellipsis")
            line.rstrip()
            yield line


def _label(row: Row) -> str:
    return printable(row.newest.label) + (f" [{row.condition}]" if row.condition else "")


def support_lines(support: Support, *, every_operator: bool) -> Iterator[Text]:
    """Counts by release, then the operators: those that changed or mislead, or else all."""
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
        texts = [_share(count) for count in counts]
        if every_operator or changed(by_release) or any("!" in text for text in texts):
            rows.append([printable(operator), *texts])
    if rows:
        yield Text()
        yield from _columns([["operator (cases that work)", *versions], *rows])
    if hidden := len(support.operators) - len(rows):
        yield Text(
            f"  {plural(hidden, 'more operator')} with no change, wrong result or crash "
            "(--all lists them)",
            "dim",
        )


def _share(count: Counter[Outcome]) -> str:
    tested = count.total() - count["not tested"]
    alarms = [f"{count[name]} {name.split()[0]}!" for name in OUTCOMES[:2] if count[name]]
    return " ".join([f"{count['works']}/{tested}" if tested else "-", *alarms])


def _columns(rows: Sequence[Sequence[str]]) -> Iterator[Text]:
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        line = Text("  " + "".join(map(str.ljust, row, widths)).rstrip(), "" if number else "bold")
        line.highlight_regex(r"\d+ \w+!", "bold red")
        yield line


def finding_lines(findings: Sequence[Finding]) -> Iterator[Text]:
    """What each step between releases fixed and broke."""
    groups: dict[tuple[str, str], list[str]] = {}
    failures: dict[str, set[str]] = {}
    for finding in findings:
        sides = (finding.before.judgement, finding.after.judgement)
        bugs = (side.failure for side in sides if side.verdict == "bug")
        failures.setdefault(finding.after.label, set()).update(bugs)
    for finding in sorted(
        findings,
        key=lambda f: (
            f.view,
            f.transition.package,
            version_key(f.transition.after),
            f.transition.kind,
        ),
    ):
        transition, name = finding.transition, printable(finding.after.case or "")
        if not finding.after.outcome:
            name = printable(finding.after.label)
        elif transition.kind != "fixed":
            name += f" ({finding.after.outcome})"
        if transition.blame.status == "elsewhere":
            name += f" (caused by {', '.join(transition.blame.cause)})"
        title = f"{transition.kind} {wording.span(transition)}"
        doubt = "*" * (transition.blame.status == "unknown")
        if finding.after.outcome:
            title = f"{finding.after.repro.name}: {title}{doubt}"
        else:
            failing = transition.failing.judgement
            name += f" ({wording.brief(failing)})" * (len(failures[finding.after.label]) > 1)
            name += doubt
        groups.setdefault((title, str(finding.view)), []).append(name)
    several_views = len({view for _, view in groups}) > 1
    for (title, view), names in groups.items():
        yield Text.assemble((title, "bold"), (f"  {view}" if several_views else "", "dim"))
        yield Text(
            textwrap.indent(textwrap.fill(", ".join(names), 98, break_long_words=False), "  ")
        )
    if any(finding.transition.blame.status == "unknown" for finding in findings):
        yield Text(
            "* cause unconfirmed: other packages moved too, which `bisect` looks into", "dim"
        )
