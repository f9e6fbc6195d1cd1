"""Models against releases, with the operators that block each."""

from collections.abc import Iterable
from dataclasses import dataclass

from matrix.grid.cells import Cell, Reader
from matrix.grid.rows import Table, tables


@dataclass(frozen=True, kw_only=True)
class Blockers:
    operators: dict[str, str]
    """Operator -> its outcome, in the order that they were met."""
    complete: bool
    """With these set aside, the rest of the model works."""


def model_tables(cells: Iterable[Cell]) -> list[Table]:
    return tables(cell for cell in cells if cell.subject.traits.reference)


def blockers(reader: Reader, cell: Cell) -> Blockers | None:
    """None unless it fails, and has been explained. A group counts for its last node's operator,
    which is the one that meets the fault."""
    lock = cell.setup.lock if cell.judgement.verdict == "bug" else None
    if not (explained := lock and reader.store.explanation(cell.repro.code, lock)):
        return None
    operators: dict[str, str] = {}
    for *before, last in explained.groups:
        operators.setdefault(last.op, f"{last.outcome}, in a group" if before else last.outcome)
    return Blockers(operators=operators, complete=not explained.doubt)
