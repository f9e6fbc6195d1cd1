"""What a stored file holds, beside the records of model/."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import msgspec

from matrix.core.lock import Resolution
from matrix.core.observation import Observation
from matrix.core.repro import Repro
from matrix.core.store.keys import measured_key
from matrix.core.versions import Versions

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Releases:
    package: str
    versions: tuple[str, ...]
    python: str
    platform: str
    unavailable: dict[str, str] = field(default_factory=dict)
    """The other releases, each with the reason why it is not among `versions`."""


@dataclass(frozen=True, kw_only=True)
class Runs:
    code: str
    lock: str
    installed: Versions
    """The versions that the environment really held."""
    observations: tuple[Observation, ...]


@dataclass(frozen=True, kw_only=True)
class SideFiles:
    """What a repro's code needs beside it, so that the site can offer it."""

    contents: dict[str, bytes]
    left_out: tuple[str, ...] = ()
    """Those that are too large to keep, hidden, or hold a secret or a path of the user's."""
    private: tuple[str, ...] = ()
    """Those that git does not track and the header does not list as public."""


def from_format_2(record: T) -> T:
    """Bring a record of format 1 or 2 up to date."""
    if isinstance(record, Resolution) and record.reason.startswith("conflict:"):
        return replace(record, conflict=True)  # Format 1 had only the reason's first word.
    if isinstance(record, SideFiles):  # Nothing had checked that they were public.
        return replace(record, contents={}, private=tuple(record.contents))
    if isinstance(record, Runs) and any(each.script_seconds for each in record.observations):
        runs = (replace(each, settings=measured_key(each.settings)) for each in record.observations)
        return replace(record, observations=tuple(runs))
    return record


def repro_from_format_2(fields: dict[str, Any]) -> Repro:
    """Formats 1 and 2 had a field on every repro for what each kind of subject needed."""
    kinds = {"tests": "tests", "suite": "suite", "reference": "model", "pytest": "pytest"}
    moved = ("tests", "unsupported", "cases_from", "conditions", "reference", "measure")
    changes = {
        "kind": next((kinds[key] for key in kinds if fields.get(key)), "script"),
        "details": {key: fields[key] for key in moved if fields.get(key)},
        "private": bool(fields.get("tests") or fields.get("projects")),
    }
    return msgspec.convert(fields | changes, Repro)
