"""A unified diff, also as a commit mail carries it, and what it makes of a wheel's Python."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from matrix.errors import InputError
from matrix.intake.changes import is_native, is_shipped, places
from matrix.intake.reports.blocks import mail_body
from matrix.plumbing.text import plain

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_EMPTY_FILE = re.compile(r"index (?:(0+)\.\.e69de29|e69de29\w*\.\.0+$)")
_ABSENT = "/dev/null"
_MOST_SHOWN = 30


@dataclass(frozen=True)
class Hunk:
    header: str
    start: int
    lines: list[str]

    def side(self, sign: str) -> list[str]:
        """The old or the new lines."""
        return [line[1:] for line in self.lines if line[0] in (" ", sign)]


@dataclass(frozen=True)
class FileChange:
    path: str
    source: str | None
    """The file that it starts from, which is its own unless it is new, moved or copied."""
    gone: str = ""
    """The file that is no longer there afterwards."""
    hunks: list[Hunk] = field(default_factory=list)


class Patch:
    def __init__(self, text: str, name: str) -> None:
        self.name = name
        texts = mail_body(text, name), text  # a mail may have it as an attachment
        parsed = (list(_changes(deque(plain(each).split("\n")), name)) for each in texts)
        self.changes = next(filter(None, parsed), list[FileChange]())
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

    def left_out(self, wheel: Mapping[str, str]) -> list[str]:
        """Its other files that may matter to a wheel, and are not this one's Python."""
        paths = [each.path for each in self.changes if is_shipped(each.path)]
        place = places(paths, wheel)
        return [path for path in paths if path not in place and not is_native(path)]

    def applied(self, wheel: Mapping[str, str], where: str) -> dict[str, str | None]:
        """The files that change. A series may change one several times."""
        place = places((p for c in self.changes for p in (c.path, c.source or "")), wheel)
        files = dict(wheel)
        for change in [each for each in self.changes if each.path in place]:
            name, source = place[change.path], place.get(change.source or "", "")
            refusal = f"{self.name} does not apply to {where}, as"
            if change.source and source not in files:
                raise InputError(f"{refusal} it has no {change.source}")
            if source != name and files.get(name):
                raise InputError(f"{refusal} it has {change.path} already")
            # A copy is of the file as it was before the patch.
            before = wheel if change.source != change.path and source in wheel else files
            lines = before.get(source, "").split("\n")
            for hunk in reversed(change.hunks):
                _apply(hunk, lines, refusal, change.path)
            files[name] = "\n".join(lines)
            files.pop(place.get(change.gone, ""), None)
        return {n: files.get(n) for n in files | dict(wheel) if files.get(n) != wheel.get(n)}


def _apply(hunk: Hunk, lines: list[str], refusal: str, path: str) -> None:
    """At the nearest place that has all its context. With less, it could land in other code."""
    old, new = hunk.side("-"), hunk.side("+")
    if not (found := _found(old, lines) if old else [hunk.start]):
        why = "it has this hunk already" if _found(new, lines) else "this hunk does not fit"
        error = InputError(f"{refusal} {why}: {path} {hunk.header}")
        for line in hunk.lines[:_MOST_SHOWN]:
            error.add_note(line)
        raise error
    at = min(found, key=lambda start: abs(start + 1 - hunk.start))
    lines[at : at + len(old)] = new


def _found(wanted: list[str], lines: list[str]) -> list[int]:
    """Blanks at a line's end do not count, as mail and editors drop them."""
    wanted, lines = [x.rstrip() for x in wanted], [x.rstrip() for x in lines]
    starts = (n for n, line in enumerate(lines) if wanted and line == wanted[0])
    return [n for n in starts if lines[n : n + len(wanted)] == wanted]


def _changes(lines: deque[str], name: str) -> Iterator[FileChange]:
    change, heading, moved = None, "", False
    while lines:
        line = lines.popleft()
        if line.startswith("diff "):
            heading, moved = line, False
        elif (found := re.fullmatch("(rename|copy) from (.+)", line)) and heading and lines:
            path, moved = lines.popleft().removeprefix(f"{found[1]} to "), True
            yield (change := FileChange(path, found[2], found[2] if found[1] == "rename" else ""))
        elif found := _EMPTY_FILE.match(line):  # git shows no hunk for one
            path = heading.rpartition(" b/")[2]
            yield FileChange(path, None) if found[1] else FileChange(path, path, path)
        elif line.startswith("--- ") and (names := _whole(lines, line, "+++ ")) and not moved:
            old, new = map(_path, names)
            fresh = old == _ABSENT or bool(lines and lines[0].startswith("@@ -0,0 "))
            yield (
                change := FileChange(old, old, old)
                if new == _ABSENT
                else FileChange(new, None if fresh else new)
            )
        elif (found := _HUNK.match(line)) and change:
            if not (body := _body(lines, line, int(found[2] or 1), int(found[3] or 1))):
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
