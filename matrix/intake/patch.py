"""A unified diff, also as a commit mail carries it, and what it makes of a wheel's Python."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from matrix.errors import InputError
from matrix.intake.changes import is_native, places
from matrix.intake.reports.blocks import mail_body

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_ABSENT = "/dev/null"
_MOST_SHOWN = 30


@dataclass(frozen=True)
class Hunk:
    header: str
    start: int
    lines: list[str]

    def side(self, sign: str, context: int) -> list[str]:
        """The old or the new lines, with at most so many unchanged ones at each end."""
        changed = [n for n, line in enumerate(self.lines) if line[0] != " "] or [0]
        kept = self.lines[max(0, changed[0] - context) : changed[-1] + 1 + context]
        return [line[1:] for line in kept if line[0] in (" ", sign)]


@dataclass(frozen=True)
class FileChange:
    old: str
    new: str
    hunks: list[Hunk] = field(default_factory=list)

    @property
    def path(self) -> str:
        return self.old if self.new == _ABSENT else self.new


class Patch:
    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.changes = list(_changes(deque(mail_body(text, name).split("\n")), name))
        if not self.changes:
            raise InputError(f"{name} holds no diff; write one with `git diff` or `git show`")

    @property
    def native(self) -> list[str]:
        """The hunks that take a build."""
        return [
            f"{change.path} {hunk.header}"
            for change in self.changes
            if is_native(change.path)
            for hunk in change.hunks
        ]

    def applied(self, wheel: Mapping[str, str], where: str) -> dict[str, str | None]:
        """The files that change. A series may change one several times."""
        place = places((path for each in self.changes for path in (each.old, each.new)), wheel)
        files: dict[str, str | None] = dict(wheel)
        for change in [each for each in self.changes if each.path in place]:
            text = files.get(place.get(change.old, ""))
            if (text is None) != (change.old == _ABSENT) or (
                text is None and files.get(place[change.path])
            ):
                has = "has no" if change.old != _ABSENT else "already has"
                raise InputError(
                    f"{self.name} does not apply to {where}, which {has} {change.path}"
                )
            lines = (text or "").split("\n")
            for hunk in reversed(change.hunks):
                if not _apply(hunk, lines):
                    raise self._refusal(change, hunk, lines, where)
            files.pop(place.get(change.old, ""), None)
            if change.new != _ABSENT:
                files[place[change.new]] = "\n".join(lines)
        return {
            name: files.get(name)
            for name in files | dict(wheel)
            if files.get(name) != wheel.get(name)
        }

    def _refusal(self, change: FileChange, hunk: Hunk, lines: list[str], where: str) -> InputError:
        why = (
            "it has this hunk already"
            if _found(hunk.side("+", 3), lines)
            else "this hunk does not fit"
        )
        error = InputError(
            f"{self.name} does not apply to {where}, as {why}: {change.path} {hunk.header}"
        )
        for line in hunk.lines[:_MOST_SHOWN]:
            error.add_note(line)
        return error


def _apply(hunk: Hunk, lines: list[str]) -> bool:
    """At the nearest place that has all its context, or else the only one that has some."""
    for context in (len(hunk.lines), 2, 1):
        old, new = hunk.side("-", context), hunk.side("+", context)
        found = _found(old, lines) if old else [hunk.start]
        whole = context == len(hunk.lines)
        if found and (whole or (len(found) == 1 and not _found(hunk.side("+", 3), lines))):
            at = min(found, key=lambda start: abs(start + 1 - hunk.start))
            lines[at : at + len(old)] = new
            return True
    return False


def _found(wanted: list[str], lines: list[str]) -> list[int]:
    """Blanks at a line's end do not count, as mail and editors drop them."""
    wanted, lines = [x.rstrip() for x in wanted], [x.rstrip() for x in lines]
    starts = (n for n, line in enumerate(lines) if wanted and line == wanted[0])
    return [n for n in starts if lines[n : n + len(wanted)] == wanted]


def _changes(lines: deque[str], name: str) -> Iterator[FileChange]:
    change, renamed = None, ""
    while lines:
        line = lines.popleft()
        if line.startswith("--- ") and (new := _whole(lines, line, "+++ ")):
            yield (change := FileChange(_path(new[0]), _path(new[1])))
        elif line == "similarity index 100%":
            renamed = lines.popleft().removeprefix("rename from ")
            yield FileChange(renamed, lines.popleft().removeprefix("rename to "))
        elif (found := _HUNK.match(line)) and change:
            old, added = (int(count or 1) for count in found.groups()[1:])
            if not (body := _body(lines, line, old, added)):
                raise InputError(
                    f"{name} is cut short or damaged in {change.path} {found[0]}; save it again"
                )
            change.hunks.append(Hunk(found[0], int(found[1]), body))


def _whole(lines: deque[str], first: str, second: str) -> tuple[str, str] | None:
    """A file's two header lines, either of which a mail may have wrapped after its mark."""
    if first == "--- " and lines:
        first += lines.popleft()
    if not lines or not lines[0].startswith(second):
        return None
    line = lines.popleft()
    return first, line + lines.popleft() if line == second and lines else line


def _path(header: str) -> str:
    return re.sub(r"^[ab]/", "", header[4:].partition("\t")[0].strip().strip('"'))


def _body(lines: deque[str], header: str, old: int, new: int) -> list[str]:
    """A mail wraps a long line after a blank, and its rest then starts with no sign."""
    body = [header]
    while lines:
        line = lines[0]
        if (
            line[:1] not in " +-\\"
            and body[-1].endswith(" ")
            and body[-1].strip()
            and not line.startswith(("@@ ", "diff "))
        ):
            body[-1] += lines.popleft()
        elif (old <= 0 and new <= 0) or line[:1] not in " +-\\":
            break
        elif not (line := lines.popleft() or " ").startswith("\\"):
            old, new = old - (line[0] != "+"), new - (line[0] != "-")
            body.append(line)
    return [] if old or new else body[1:]
