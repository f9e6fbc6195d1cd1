"""The door: observe this repro under these pins. It looks in the store first."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from matrix.envs.sources import SHORT_LIVED
from matrix.envs.workshop import Workshop
from matrix.errors import MachineError
from matrix.lock import PLATFORM, Request, Resolution, spell
from matrix.processes import file_lock, in_threads
from matrix.progress import Progress
from matrix.run.job import Job, Work
from matrix.run.ledger import Ledger
from matrix.run.settings import Settings
from matrix.store import Releases, Store
from matrix.trial import Probed

_PATIENCE = 8


@dataclass(frozen=True, kw_only=True)
class Task:
    job: Job
    request: Request


class Prober:
    def __init__(
        self, store: Store, workshop: Workshop, settings: Settings, progress: Progress
    ) -> None:
        self.store = store
        self.workshop = workshop
        self.ledger = Ledger(store, settings)
        self.settings = settings
        self._progress = progress
        self._started = time.time()
        self._recorded: set[tuple[str, str]] = set()

    def probe(
        self, tasks: Sequence[Task], tick: Callable[[int, int], None] = lambda done, total: None
    ) -> list[Probed]:
        """Each task's attempts. `tick` hears how many of the needed runs are done.

        A fault of the machine spoils only its own batch: the rest is stored before it is raised.
        """
        requests = {task.request.id: task.request for task in tasks}
        resolutions = {key: found for key in requests if (found := self._stored(requests[key]))}
        unresolved = [request for key, request in requests.items() if key not in resolutions]
        faults: list[MachineError] = []
        resolutions |= self._resolve_all(unresolved, faults)
        self._record_releases(resolutions.values())
        works = [self._work(task, resolutions.get(task.request.id)) for task in tasks]

        known = self.ledger.attempts(works)
        missing = {
            (work.turn, work.job.arguments, work.job.timeout, work.job.runnable.repro.name): work
            for work, attempts in zip(works, known, strict=True)
            if work and len(attempts) < work.job.repeat
        }
        if missing:
            from matrix.run.crew import Crew  # a finished run repeats without it

            crew = Crew(self.ledger, self.workshop, self.settings, self._progress, tick)
            crew.observe(list(missing.values()))
            known = self.ledger.attempts(works)
        if faults:
            raise faults[0]
        return [
            Probed(resolutions[task.request.id], attempts)
            for task, attempts in zip(tasks, known, strict=True)
        ]

    def _stored(self, request: Request) -> Resolution | None:
        sources = self.workshop.sources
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
                    found[request.id] = self._resolve(request)
            except MachineError as fault:
                faults.append(fault)

        in_threads(resolve, requests, 2 * self.settings.jobs)
        return found

    def _resolve(self, request: Request) -> Resolution:
        with file_lock(self.workshop.cache / "locks" / f"resolve-{request.id[:3]}"):
            if found := self._stored(request):  # by another process, while this one waited
                return found
            with self._progress.doing(f"resolving {spell(request.held | request.pins)[:60]}"):
                resolution = self.workshop.resolver.resolve(request)
            self.store.add_resolution(resolution)
        return resolution

    def _record_releases(self, resolutions: Iterable[Resolution]) -> None:
        """So that a reader of the store can tell neighbours from releases with others between."""
        index = self.workshop.index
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
                with file_lock(self.workshop.cache / "locks" / "releases"):
                    self.store.add_releases(releases)
                self._recorded.add((package, python))

    def _work(self, task: Task, resolution: Resolution | None) -> Work | None:
        if (
            not resolution
            or not resolution.lock
            or not task.job.runnable.repro.allows_python(task.request.python)
        ):
            return None
        pins = resolution.pins
        label = spell(pins) if 0 < len(pins) < 5 else f"{len(resolution.lock.packages)} packages"
        return Work(job=task.job, lock=resolution.lock, label=label)
