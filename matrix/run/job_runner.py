"""Get a job's observations under some pins, from the store or by running it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from matrix.core.job import Files, Job
from matrix.core.lock import Lock, Request, Resolution
from matrix.core.observation import Observation
from matrix.core.repro import Repro
from matrix.core.store.keys import lock_key
from matrix.core.store.store import Store
from matrix.core.utils.progress import Progress
from matrix.core.utils.text import about, joined, plural, size
from matrix.core.versions import Versions, format_versions
from matrix.envs.environments import Environments
from matrix.errors import InputError, MachineError
from matrix.judge.trial import Observed
from matrix.run.executor import Batch, Executor
from matrix.run.publishing import publishable
from matrix.run.resolutions import Resolutions
from matrix.run.reuse import Observations, Unstored
from matrix.run.settings import Settings
from matrix.run.tally import Describe, Tally

T = TypeVar("T")
Asked = tuple[Job, Request]

_WITH_CONFIRMATION = 1.5
"""How much longer a grid takes than its first runs, once its changes are confirmed."""
_INSTALL_RATE = 40 * 10**6
"""The bytes of wheels that are downloaded and unpacked in a second, on a fast connection."""


class JobRunner:
    def __init__(
        self,
        store: Store,
        environments: Environments,
        settings: Settings,
        progress: Progress,
        cluster: Executor | None = None,
    ) -> None:
        self._cluster = cluster
        self._registered: set[str] = set()
        self.store = store
        self.environments = environments
        self.settings = settings
        self.progress = progress
        self.observations = Observations(store, settings, environments.cache)
        self._resolutions = Resolutions(store, environments, progress)

    @cached_property
    def _executor(self) -> Executor:
        if self._cluster:
            return self._cluster
        from matrix.run.local import LocalExecutor  # A fully stored run never needs it.

        return LocalExecutor(self.environments, self.settings, self.progress)

    def resolve(
        self, requests: Sequence[Request]
    ) -> tuple[list[Resolution | None], list[MachineError]]:
        return self._resolutions.of(requests, threads=2 * self.settings.jobs)

    def locked(self, request: Request) -> Resolution:
        """Resolve a request, and raise if it has no lock."""
        (resolution,), faults = self.resolve([request])
        if not resolution:
            raise faults[0]
        if not resolution.lock:
            raise InputError(
                f"there is no such environment ({resolution.reason}); check the requirements"
            )
        return resolution

    def probe(self, asked: Sequence[Asked], describe: Describe | None = None) -> list[Observed]:
        """Resolve and run. A `MachineError` is raised only once all other runs are stored."""
        resolutions, faults = self.resolve([request for _, request in asked])
        pairs = zip(asked, resolutions, strict=True)
        resolved = [(job, resolution) for (job, _), resolution in pairs if resolution]
        observed = self.observe(resolved, describe)
        if faults:
            raise faults[0]
        return observed

    def observe(
        self, resolved: Sequence[tuple[Job, Resolution]], describe: Describe | None = None
    ) -> list[Observed]:
        """Return each job's observations in its lock, running those that the store lacks.

        With `describe`, the user is told what the runs will cost, and each verdict as it comes.
        """
        batches: dict[str, Batch] = {}
        places: dict[str, list[int]] = defaultdict(list)
        for place, (job, resolution) in enumerate(resolved):
            if (lock := resolution.lock) and job.repro.allows_python(lock.python):
                if (key := lock_key(lock)) not in batches:
                    batches[key] = Batch(lock=lock, label=_label(resolution.pins, lock), jobs=[])
                batches[key].jobs.append(job)
                places[key].append(place)
        if lacking := [
            replace(batch, jobs=jobs)
            for batch in batches.values()
            if (jobs := self.observations.plan(batch.lock, batch.jobs))
        ]:
            self._execute(lacking, describe)
        seen: dict[int, list[Observation]] = {}
        for key, batch in batches.items():
            seen.update(zip(places[key], self.observations.of(batch.lock, batch.jobs), strict=True))
        return [Observed(each, seen.get(place, ())) for place, (_, each) in enumerate(resolved)]

    def _execute(self, batches: Sequence[Batch], describe: Describe | None) -> None:
        tally = Tally(self.observations, batches, self.progress, describe)
        if describe and not self._cluster:
            self._announce(batches, _WITH_CONFIRMATION * tally.seconds / self.settings.jobs)
        try:
            self._executor.execute(batches, tally)
        finally:
            self.progress.count(None)

    def _announce(self, batches: Sequence[Batch], seconds: float) -> None:
        """Say what there is to run and to download, and roughly how long that will take."""
        download = self.environments.installer.download_size([batch.lock for batch in batches])
        repros = {job.repro.name for batch in batches for job in batch.jobs}
        work = f"running {plural(len(repros), 'repro')} in {plural(len(batches), 'environment')}"
        downloading = f"{size(download)} to download" if download else ""
        self.progress(f"{joined(work, downloading)}: {about(seconds + download / _INSTALL_RATE)}")

    def make(self, job: Job, resolution: Resolution) -> Observation:
        """Run a job once and store nothing, as for a measurement or for the files it writes."""
        assert resolution.lock
        label, caller = _label(resolution.pins, resolution.lock), Unstored()
        self._executor.execute([Batch(lock=resolution.lock, label=label, jobs=[job])], caller)
        return caller.seen[-1]

    def register(self, repro: Repro, files: Files) -> None:
        """Store a repro's description, with those of its side files that are public."""
        self.store.add_repro(repro)
        if not repro.private and repro.code not in self._registered:
            self._registered.add(repro.code)
            self.store.add_side_files(repro.code, publishable(repro, files, self.settings.hidden))

    def width(self) -> int:
        """Return how many builds a search should try at once."""
        return self._cluster.search_parallelism() if self._cluster else 1

    def keeping_warm(self) -> AbstractContextManager[object]:
        return self._executor.keeping_warm()


def _label(pins: Versions, lock: Lock) -> str:
    named = {name: lock.labelled.get(name, version) for name, version in pins.items()}
    return format_versions(named) if 0 < len(pins) < 5 else f"{len(lock.packages)} packages"


def follow_ups(
    listings: Sequence[tuple[Job, T]], observed: Sequence[Observed]
) -> list[tuple[Job, T]]:
    """Return the jobs that follow from the results of these, each in the same place."""
    return [
        (case, where)
        for (job, where), each in zip(listings, observed, strict=True)
        for listed in each.observations[-1:]
        for case in (job.then(listed) if job.then else ())
    ]
