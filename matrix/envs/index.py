"""A package's releases, from the index or from a short-lived copy of its answer."""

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
        usual = sorted({name for each in ecosystem.IMPORTS.values() for name in each})
        hint = suggest(package, usual, "check its spelling, and --index-url")
        super().__init__(f"the index has no package named {package}; {hint}")


class Index:
    def __init__(self, sources: Sources, cache: Path) -> None:
        self._sources = sources
        self._cache = cache
        self._folder = cache / "index" / sources.index_id
        self._listed: dict[tuple[str, str], list[Release]] = {}
        self._linked: dict[tuple[str, str], list[Release]] = {}
        self._nightlies: dict[tuple[str, str], list[Release]] = {}
        self._replaced: dict[tuple[str, str], set[str]] = {}
        self._fetched: set[tuple[str, str]] = set()
        self._turns: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def close(self) -> None:
        if "_pages" in vars(self):
            self._pages.close()

    def releases(self, package: str, python: str) -> list[Release]:
        """Those with a usable wheel, yanked ones too, oldest first."""
        return [release for release in self._all(package, python) if release.usable]

    def unavailable(self, package: str, python: str) -> dict[str, str]:
        """The releases that a search passes over, each with the reason."""
        return {
            release.version: "yanked" if release.usable else "no wheel"
            for release in self._all(package, python)
            if release.yanked or not release.usable
        } | dict.fromkeys(self._replaced.get((package, python), ()), "replaced by your wheel")

    def has_listed(self, package: str, python: str) -> bool:
        """Whether asking for its releases costs nothing more."""
        return (package, python) in self._listed

    def named(self, package: str, version: str, python: str) -> Release:
        """The release that a user named, usable or not."""
        if version_key(version).is_devrelease and self.has_nightlies(package):
            built = {version_key(each.version): each for each in self.nightlies(package, python)}
            built |= {version_key(v.public): built[v] for v in built}  # torch's end in +cpu
            if version_key(version) in built:
                return built[version_key(version)]
        spellings = {version_key(version), version_key(self._sources.public(version))}
        for fresh in (False, True):  # it, or its wheel, may be newer than our copy of the list
            for release in reversed(self._all(package, python, fresh=fresh)):
                named = not spellings.isdisjoint(map(version_key, (release.version, release.label)))
                if named and (release.usable or fresh):
                    return release
        if version.endswith("+cpu") and not self._sources.torch_backend:
            raise InputError(f"{package} {version} is on PyTorch's index; pass --torch-backend cpu")
        near = nearest(self.releases(package, python), version)
        hint = f"the nearest with a wheel is {near.version}" if near else "check --index-url"
        raise InputError(f"the index has no {package} {version}; {hint}")

    def local(self, package: str, version: str, python: str) -> Release | None:
        """The wheel from --find-links that stands for this version, if there is one."""
        return next((r for r in self._local(package, python) if r.version == version), None)

    def require(self, package: str, version: str, python: str) -> Release:
        """The release that a user named, which must have a wheel."""
        if (release := self.named(package, version, python)).usable:
            return release
        near = nearest(self.releases(package, python), version)
        hint = f"the nearest that has one is {near.version}" if near else "try another Python"
        raise InputError(f"{no_wheel(f'{package} {version}', python)}; {hint}")

    def latest(self, package: str, python: str, within: Sequence[str] = ()) -> str:
        """The newest release that the requirements `within` allow."""
        allowed = [r for r in self.releases(package, python) if allows(within, package, r.version)]
        if choices := preferred(allowed):
            return choices[-1].version
        raise InputError(f"{no_wheel(package, python)}; try another Python")

    def has_nightlies(self, package: str) -> bool:
        return package in ecosystem.NIGHTLIES or bool(self._sources.nightly_index)

    def nightlies(self, package: str, python: str) -> list[Release]:
        """Those with a usable wheel, oldest first."""
        if not self.has_nightlies(package):
            raise InputError(
                f"no nightly builds of {package} are known, only of "
                f"{', '.join(ecosystem.NIGHTLIES)}; name their index with --nightly-index"
            )
        name, page = self._sources.nightly_home(package)
        with self._turns[package]:
            if (package, python) not in self._nightlies:
                listed = self._on_index(name, python, fresh=False, optional=False, page=page) or ()
                self._nightlies[package, python] = [
                    replace(each, nightly=True, uploaded=each.uploaded or _built_on(each.version))
                    for each in listed
                    if each.usable and not each.yanked and version_key(each.version).is_devrelease
                ]
        return self._nightlies[package, python]

    def settled(self, package: str, version: str, python: str) -> str:
        """With `latest` and `nightly` replaced by what they mean now."""
        if version != NIGHTLY:
            return self.latest(package, python) if version == LATEST else version
        if found := self.nightlies(package, python):
            return found[-1].version
        raise InputError(f"{no_wheel(f'a nightly {package}', python)}; try another Python")

    @cached_property
    def _pages(self) -> "Pages":
        from matrix.envs.pages import Pages

        return Pages(self._sources, self._cache)

    def _all(self, package: str, python: str, *, fresh: bool = False) -> list[Release]:
        key = package, python
        with self._turns[package]:
            if key not in self._listed or (fresh and key not in self._fetched):
                self._listed[key] = self._list(package, python, fresh=fresh)
            return self._listed[key]

    def _local(self, package: str, python: str) -> list[Release]:
        key = package, python
        if self._sources.find_links and key not in self._linked:
            self._linked[key] = list(self._pages.in_find_links(package, python))
        return self._linked.get(key, [])

    def _list(self, package: str, python: str, *, fresh: bool) -> list[Release]:
        local = self._local(package, python)
        wheels = self._on_index(package, python, fresh=fresh, optional=bool(local))
        if wheels is None and not local:
            raise UnknownPackageError(package)
        own = {release.version for release in local if release.version != release.label}
        self._replaced[package, python] = own & {release.version for release in wheels or ()}
        return _distinct([*(wheels or []), *local]) if local else wheels or []

    def _on_index(
        self, package: str, python: str, *, fresh: bool, optional: bool, page: str = ""
    ) -> list[Release] | None:
        copy = self._folder / f"{package}{page and digest(page)}-{python}-{PLATFORM}.json"
        try:
            current = time.time() - copy.stat().st_mtime < SHORT_LIVED
            if self._sources.offline or (current and not fresh and not self._sources.refresh):
                return msgspec.json.decode(copy.read_bytes(), type=list[Release])
        except (FileNotFoundError, msgspec.DecodeError):
            if self._sources.offline and optional:
                return None
            if self._sources.offline:
                raise MachineError(
                    f"the releases of {package} are not cached; run once without --offline"
                ) from None
        wheels = self._pages.on_index(package, python, page)
        self._fetched.update([] if page else [(package, python)])
        if wheels is not None:
            # Of a release's wheels, the first one that is usable and unyanked stands for it.
            wheels.sort(key=lambda w: (not w.usable, w.yanked, w.uploaded or 0), reverse=True)
            wheels = _distinct(wheels)
            write_atomically(copy, msgspec.json.encode(wheels))
        return wheels


def _built_on(version: str) -> float | None:
    """The day in a name such as 2.9.0.dev20250610, for an index that gives no upload times."""
    with contextlib.suppress(ValueError):
        day = datetime.strptime(str(version_key(version).dev)[:8], "%Y%m%d")
        return day.replace(tzinfo=UTC).timestamp()
    return None


def _distinct(wheels: Sequence[Release]) -> list[Release]:
    """The last of each version, in version order."""
    releases = {version_key(wheel.version): wheel for wheel in wheels}
    return [releases[version] for version in sorted(releases)]
