"""What a stored file holds, beside the records of model/."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from matrix.model.lock import Resolution
from matrix.model.observation import Observation
from matrix.model.repro import Runnable
from matrix.model.versions import Versions
from matrix.plumbing.redact import redact

MAX_SIDE_FILES = 5 * 10**6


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

    @classmethod
    def of(cls, runnable: Runnable, secrets: Mapping[str, str] | None = None) -> "SideFiles":
        contents, room = {}, MAX_SIDE_FILES
        for name, path in runnable.side_files.items():
            if "/." not in f"/{name}" and path.stat().st_size <= room:
                text = (data := path.read_bytes()).decode("latin-1")
                if redact(text, secrets) == text:
                    contents[name], room = data, room - len(data)
        return cls(
            contents=contents, left_out=tuple(n for n in runnable.side_files if n not in contents)
        )


def migrated(resolution: Resolution) -> Resolution:
    """Format 1 told a conflict by the reason's first word."""
    if resolution.reason.startswith("conflict:"):
        return replace(resolution, conflict=True)
    return resolution
