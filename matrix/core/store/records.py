"""Record types that only the store uses, and upgrades from older formats."""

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
    """A package's releases for one Python and platform, as last seen on the index."""

    package: str
    versions: tuple[str, ...]
    python: str
    platform: str
    unavailable: dict[str, str] = field(default_factory=dict)
    """Every other release -> the reason why it is not in `versions`."""


@dataclass(frozen=True, kw_only=True)
class Runs:
    """A batch of observations of one repro's code in one lock."""

    code: str
    lock: str
    installed: Versions
    """The versions that the environment really held."""
    observations: tuple[Observation, ...]


@dataclass(frozen=True, kw_only=True)
class SideFiles:
    """The data files that a repro needs, stored so that the site can offer them."""

    contents: dict[str, bytes]
    left_out: tuple[str, ...] = ()
    """The files that are too large to keep, are hidden, or hold a secret or a path of the user's.
    """
    private: tuple[str, ...] = ()
    """The files that git does not track and the header does not list as public."""


def from_format_2(record: T) -> T:
    """Bring a record of format 1 or 2 up to date."""
    if isinstance(record, Resolution) and record.reason.startswith("conflict:"):
        # Format 1 marked a conflict only by the reason's first word.
        return replace(record, conflict=True)
    if isinstance(record, SideFiles):  # The old formats never checked that the files were public.
        return replace(record, contents={}, private=tuple(record.contents))
    if isinstance(record, Runs) and any(run.script_seconds for run in record.observations):
        runs = (replace(run, settings=measured_key(run.settings)) for run in record.observations)
        return replace(record, observations=tuple(runs))
    return record


def repro_from_format_2(fields: dict[str, Any]) -> Repro:
    """Convert a repro of format 1 or 2, which had top-level fields for every kind of subject."""
    kinds = {"tests": "tests", "suite": "suite", "reference": "model", "pytest": "pytest"}
    moved = ("tests", "unsupported", "cases_from", "conditions", "reference", "measure")
    changes = {
        "kind": next((kinds[key] for key in kinds if fields.get(key)), "script"),
        "details": {key: fields[key] for key in moved if fields.get(key)},
        "private": bool(fields.get("tests") or fields.get("projects")),
    }
    return msgspec.convert(fields | changes, Repro)
