"""Format words and numbers for messages."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

_COLOUR = re.compile(r"\x1b(\[[0-9;?]*[A-Za-z])?")
_LINE_LENGTH = 200


def plain(text: str) -> str:
    """Strip ANSI escape codes."""
    return _COLOUR.sub("", text)


def one_line(text: str) -> str:
    """Collapse a text to one printable line of limited length."""
    line = " ".join(text[:2000].split())
    if not line.isprintable():
        line = " ".join("".join(c if c.isprintable() else " " for c in line).split())
    return line if len(line) <= _LINE_LENGTH else line[: _LINE_LENGTH - 3] + "..."


def size(count: float) -> str:
    """Format a number of bytes, such as `1.5 GB`."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if count >= scale:
            return f"{count / scale:.{0 if count >= 100 * scale else 1}f} {unit}"
    return f"{count / 1e3:.0f} kB"


def about(seconds: float) -> str:
    """Put an estimated time in words.

    >>> about(20), about(100), about(3 * 3600)
    ('under a minute', 'about 2 minutes', 'about 3 hours')
    """
    if seconds < 50:
        return "under a minute"
    count, unit = (seconds / 60, "minute") if seconds < 7200 else (seconds / 3600, "hour")
    return f"about {plural(round(count), unit)}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 3) -> str:
    """List the first few names, and count the rest.

    >>> some_of("abcde")
    'a, b, c and 2 more'
    """
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def with_a_failure(failures: Mapping[str, str]) -> str:
    """Name the first failure with its message, and count the others."""
    first, *others = failures
    return f"{first} ({failures[first]})" + (f" and {len(others):,} more" if others else "")


def joined(*parts: str | None, by: str = ", ") -> str:
    """Join the parts that are not empty."""
    return by.join(filter(None, parts))


def matches_any(globs: Sequence[str], *names: str) -> bool:
    """Tell whether some glob matches one of the names, in any case. With no globs, all match.

    >>> matches_any(["reduce*"], "ReduceMax"), matches_any(["Sign"], "sign+nan")
    (True, False)
    """
    return not globs or any(fnmatchcase(n.lower(), g.lower()) for n in names for g in globs)
