"""List a package's releases, from the index or from a short-lived cache of its response."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from matrix.core import ecosystem
from matrix.core.release import Release, nearest, no_wheel, preferred
from matrix.core.utils.files import digest, write_atomically
from matrix.core.versions import LATEST, NIGHTLY, PLATFORM, allows, version_key
from matrix.envs.sources import SHORT_LIVED, Sources
from matrix.errors import InputError, MachineError, suggest

if TYPE_CHECKING:
    from matrix.envs.pages import Pages


class UnknownPackageError(InputError):
    def __init__(self, package: str) -> None:
        usual = sorted(ecosystem.PACKAGES)
        hint = suggest(package, usual, "check its spelling, and --index-url")
        super().__init__(f"the index has no package named {package}; {hint}")


class Index:
    def __init__(self, sources: Sources, cache: Path) -> None:
        self.sources = sources
        self._cache = cache
        self._folder = cache / "index" / sources.index_id
        self._listed: dict[tuple[str, str], list[Release]] = {}
        self._from_find_links: dict[tuple[str, str], list[Release]] = {}
        self._nightlies: dict[tuple[str, str], list[Release]] = {}
        self._replaced: dict[tuple[str, str], set[str]] = {}
        self._fetched: set[tuple[str, str]] = set()
        self._package_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def close(self) -> None:
        if "_pages" in vars(self):
            self._pages.close()

    def releases(self, package: str, python: str) -> list[Release]:
        """Return the releases that can be installed, including yanked ones, oldest first."""
        return [release for release in self._all(package, python) if release.usable]

    def unavailable(self, package: str, python: str) -> dict[str, str]:
        """Return version -> reason for the releases that a search skips."""
        return {
            release.version: "yanked" if release.usable else "no wheel"
            for release in self._all(package, python)
            if release.yanked or not release.usable
        } | dict.fromkeys(self._replaced.get((package, python), ()), "replaced by your wheel")

    def sdist(self, package: str, version: str) -> bytes | None:
        """Download a release's sdist. None if it has none."""
        if self.sources.offline:
            raise MachineError(f"{package} {version} is not cached; run once without --offline")
        return self._pages.sdist(package, version)

    def has_listed(self, package: str, python: str) -> bool:
        """Tell whether the package's releases are already loaded, so that listing them is free."""
        return (package, python) in self._listed

    def named(self, package: str, version: str, python: str) -> Release:
        """Return the release that a user named, whether or not it has a usable wheel."""
        if version_key(version).is_devrelease and self.has_nightlies(package):
            nightlies = {version_key(r.version): r for r in self.nightlies(package, python)}
            # torch's nightly versions end in +cpu, which the user may leave out.
            nightlies |= {version_key(v.public): nightlies[v] for v in nightlies}
            if version_key(version) in nightlies:
                return nightlies[version_key(version)]
        spellings = {version_key(version), version_key(self.sources.public(version))}
        for fresh in (False, True):  # The release, or its wheel, may be newer than our cached list.
            for release in reversed(self._all(package, python, fresh=fresh)):
                matches = not spellings.isdisjoint(
                    map(version_key, (release.version, release.label))
                )
                if matches and (release.usable or fresh):
                    return release
        if version.endswith("+cpu") and not self.sources.torch_backend:
            raise InputError(f"{package} {version} is on PyTorch's index; pass --torch-backend cpu")
        near = nearest(self.releases(package, python), version)
        hint = f"the nearest with a wheel is {near.version}" if near else "check --index-url"
        raise InputError(f"the index has no {package} {version}; {hint}")

    def local(self, package: str, version: str, python: str) -> Release | None:
        """Return the wheel from --find-links that has this version, if there is one."""
        return next((r for r in self._local(package, python) if r.version == version), None)

    def require(self, package: str, version: str, python: str) -> Release:
        """Return the release that a user named, or raise InputError if it has no usable wheel."""
        if (release := self.named(package, version, python)).usable:
            return release
        near = nearest(self.releases(package, python), version)
        hint = f"the nearest that has one is {near.version}" if near else "try another Python"
        raise InputError(f"{no_wheel(f'{package} {version}', python)}; {hint}")

    def latest(self, package: str, python: str, within: Sequence[str] = ()) -> str:
        """Return the newest version that the requirements in `within` allow."""
        allowed = [r for r in self.releases(package, python) if allows(within, package, r.version)]
        if choices := preferred(allowed):
            return choices[-1].version
        raise InputError(f"{no_wheel(package, python)}; try another Python")

    def has_nightlies(self, package: str) -> bool:
        return package in ecosystem.NIGHTLIES or bool(self.sources.nightly_index)

    def nightlies(self, package: str, python: str) -> list[Release]:
        """Return the nightly builds that have a usable wheel, oldest first."""
        if not self.has_nightlies(package):
            raise InputError(
                f"no nightly builds of {package} are known, only of "
                f"{', '.join(ecosystem.NIGHTLIES)}; name their index with --nightly-index"
            )
        name, page = self.sources.nightly_home(package)
        with self._package_locks[package]:
            if (package, python) not in self._nightlies:
                listed = self._on_index(name, python, fresh=False, optional=False, page=page) or ()
                self._nightlies[package, python] = [
                    replace(r, nightly=True, uploaded=r.uploaded or _built_on(r.version))
                    for r in listed
                    if r.usable and not r.yanked and version_key(r.version).is_devrelease
                ]
        return self._nightlies[package, python]

    def settled(self, package: str, version: str, python: str) -> str:
        """Return the version, with `latest` or `nightly` replaced by what it means now."""
        if version != NIGHTLY:
            return self.latest(package, python) if version == LATEST else version
        if nightlies := self.nightlies(package, python):
            return nightlies[-1].version
        raise InputError(f"{no_wheel(f'a nightly {package}', python)}; try another Python")

    @cached_property
    def _pages(self) -> "Pages":
        from matrix.envs.pages import Pages

        return Pages(self.sources, self._cache)

    def _all(self, package: str, python: str, *, fresh: bool = False) -> list[Release]:
        key = package, python
        with self._package_locks[package]:
            if key not in self._listed or (fresh and key not in self._fetched):
                self._listed[key] = self._list(package, python, fresh=fresh)
            return self._listed[key]

    def _local(self, package: str, python: str) -> list[Release]:
        key = package, python
        if self.sources.find_links and key not in self._from_find_links:
            self._from_find_links[key] = list(self._pages.in_find_links(package, python))
        return self._from_find_links.get(key, [])

    def _list(self, package: str, python: str, *, fresh: bool) -> list[Release]:
        """Merge the releases on the index with the wheels from --find-links, which win."""
        local = self._local(package, python)
        wheels = self._on_index(package, python, fresh=fresh, optional=bool(local))
        if wheels is None and not local:
            raise UnknownPackageError(package)
        if wheels:
            wheels = [replace(each, usable=each.usable or each.pure_sdist) for each in wheels]
        own = {release.version for release in local if release.version != release.label}
        self._replaced[package, python] = own & {release.version for release in wheels or ()}
        return _distinct([*(wheels or []), *local]) if local else wheels or []

    def _on_index(
        self, package: str, python: str, *, fresh: bool, optional: bool, page: str = ""
    ) -> list[Release] | None:
        """Return the index's releases, cached if possible, or None for an unknown package."""
        cached = self._folder / f"{package}{page and digest(page)}-{python}-{PLATFORM}.json"
        try:
            current = time.time() - cached.stat().st_mtime < SHORT_LIVED
            if self.sources.offline or (current and not fresh and not self.sources.refresh):
                return msgspec.json.decode(cached.read_bytes(), type=list[Release])
        except (FileNotFoundError, msgspec.DecodeError):
            if self.sources.offline and optional:
                return None
            if self.sources.offline:
                raise MachineError(
                    f"the releases of {package} are not cached; run once without --offline"
                ) from None
        wheels = self._pages.on_index(package, python, page)
        if not page:
            self._fetched.add((package, python))
        if wheels is not None:
            # A release is represented by its earliest usable, unyanked wheel, which sorts last.
            wheels.sort(key=lambda w: (not w.usable, w.yanked, w.uploaded or 0), reverse=True)
            wheels = _distinct(wheels)
            write_atomically(cached, msgspec.json.encode(wheels))
        return wheels


def _built_on(version: str) -> float | None:
    """Return the date in a version like 2.9.0.dev20250610, for an index without upload times."""
    with contextlib.suppress(ValueError):
        day = datetime.strptime(str(version_key(version).dev)[:8], "%Y%m%d")
        return day.replace(tzinfo=UTC).timestamp()
    return None


def _distinct(wheels: Sequence[Release]) -> list[Release]:
    """Keep the last wheel of each version, and sort them by version."""
    releases = {version_key(wheel.version): wheel for wheel in wheels}
    return [releases[version] for version in sorted(releases)]
