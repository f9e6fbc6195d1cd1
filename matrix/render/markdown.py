"""Build Markdown that is safe to fill with untrusted text.

Such text goes only in code spans and fences that are longer than any run of backticks in it, so it
cannot add markup, close a collapsed section or mention anyone.
"""

import re
from collections.abc import Iterable, Sequence

from matrix.render.logs import printable


def fold(title: str, body: str) -> str:
    """Return a collapsed section that opens when its title is clicked."""
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _ticks(text: str, least: int) -> str:
    """Return at least `least` backticks, and more than any run of backticks in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def span(text: str) -> str:
    """Return the text as an inline code span on one line, or "" if it is blank."""
    text = " ".join(printable(text).split())
    pad = " " if "`" in text else ""
    return f"{_ticks(text, 1)}{pad}{text}{pad}{_ticks(text, 1)}" if text else ""


def fence(text: str, language: str) -> str:
    return f"{_ticks(text, 3)}{language}\n{printable(text)}\n{_ticks(text, 3)}"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (
        [cell.replace("|", "\\|") for cell in row] for row in (heads, ["---"] * len(heads), *rows)
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
