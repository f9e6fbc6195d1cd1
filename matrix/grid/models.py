"""Tabulate each model across runtimes and releases, and list the operators that block it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product

from matrix.core.measure import LATENCY, Estimate
from matrix.grid.cells import Cell, Results, View
from matrix.grid.reader import Reader
from matrix.grid.rows import tables
from matrix.judge.outcome import outcome_of


@dataclass(frozen=True, kw_only=True)
class Blockers:
    """The operators that keep a model from working in one environment."""

    operators: dict[str, str]
    """The outcome of each failing operator, in the order that the operators were reached."""
    complete: bool
    """Whether the rest of the model works once these operators are excluded."""


@dataclass(frozen=True, kw_only=True)
class RuntimeResult:
    """How one release of one runtime ran a model."""

    cell: Cell
    version: str
    condition: str
    """The other pins that the result depends on."""
    latency: Estimate | None
    """The median seconds of one inference, between the fastest and the slowest."""
    measured: float
    """When the latency was measured. Only latencies of one command are compared."""

    @property
    def outcome(self) -> str:
        cell = self.cell
        if cell.state in {"pass", "bug"}:
            return outcome_of(cell.judgement, cell.repro.details.get("unsupported", ()))
        return "flaky" if cell.state == "flaky" else "not tested"


def runtime_results(reader: Reader, results: Results) -> list[RuntimeResult]:
    """Return a model's result on each release of its runtime."""
    latencies = {
        series.locks[version]: (level, series.time)
        for series in reader.store.series(results.repro.code)
        if series.measure.what == LATENCY
        for version, level in series.levels.items()
    }
    found = []
    for table in tables(results.cells):
        for row, version in product(table.rows, table.versions):
            if cell := row.cells.get(version):
                latency, measured = latencies.get(cell.setup.lock_id, (None, 0))
                found.append(
                    RuntimeResult(
                        cell=cell,
                        version=version,
                        condition=row.condition,
                        latency=latency,
                        measured=measured,
                    )
                )
    return found


def by_model(results: Iterable[RuntimeResult]) -> dict[tuple[str, View], list[RuntimeResult]]:
    """Group results by model and view, and keep only each group's newest set of latencies."""
    groups: dict[tuple[str, View], list[RuntimeResult]] = {}
    for each in sorted(results, key=lambda each: each.cell.repro.package):
        groups.setdefault((each.cell.subject.traits.model, each.cell.setup.view), []).append(each)
    return {
        key: [each if each.measured == newest else replace(each, latency=None) for each in group]
        for key, group in sorted(groups.items())
        for newest in [max(each.measured for each in group)]
    }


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
