"""Format a project's declared and passing version ranges for the terminal and as JSON."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from matrix.core.utils.text import joined, plural, some_of, with_a_failure
from matrix.core.versions import version_key
from matrix.render.columns import columns
from matrix.render.document import labelled
from matrix.render.logs import printable
from matrix.subjects.project.ranges import Finding, Range


def range_lines(name: str, python: str, ranges: Sequence[Range]) -> Iterator[Text]:
    """Yield the lines that `matrix ranges` prints."""
    yield Text(printable(f"{name}: on Python {python}, {_headline(ranges)}"), "bold")
    yield Text()
    heads = [Text(head, "bold") for head in ("dependency", "declared", "passes")]
    rows = ([each.package, declared(each) or "any", _passes(each)] for each in ranges)
    yield from columns([heads, *rows], indent=2)
    for each in ranges:
        lines = [
            *((found.kind, _finding(found)) for found in each.findings),
            *(("not tested", line) for line in not_tested(each, python)),
            *(("note", note) for note in each.notes),
        ]
        if lines:
            yield from (Text(), Text(each.package, "bold"))
            yield from columns(([Text(label, "dim"), printable(text)] for label, text in lines), 2)
    if red := _always_red(ranges):
        yield from (
            Text(),
            labelled("note", f"red on every release, and left aside: {with_a_failure(red)}"),
        )


def ranges_json(name: str, python: str, ranges: Sequence[Range], **more: str) -> str:
    dependencies = [
        {
            "package": each.package,
            "declared": declared(each),
            "passing": each.passing or None,
            "findings": [found._asdict() for found in each.findings],
            "releases": [{"version": v, **seen._asdict()} for v, seen in each.releases.items()],
            "not_tested": list(not_tested(each, python)),
            "notes": each.notes,
        }
        for each in ranges
    ]
    document = {"format": 1, "repro": name, "python": python, "answer": _headline(ranges)} | more
    return json.dumps(
        document | {"dependencies": dependencies, "red": list(_always_red(ranges))}, indent=2
    )


def declared(version_range: Range) -> str:
    """Return the declared specifier as text, with its lower bound first."""
    order = {">": 0, "~": 0, "=": 0, "<": 1, "!": 2}
    return ",".join(
        sorted(map(str, version_range.declared), key=lambda text: (order[text[0]], text))
    )


def not_tested(version_range: Range, python: str) -> Iterator[str]:
    """Yield a line for each run of releases that were unavailable, undecided or only inferred."""
    versions = sorted([*version_range.unavailable, *version_range.releases], key=version_key)
    for why, group in groupby(versions, key=version_range.unavailable.get):
        if why:
            reason = f"no wheel for Python {python}; try --python" if why == "no wheel" else why
            yield f"{_releases(list(group))}: {reason}"
    releases = version_range.releases
    for unsure, group in groupby(releases, key=lambda v: releases[v].verdict == "cannot tell"):
        if unsure:
            undecided = list(group)
            yield f"{_releases(undecided)}: {releases[undecided[0]].why}"
    if inferred := [
        v for v, each in releases.items() if not each.ran and each.verdict != "cannot tell"
    ]:
        yield f"{some_of(inferred, 8)}, taken to do as those on both sides; --all runs them"


def _headline(ranges: Sequence[Range]) -> str:
    unsure = [each.package for each in ranges if not each.passing and not each.wrong]
    wrong = [each.package for each in ranges if each.wrong]
    red = len(_always_red(ranges))
    aside = f" (without {plural(red, 'test')} that no release passes)" if red else ""
    headline = (
        joined(
            f"the declared range is too wide for {', '.join(wrong)}" if wrong else "",
            f"cannot tell for {', '.join(unsure)}" if unsure else "",
            by="; ",
        )
        or "no declared release was found to fail"
    )
    return headline + aside


def _passes(version_range: Range) -> str:
    doubt = "  (of those that could tell)" if version_range.with_verdict("cannot tell") else ""
    return version_range.passing + doubt if version_range.passing else "none found"


def _finding(finding: Finding) -> str:
    if not finding.tests:
        return f"{_releases(finding.releases)}: the tests pass"
    return f"{_releases(finding.releases)}: {some_of(finding.tests, 1)}: {finding.why}"


def _releases(versions: Sequence[str]) -> str:
    if len(versions) < 3:
        return " and ".join(versions)
    return f"{len(versions)} releases from {versions[0]} to {versions[-1]}"


def _always_red(ranges: Sequence[Range]) -> dict[str, str]:
    """Return the tests that fail on every release of every dependency, with their failures."""
    ran = [each for each in ranges if each.releases]
    if not ran:
        return {}
    return {name: why for name, why in ran[0].red.items() if all(name in each.red for each in ran)}
