"""Format the check of a project's lower bounds, with the edit that corrects pyproject.toml."""

import difflib
import re
from collections.abc import Iterator, Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from rich.text import Text

from matrix.core.utils.text import joined, some_of
from matrix.core.versions import applying, version_key
from matrix.render.columns import columns
from matrix.render.logs import printable
from matrix.subjects.project.range_text import declared
from matrix.subjects.project.ranges import Range

_STRING = re.compile(r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'""")
_LOWER_BOUND = re.compile(r"(>=|~=|>)\s*([\w.!+]+)")


def needed_floor(tested: Range) -> str | None:
    """Return the lowest release that passes, if the declared lower bound admits failing ones."""
    too_low = any(finding.kind == "floor too low" for finding in tested.findings)
    return tested.with_verdict("pass")[0] if too_low else None


def floor_lines(name: str, python: str, ranges: Sequence[Range], edit: str) -> Iterator[Text]:
    """Yield the lines that `matrix ranges --floors` prints."""
    yield Text(printable(f"{name}: on Python {python}, {headline(ranges)}"), "bold")
    yield Text()
    heads = [Text(head, "bold") for head in ("dependency", "declared", "lower bound")]
    rows = ([r.package, declared(r) or "any", printable(_verdict(r, python))] for r in ranges)
    yield from columns([heads, *rows], indent=2)
    if edit:
        yield from (Text(), *(Text(printable(line)) for line in edit.splitlines()))


def headline(ranges: Sequence[Range]) -> str:
    wrong = [each.package for each in ranges if each.wrong]
    bounded = [each for each in ranges if each.releases and not each.wrong]
    unsure = [each.package for each in bounded if _lowest(each) not in each.with_verdict("pass")]
    return joined(
        f"the lower bound is too low for {', '.join(wrong)}" if wrong else "",
        f"cannot tell for {', '.join(unsure)}" if unsure else "",
        by="; ",
    ) or ("the tests pass on every lower bound" if bounded else "no lower bound was tested")


def floor_edit(path: str, text: str, python: str, ranges: Sequence[Range]) -> str:
    """Return the diff of a pyproject.toml that raises the lower bounds that are too low."""
    floors = {each.package: floor for each in ranges if (floor := needed_floor(each))}

    def raised(string: re.Match[str]) -> str:
        try:
            requirement = Requirement(string[0][1:-1].replace('\\"', '"'))
        except InvalidRequirement:
            return string[0]
        floor = floors.get(canonicalize_name(requirement.name))
        versions, semicolon, marker = string[0].partition(";")
        bound = _LOWER_BOUND.search(versions)
        if not (floor and bound and applying([str(requirement)], python)):
            return string[0]
        if version_key(bound[2]) >= version_key(floor):
            return string[0]
        # `~=` also sets an upper bound, which depends on how many numbers it has.
        series = f",=={bound[2].rpartition('.')[0]}.*" if bound[1] == "~=" else ""
        return versions.replace(bound[0], f">={floor}{series}") + semicolon + marker

    before, after = text.splitlines(True), _STRING.sub(raised, text).splitlines(True)
    return "".join(difflib.unified_diff(before, after, f"a/{path}", f"b/{path}"))


def _lowest(tested: Range) -> str:
    return next(iter(tested.releases))


def _verdict(tested: Range, python: str) -> str:
    if not tested.releases:
        return (
            "not tested: no release has a wheel"
            if tested.unavailable and tested.has_floor
            else "none"
        )
    lowest, result = next(iter(tested.releases.items()))
    if floor := needed_floor(tested):
        finding = next(each for each in tested.findings if each.kind == "floor too low")
        failure = f"{finding.releases[-1]} fails {some_of(finding.tests, 1)}: {finding.why}"
        return f"raise it to {floor}; {failure}"
    if result.verdict != "pass":
        return f"{result.verdict} on {lowest}: {result.why}"
    older = any(version_key(v) < version_key(lowest) for v in tested.unavailable)
    return joined(
        f"{lowest} passes",
        f"older releases have no wheel for Python {python}, and were not tested" if older else "",
        *tested.notes,
        by="; ",
    )
