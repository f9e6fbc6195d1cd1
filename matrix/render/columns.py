"""Align rows of text in columns. A rich table would take ten times as long to lay out."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.text import Text


def columns(rows: Iterable[Sequence[str | Text]], indent: int = 0) -> Iterator[Text]:
    """Yield each row as an aligned line, never wrapped, so that it can be searched or pasted."""
    rows = list(rows)
    lengths = [[cell_len(str(cell)) for cell in row] for row in rows]
    widths = [max(column) + 2 for column in zip_longest(*lengths, fillvalue=0)]
    for row, row_lengths in zip(rows, lengths, strict=True):
        line = Text(" " * indent)
        for cell, length, width in zip(row, row_lengths, widths, strict=False):
            line.append(cell).append(" " * (width - length))
        line.rstrip()
        yield line
