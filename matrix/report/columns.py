"""Rows of text as aligned lines."""

from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

_WIDE = 100_000
"""Lines are never wrapped, so that they can be searched for or pasted."""


def columns(rows: Iterable[Sequence[str | Text]], indent: int = 0) -> Iterator[Text]:
    from rich.console import Console  # slow to import, and --json does without
    from rich.table import Table

    table = Table.grid(padding=(0, 2, 0, 0))
    for row in rows:
        table.add_row(*map(Text.assemble, row))
    for segments in Console(width=_WIDE).render_lines(table, pad=False):
        line = Text.assemble(" " * indent, *((each.text, each.style or "") for each in segments))
        line.rstrip()
        yield line
