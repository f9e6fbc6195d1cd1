"""Cells as data: JSON objects, and a pandas table for CSV."""

import time
from collections.abc import Iterable, Iterator
from functools import cache
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import msgspec

from matrix.lock import as_pins
from matrix.report.cells import Cell

if TYPE_CHECKING:
    import pandas

_COLUMNS = [
    *("repro", "case", "operator", "package", "version", "pins", "python", "platform"),
    *("resolution", "verdict", "flaky", "outcome", "stage", "summary", "observed", "lock_id"),
]


def instant(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def record(cell: Cell) -> dict[str, Any]:
    setting, judgement = cell.setting, cell.judgement
    package, lock = cell.repro.package, setting.lock.packages if setting.lock else {}
    return {
        "repro": cell.repro.name,
        "case": cell.case,
        "package": package or None,
        "version": setting.asked.get(package) or lock.get(package),
        "pins": setting.asked,
        "lock": lock,
        "lock_id": setting.lock.id if setting.lock else None,
        "local_builds": setting.builds,
        "python": setting.python,
        "platform": setting.view.platform,
        "resolution": setting.view.mode,
        "verdict": judgement.verdict,
        "summary": judgement.summary,
        "flaky": judgement.flaky,
        "attempts": judgement.attempts,
        "operator": cell.operator or None,
        "stage": cell.stage or None,
        "outcome": cell.outcome,
        "observed": instant(cell.time),
    }


def json_lines(cells: Iterable[Cell]) -> Iterator[str]:
    """A JSON list, an object to a line."""
    opening = "[\n"
    for cell in cells:
        yield opening + msgspec.json.encode(record(cell)).decode()
        opening = ",\n"
    yield "\n]\n" if opening != "[\n" else "[]\n"


def table(cells: Iterable[Cell]) -> "pandas.DataFrame":
    import pandas

    pins = cache(lambda setting: " ".join(as_pins(setting.pins)))
    row = itemgetter(*_COLUMNS)
    rows = [row(record(cell) | {"pins": pins(cell.setting)}) for cell in cells]
    return pandas.DataFrame(rows, columns=_COLUMNS, dtype=object)


def csv_text(cells: Iterable[Cell]) -> str:
    """A spreadsheet would run text that starts like a formula, so that gets a leading quote."""
    frame = table(cells).map(cache(_defused))
    return frame.to_csv(index=False, lineterminator="\n")


def _defused(value: Any) -> Any:
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value
