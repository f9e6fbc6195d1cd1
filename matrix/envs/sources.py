"""Where wheels come from. Worked out once, and handed to uv and unearth alike."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

from matrix.errors import InputError
from matrix.plumbing.files import digest
from matrix.plumbing.redact import redact

SHORT_LIVED = 600
"""Seconds for which a list of releases, or a resolution as of today, is taken as current."""


@dataclass(frozen=True, kw_only=True)
class Sources:
    index_url: str = ""
    """Empty for the libraries' own default."""
    find_links: tuple[str, ...] = ()
    torch_backend: str = ""
    offline: bool = False
    refresh: bool = False

    def __post_init__(self) -> None:
        if self.index_url and not self.index_url.startswith(("https://", "http://", "file://")):
            raise InputError(
                f"the index {redact(self.index_url)} is no URL; start it with https:// or file://"
            )
        for location in self.find_links:
            if "://" not in location and not os.path.isdir(location):
                raise InputError(f"--find-links: no folder {location}; name one that holds wheels")

    @cached_property
    def index_id(self) -> str:
        return digest(redact(self.index_url).replace("***@", "").rstrip("/"))

    @cached_property
    def id(self) -> str:
        """Changes whenever a local wheel is added, removed or rebuilt."""
        wheels = [
            (path.name, path.stat().st_size, path.stat().st_mtime_ns)
            for location in self.find_links
            for path in sorted(Path(location).glob("*.whl"))
        ]
        pages = [redact(location) for location in self.find_links if "://" in location]
        return digest(self.index_id, wheels, pages, self.torch_backend)

    @property
    def secrets(self) -> dict[str, str]:
        """What to redact wherever it stands. A user name with no password is a token."""
        parts = map(urlsplit, (self.index_url, *self.find_links))
        found = [part.password or part.username or "" for part in parts]
        return {form: "***" for each in found if len(each) > 5 for form in (each, unquote(each))}


def configured_index() -> str:
    names = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
    return next(filter(None, map(os.environ.get, names)), "")
