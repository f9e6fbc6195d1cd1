"""What a stored file holds, beside the records of model/."""

from dataclasses import dataclass, field, replace

from matrix.model.lock import Resolution
from matrix.model.observation import Observation
from matrix.model.versions import Versions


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


def migrated(resolution: Resolution) -> Resolution:
    """Format 1 told a conflict by the reason's first word."""
    if resolution.reason.startswith("conflict:"):
        return replace(resolution, conflict=True)
    return resolution
