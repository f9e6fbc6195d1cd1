"""What a stored file holds, beside the records of model/."""

from dataclasses import dataclass, field, replace
from typing import TypeVar

from matrix.model.lock import Resolution
from matrix.model.observation import Observation
from matrix.model.versions import Versions
from matrix.store.keys import measured_key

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
