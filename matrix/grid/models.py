"""Tabulate models against releases, and list the operators that block each model."""

from collections.abc import Iterable
from dataclasses import dataclass

from matrix.grid.cells import Cell, Reader
from matrix.grid.rows import Table, tables


@dataclass(frozen=True, kw_only=True)
class Blockers:
    """The operators that keep a model from working in one environment."""

    operators: dict[str, str]
    """The outcome of each failing operator, in the order that the operators were reached."""
    complete: bool
    """Whether the rest of the model works once these operators are excluded."""


def model_tables(cells: Iterable[Cell]) -> list[Table]:
    return tables(cell for cell in cells if cell.subject.traits.reference)


def blockers(reader: Reader, cell: Cell) -> Blockers | None:
    """Return what blocks a model's cell, or None unless it fails and has been explained.

    A failing group of nodes is listed under its last node's operator, where the fault appears.
    """
    lock = cell.setup.lock if cell.judgement.verdict == "bug" else None
    if not (explained := lock and reader.store.explanation(cell.repro.code, lock)):
        return None
    operators: dict[str, str] = {}
    for *before, last in explained.groups:
        operators.setdefault(last.op, f"{last.outcome}, in a group" if before else last.outcome)
    return Blockers(operators=operators, complete=not explained.doubt)
