"""Export cells as data: JSON, CSV and pandas tables."""

import time
from collections.abc import Iterable, Iterator
from functools import cache
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import msgspec

from matrix.core.versions import as_pins
from matrix.grid.cells import Cell

if TYPE_CHECKING:
    import pandas

_KEYS = [
    *("repro", "case", "package", "version", "pins", "lock", "lock_id", "local_builds", "python"),
    *("platform", "resolution", "verdict", "summary", "flaky", "attempts", "operator", "stage"),
    *("outcome", "observed", "cpu", "model", "largest_error", "state"),
]
_COLUMNS = [
    *("repro", "case", "operator", "package", "version", "pins", "python", "platform"),
    *("resolution", "verdict", "flaky", "outcome", "stage", "summary", "observed", "lock_id"),
    *("cpu", "largest_error", "state"),
]


def instant(seconds: float) -> str:
    """Format a Unix time as an ISO 8601 timestamp in UTC."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def record(cell: Cell) -> dict[str, Any]:
    """Return a cell as a dictionary that can be written as JSON."""
    setup, judgement = cell.setup, cell.judgement
    package, lock = cell.repro.package, setup.lock.packages if setup.lock else {}
    return {
        "repro": cell.repro.name,
        "case": cell.case,
        "package": package or None,
        "version": setup.versions.get(package),
        "pins": setup.pins,
        "lock": lock,
        "lock_id": setup.lock_id or None,
        "local_builds": setup.builds,
        "python": setup.python,
        "platform": setup.view.platform,
        "resolution": setup.view.mode,
        "verdict": judgement.verdict,
        "summary": judgement.summary,
        "flaky": judgement.flaky,
        "attempts": judgement.runs,
        "operator": cell.operator or None,
        "stage": cell.stage or None,
        "outcome": cell.outcome,
        "observed": instant(cell.time),
        "cpu": "; ".join(judgement.cpus) or None,
        "model": cell.subject.traits.model or None,
        "largest_error": cell.largest_error,
        "state": cell.shown,
    }


def json_lines(cells: Iterable[Cell]) -> Iterator[str]:
    """Yield the pieces of a JSON array that has one cell on each line."""
    opening = "[\n"
    for cell in cells:
        yield opening + msgspec.json.encode(record(cell)).decode()
        opening = ",\n"
    yield "\n]\n" if opening != "[\n" else "[]\n"


def table(cells: Iterable[Cell]) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(map(record, cells), columns=_KEYS)


def _flat_table(cells: Iterable[Cell]) -> "pandas.DataFrame":
    import pandas

    pins = cache(lambda setup: " ".join(as_pins(setup.pins)))
    row = itemgetter(*_COLUMNS)

    def flat(cell: Cell) -> dict[str, Any]:
        # People read a CSV, so it must not call a pass what the pages do not.
        verdict = {"verdict": cell.state} if cell.judgement.verdict == "pass" else {}
        return record(cell) | verdict | {"pins": pins(cell.setup)}

    rows = [row(flat(cell)) for cell in cells]
    return pandas.DataFrame(rows, columns=_COLUMNS, dtype=object)


def csv_text(cells: Iterable[Cell]) -> str:
    """Return the cells as CSV, with text that looks like a formula escaped."""
    frame = _flat_table(cells).map(cache(_escape_formula))
    return frame.to_csv(index=False, lineterminator="\n")


def _escape_formula(value: Any) -> Any:
    """Prefix a quote to text that a spreadsheet would otherwise run as a formula."""
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value
