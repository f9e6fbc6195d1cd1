"""The probe: observe this repro under these pins. It looks in the store first."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from matrix.envs.environments import Environments
from matrix.envs.sources import SHORT_LIVED
from matrix.errors import MachineError
from matrix.judge.trial import Observed
from matrix.model.lock import Request, Resolution
from matrix.model.versions import PLATFORM, spell
from matrix.plumbing.processes import file_lock, in_threads
from matrix.plumbing.progress import Progress
from matrix.run.executor import Batch, Executor, Run, once_each
from matrix.run.reuse import Observations
from matrix.run.settings import Settings
from matrix.store.keys import lock_key, request_key
from matrix.store.records import Releases
from matrix.store.store import Store

_PATIENCE = 8

Asked = tuple[Run, Request]


class Prober:
    def __init__(
        self, store: Store, environments: Environments, settings: Settings, progress: Progress
    ) -> None:
        self.store = store
        self.environments = environments
        self.settings = settings
        self.progress = progress
        self.observations = Observations(store, settings, environments.cache)
        self._started = time.time()
        self._recorded: set[tuple[str, str]] = set()

    @cached_property
    def _executor(self) -> Executor:
        from matrix.run.local import LocalExecutor  # a finished run repeats without it

        return LocalExecutor(self.environments, self.settings, self.progress)

    def probe(self, asked: Sequence[Asked]) -> list[Observed]:
        """A fault of the machine is raised only once all other runs are stored."""
        keys = [request_key(request) for _, request in asked]
        requests = {key: request for key, (_, request) in zip(keys, asked, strict=True)}
        resolutions = {key: found for key in requests if (found := self._stored(requests[key]))}
        unresolved = [request for key, request in requests.items() if key not in resolutions]
        faults: list[MachineError] = []
        resolutions |= self._resolve_all(unresolved, faults)
        self._record_releases(resolutions.values())

        batches = {key: _batch(each) for key, each in resolutions.items() if each.lock}
        for key, (run, request) in zip(keys, asked, strict=True):
            if key in batches and run.repro.allows_python(request.python):
                batches[key].runs.append(run)
        if lacking := self._lacking(batches.values()):
            self._executor.execute(lacking, self.observations)
        if faults:
            raise faults[0]
        seen = {
            (key, id(run)): found
            for key, batch in batches.items()
            for run, found in zip(
                batch.runs, self.observations.of(batch.lock, batch.runs), strict=True
            )
        }
        return [
            Observed(resolutions[key], seen.get((key, id(run)), ()))
            for key, (run, _) in zip(keys, asked, strict=True)
        ]

    def _lacking(self, batches: Iterable[Batch]) -> list[Batch]:
        """One batch to a lock, though several requests may resolve to it."""
        by_lock: dict[str, Batch] = {}
        for batch in batches:
            by_lock.setdefault(lock_key(batch.lock), replace(batch, runs=[])).runs.extend(
                batch.runs
            )
        return [
            replace(batch, runs=once_each(runs))
            for batch in by_lock.values()
            if (runs := self.observations.lacking(batch.lock, batch.runs))
        ]

    def _stored(self, request: Request) -> Resolution | None:
        sources = self.environments.sources
        for found in reversed(self.store.resolutions(request)):
            young = time.time() - found.time < SHORT_LIVED and not sources.refresh
            current = found.time >= self._started or sources.offline or (young and found.lock)
            if found.source == sources.id and (found.lasting or current):
                return found
        return None

    def _resolve_all(
        self, requests: Sequence[Request], faults: list[MachineError]
    ) -> dict[str, Resolution]:
        """One package's page may be down, so a fault stops the rest only once faults pile up."""
        found: dict[str, Resolution] = {}

        def resolve(request: Request) -> None:
            try:
                if len(faults) < _PATIENCE + len(found):
                    found[request_key(request)] = self._resolve(request)
            except MachineError as fault:
                faults.append(fault)

        in_threads(resolve, requests, 2 * self.settings.jobs)
        return found

    def _resolve(self, request: Request) -> Resolution:
        with file_lock(self.environments.cache / "locks" / f"resolve-{request_key(request)[:3]}"):
            if found := self._stored(request):  # by another process, while this one waited
                return found
            with self.progress.doing(f"resolving {spell(request.held | request.pins)[:60]}"):
                resolution = self.environments.resolver.resolve(request)
            self.store.add_resolution(resolution)
        return resolution

    def _record_releases(self, resolutions: Iterable[Resolution]) -> None:
        """So that a reader of the store can tell neighbours from releases with others between."""
        index = self.environments.index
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
                with file_lock(self.environments.cache / "locks" / "releases"):
                    self.store.add_releases(releases)
                self._recorded.add((package, python))


def _batch(resolution: Resolution) -> Batch:
    lock, pins = resolution.lock, resolution.pins
    assert lock
    label = spell(pins) if 0 < len(pins) < 5 else f"{len(lock.packages)} packages"
    return Batch(lock=lock, label=label, runs=[])


def listed_cases(listings: Sequence[Asked], observed: Sequence[Observed]) -> list[Asked]:
    """The cases that the suites' listings among these ask for."""
    return [
        (case, request)
        for (run, request), each in zip(listings, observed, strict=True)
        for listed in each.observations[-1:]
        for case in run.cases(listed)
    ]
