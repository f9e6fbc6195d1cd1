"""The indexes and folders that wheels come from, determined once for both uv and unearth."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from matrix.core import ecosystem
from matrix.core.utils.files import digest
from matrix.core.utils.redact import redact
from matrix.envs.uv_config import PackageIndex, default_index, extra_indexes, read_uv_config
from matrix.errors import InputError

SHORT_LIVED = 600
"""Seconds for which a cached list of releases, or a resolution as of today, stays valid."""


@dataclass(frozen=True, kw_only=True)
class ProjectSettings:
    """What the user's project says about where packages come from, and which releases may."""

    indexes: dict[str, PackageIndex] = field(default_factory=dict)
    """Package -> the only index that it may come from."""
    overrides: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    builds_sdists: bool = False
    """Whether a pure-Python release with no wheel is built, which runs its code unconfined."""

    @property
    def id(self) -> list[object]:
        """What to add to the digest of the sources. It is empty for most projects."""
        indexes = {name: index.public_url for name, index in self.indexes.items()}
        parts = [indexes, self.overrides, self.constraints]
        return [parts] if any(parts) else []

    @property
    def portable(self) -> "ProjectSettings":
        """A copy for another machine, which lacks the variables that hold the logins."""
        indexes = {name: i._replace(url=i.url_with_login) for name, i in self.indexes.items()}
        return replace(self, indexes=indexes)


@dataclass(frozen=True, kw_only=True)
class Sources:
    index_url: str = ""
    """The value of --index-url."""
    own_wheels: tuple[str, ...] = ()
    """The values of --find-links."""
    nightly_index: str = ""
    """The value of --nightly-index."""
    torch_backend: str = ""
    offline: bool = False
    refresh: bool = False
    uv_config: dict[str, Any] = field(default_factory=read_uv_config)
    project: ProjectSettings = field(default_factory=ProjectSettings)

    def __post_init__(self) -> None:
        for url in (self.nightly_index, *(index.url for index in self.indexes)):
            if url and not url.startswith(("https://", "http://", "file://")):
                raise InputError(
                    f"the index {redact(url)} is no URL; start it with https:// or file://"
                )
        for location in self.find_links:
            if "://" not in location and not os.path.isdir(location):
                raise InputError(f"--find-links: no folder {location}; name one that holds wheels")

    @cached_property
    def indexes(self) -> list[PackageIndex]:
        """The indexes in the order that uv queries them, so the default index is last."""
        if self.uv_config.get("no-index"):
            return []
        return [*extra_indexes(self.uv_config), default_index(self.index_url, self.uv_config)]

    @property
    def first_index_only(self) -> bool:
        """Whether a package comes only from the first index that has it, as is uv's default."""
        chosen = os.environ.get("UV_INDEX_STRATEGY") or self.uv_config.get("index-strategy")
        return chosen in {None, "first-index"}

    @property
    def portable_config(self) -> dict[str, Any]:
        """The uv settings that give another machine the same extra indexes, in the same order."""
        extra = [
            {
                "url": index.url_with_login,
                "format": "flat" if index.flat else "simple",
                "ignore-error-codes": list(index.ignored_codes),
            }
            for index in self.indexes[:-1]
        ]
        strategy = os.environ.get("UV_INDEX_STRATEGY") or self.uv_config.get("index-strategy")
        return {"index": extra, "extra-index-url": [], "index-strategy": strategy or "first-index"}

    @cached_property
    def find_links(self) -> list[str]:
        listed = filter(None, os.environ.get("UV_FIND_LINKS", "").split(","))
        locations = [*self.own_wheels, *listed, *self.uv_config.get("find-links", ())]
        return [
            unquote(urlsplit(location).path) if location.startswith("file:") else location
            for location in locations
        ]

    @cached_property
    def index_id(self) -> str:
        """A digest of the indexes, without their credentials."""
        urls = [*(index.public_url for index in self.indexes), *self.project.id]
        return digest(*urls) if self.first_index_only else digest(*urls, "all")

    @cached_property
    def id(self) -> str:
        """A digest of all sources. It changes when a local wheel is added, removed or rebuilt."""
        wheels = [
            (path.name, path.stat().st_size, path.stat().st_mtime_ns)
            for location in self.find_links
            for path in sorted(Path(location).glob("*.whl"))
        ]
        pages = [redact(location) for location in self.find_links if "://" in location]
        return digest(self.index_id, wheels, pages, self.torch_backend)

    @property
    def id_without_wheels(self) -> str:
        return digest(self.index_id, [], [], self.torch_backend)

    @property
    def secrets(self) -> dict[str, str]:
        """The credentials in the URLs -> their replacement. A lone user name counts as a token."""
        urls = [index.url for index in (*self.indexes, *self.project.indexes.values())]
        parts = map(urlsplit, [*urls, *self.find_links, self.nightly_index])
        secrets = [part.password or part.username or "" for part in parts]
        return {
            form: "***"
            for secret in secrets
            if len(secret) > 5
            for form in (secret, unquote(secret))
        }

    def nightly_home(self, package: str) -> tuple[str, str]:
        """Return a package's nightly name, and its page URL or "" if on the usual indexes."""
        name, index = ecosystem.NIGHTLIES.get(package, (package, ""))
        index = self.nightly_index or index
        return name, index and f"{index.rstrip('/')}/{name}/"

    def nightly_pages(self, packages: Iterable[str]) -> list[str]:
        """Return nightly pages for uv's --find-links, so that no other package comes from there."""
        return [page for _, page in map(self.nightly_home, packages) if page]

    def public(self, version: str) -> str:
        """Strip the torch backend's label from a version: 2.9.1+cpu becomes 2.9.1."""
        return version.removesuffix(f"+{self.torch_backend}")
