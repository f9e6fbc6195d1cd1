"""The door: observe this repro under these pins. It looks in the store first."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matrix.envs.sources import SHORT_LIVED
from matrix.envs.workshop import Workshop
from matrix.lock import Request, Resolution, spell
from matrix.processes import file_lock, in_threads
from matrix.progress import Progress
from matrix.run.job import Job, Work
from matrix.run.ledger import Ledger
from matrix.run.settings import Settings
from matrix.store import Releases, Store
from matrix.trial import Probed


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

    def probe(
        self, tasks: Sequence[Task], tick: Callable[[int, int], None] = lambda done, total: None
    ) -> list[Probed]:
        """Each task's attempts. `tick` hears how many of the needed runs are done.

        A fault of the machine spoils only its own batch: the rest is stored before it is raised.
        """
        requests = {task.request.id: task.request for task in tasks}
        resolutions = {key: found for key in requests if (found := self._stored(requests[key]))}
        unresolved = [request for key, request in requests.items() if key not in resolutions]
        for resolution in in_threads(self._resolve, unresolved, 2 * self.settings.jobs):
            resolutions[resolution.request.id] = resolution
        works = [self._work(task, resolutions[task.request.id]) for task in tasks]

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

    def _resolve(self, request: Request) -> Resolution:
        with file_lock(self.workshop.cache / "locks" / f"resolve-{request.id[:3]}"):
            if found := self._stored(request):  # by another process, while this one waited
                return found
            with self._progress.doing(f"resolving {spell(request.held | request.pins)[:60]}"):
                resolution = self.workshop.resolver.resolve(request)
            self.store.add_resolution(resolution)
            if request.mode in {"dated", "today"}:
                for package in resolution.pins:
                    self._record_releases(package, request)
        return resolution

    def _record_releases(self, package: str, request: Request) -> None:
        """So that a reader of the store can tell neighbours from releases with others between."""
        listed = self.workshop.index.releases(package, request.python)
        versions = tuple(each.version for each in listed if not each.yanked and not each.build)
        with file_lock(self.workshop.cache / "locks" / "releases"):
            self.store.add_releases(
                Releases(
                    package=package,
                    versions=versions,
                    python=request.python,
                    platform=request.platform,
                )
            )

    def _work(self, task: Task, resolution: Resolution) -> Work | None:
        if not resolution.lock or not task.job.runnable.repro.allows_python(task.request.python):
            return None
        pins = resolution.pins
        label = spell(pins) if 0 < len(pins) < 5 else f"{len(resolution.lock.packages)} packages"
        return Work(job=task.job, lock=resolution.lock, label=label)
