"""Resolve requests to locks, and reuse the stored resolutions that still hold."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from matrix.core.lock import Request, Resolution
from matrix.core.store.keys import request_key
from matrix.core.store.records import Releases
from matrix.core.store.store import Store
from matrix.core.utils.processes import file_lock, in_threads
from matrix.core.utils.progress import Progress
from matrix.core.versions import PLATFORM, format_versions
from matrix.envs.environments import Environments
from matrix.envs.sources import SHORT_LIVED
from matrix.errors import MachineError

_TOLERATED_FAULTS = 8
"""Resolving stops once failures outnumber successes by so many. One page may merely be down."""


class Resolutions:
    def __init__(self, store: Store, environments: Environments, progress: Progress) -> None:
        self._store = store
        self._environments = environments
        self._progress = progress
        self._started = time.time()
        self._known: dict[str, Resolution] = {}
        self._recorded: set[tuple[str, str]] = set()

    def of(
        self, requests: Sequence[Request], threads: int
    ) -> tuple[list[Resolution | None], list[MachineError]]:
        """Return each request's resolution, or None where it met one of the returned faults."""
        keys, known = list(map(request_key, requests)), self._known
        new = {key: each for key, each in zip(keys, requests, strict=True) if key not in known}
        known |= {key: found for key in new if (found := self._stored(new[key]))}
        before, faults = len(known), list[MachineError]()

        def resolve(key: str) -> None:
            try:
                if len(faults) < _TOLERATED_FAULTS + len(known) - before:
                    known[key] = self._resolve(new[key])
            except MachineError as fault:
                faults.append(fault)

        in_threads(resolve, [key for key in new if key not in known], threads)
        self._record_releases(known[key] for key in new if key in known)
        return list(map(known.get, keys)), faults

    def _stored(self, request: Request) -> Resolution | None:
        """Return the stored resolution that still holds.

        One without a lock holds only for this command, since the index may have had a gap.
        """
        sources, stored = self._environments.sources, self._store.resolutions(request)
        for found in reversed(stored):
            recent = time.time() - found.time < SHORT_LIVED
            valid = found.lock and not sources.refresh and (found.lasting or recent)
            usable = valid or sources.offline or found.time >= self._started
            if found.source == sources.id and usable:
                if _is_superseded(found, stored):
                    # Readers show the newest resolution, so this one is stored again.
                    self._store.add_resolution(replace(found, time=time.time()))
                return found
        return None

    def _resolve(self, request: Request) -> Resolution:
        with file_lock(self._environments.cache / "locks" / f"resolve-{request_key(request)[:3]}"):
            if found := self._stored(request):  # Another process resolved it meanwhile.
                return found
            source = self._environments.sources.id
            earlier = [each for each in self._store.resolutions(request) if each.source == source]
            with self._progress.doing(
                f"resolving {format_versions(request.held | request.pins)[:60]}"
            ):
                doubted = any(not each.lock for each in earlier[-1:])
                found = self._environments.resolver.resolve(request, afresh=doubted)
            for last in earlier[-1:]:
                if found.lock and last.lock == replace(found.lock, files={}):
                    # A lock of format 1 has no file digests. Keeping it keeps its results.
                    found = replace(found, lock=last.lock)
                if not found.lock and replace(found, time=last.time) == last:
                    return last
            self._store.add_resolution(found)
        return found

    def _record_releases(self, resolutions: Iterable[Resolution]) -> None:
        """Store each pinned package's releases, so that a reader knows which were not run."""
        index = self._environments.index
        cells = [each for each in resolutions if each.mode in {"dated", "today"}]
        pinned = {(package, each.request.python) for each in cells for package in each.pins}
        for package, python in sorted(pinned - self._recorded):
            if index.has_listed(package, python):
                listed = index.releases(package, python)
                releases = Releases(
                    package=package,
                    versions=tuple(r.version for r in listed if not r.yanked and not r.build),
                    unavailable=index.unavailable(package, python),
                    python=python,
                    platform=PLATFORM,
                )
                with file_lock(self._environments.cache / "locks" / "releases"):
                    self._store.add_releases(releases)
                self._recorded.add((package, python))


def _is_superseded(resolution: Resolution, stored: Sequence[Resolution]) -> bool:
    """Tell whether the request has since been resolved to other releases, as by another index."""
    lock = resolution.lock
    later = (each.lock for each in stored if each.time > resolution.time)
    return bool(lock and not lock.builds) and any(
        other and not other.builds and other != lock for other in later
    )
