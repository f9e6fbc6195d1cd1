"""Small things that many messages do with words and numbers."""

import re

_COLOUR = re.compile(r"\x1b(\[[0-9;?]*[A-Za-z])?")
_LINE_LENGTH = 200


def plain(text: str) -> str:
    return _COLOUR.sub("", text)


def one_line(text: str) -> str:
    line = " ".join(text[:2000].split())
    if not line.isprintable():
        line = " ".join("".join(c if c.isprintable() else " " for c in line).split())
    return line if len(line) <= _LINE_LENGTH else line[: _LINE_LENGTH - 3] + "..."


def size(count: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if count >= scale:
            return f"{count / scale:.{0 if count >= 100 * scale else 1}f} {unit}"
    return f"{count / 1e3:.0f} kB"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(*parts: str | None, by: str = ", ") -> str:
    """The parts that are not empty."""
    return by.join(filter(None, parts))
