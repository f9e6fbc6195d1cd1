"""Do the runs that the store lacks, on all cores, each once even among several processes."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from matrix.envs.environment import Environment
from matrix.envs.workshop import Workshop
from matrix.errors import MachineError
from matrix.files import digest
from matrix.observation import Observation
from matrix.processes import TICK, check_stopped, file_lock, in_threads, pause
from matrix.progress import Progress
from matrix.run.batches import Batch, make_batches
from matrix.run.job import Work
from matrix.run.ledger import Ledger
from matrix.run.runner import Runner
from matrix.run.settings import Settings


class Crew:
    def __init__(
        self,
        ledger: Ledger,
        workshop: Workshop,
        settings: Settings,
        progress: Progress,
        tick: Callable[[int, int], None],
    ) -> None:
        self._ledger = ledger
        self._workshop = workshop
        self._settings = settings
        self._progress = progress
        self._tick = tick
        self._cores = threading.Semaphore(settings.jobs)
        self._faults: list[MachineError] = []
        self._done: list[Work] = []
        self._total = 0

    def observe(self, works: Sequence[Work]) -> None:
        jobs = self._settings.jobs
        batches = make_batches(works, fork=self._settings.fork)
        self._total = len(works)
        self._tick(0, self._total)
        lanes = [(batch, False) for batch in batches]
        for batch in batches:
            helpers = (jobs if batch.growing else min(jobs, len(batch.chunks))) - 1
            lanes += [(batch, True)] * helpers
        # One thread more than cores, so that the next environment installs while these run.
        in_threads(lambda lane: self._work_on(*lane), lanes, jobs + 1)
        if self._faults:
            raise self._faults[0]

    def _work_on(self, batch: Batch, helping: bool) -> None:
        while helping and (batch.chunks or batch.growing) and not batch.wants_help():
            pause()
        if not batch.chunks:
            return
        try:
            with (
                self._workshop.installer.environment(batch.lock, batch.label) as environment,
                self._core(),
                Runner(environment, self._settings, batch.preload) as runner,
            ):
                while chunk := batch.take():
                    try:
                        self._run(chunk, batch, runner, environment)
                    except MachineError as fault:
                        self._faults.append(fault)
        except MachineError as fault:
            batch.chunks.clear()
            self._faults.append(fault)
        finally:
            batch.growing = False  # no helper may wait for cases that will not come

    @contextlib.contextmanager
    def _core(self) -> Iterator[None]:
        while not self._cores.acquire(timeout=TICK):
            check_stopped()
        try:
            yield
        finally:
            self._cores.release()

    def _run(self, chunk: list[Work], batch: Batch, runner: Runner, place: Environment) -> None:
        name = chunk[0].job.runnable.repro.name
        turn = self._workshop.cache / "locks" / f"run-{digest(chunk[0].turn)[:4]}"
        observed: list[Observation] = []
        with file_lock(turn), self._progress.doing(f"running {name} on {batch.label}"):
            try:
                # Another process may have run these while this one waited for its turn.
                for work, attempts in zip(chunk, self._ledger.attempts(chunk), strict=True):
                    attempts += [run for run in observed if self._ledger.answers(run, work)]
                    for _ in range(len(attempts), work.job.repeat):
                        started = time.monotonic()
                        runner.warm_up(work.job)
                        batch.warmed_up(time.monotonic() - started)
                        observed.append(runner.run(work.job))
                        if work.job.choose:
                            self._add_cases(batch, work, observed[-1])
                    self._done.append(work)
                    self._tick(len(self._done), self._total)
            finally:
                if observed:
                    self._ledger.add(chunk[0], place.installed(), observed)

    def _add_cases(self, batch: Batch, listing: Work, listed: Observation) -> None:
        """They run while the suite is loaded, and its environment is on the disk."""
        works = [replace(listing, job=job) for job in listing.job.cases(listed)]
        stored = zip(works, self._ledger.attempts(works), strict=True)
        missing = [work for work, attempts in stored if len(attempts) < work.job.repeat]
        self._total += len(missing)
        batch.add(missing)
        batch.growing = False
