"""Run batches on this machine, on all its cores."""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from itertools import chain

from matrix.core import ecosystem
from matrix.core.job import Job
from matrix.core.lock import Lock
from matrix.core.observation import Observation
from matrix.core.utils.processes import TICK, check_stopped, in_threads, machine_lock, pause
from matrix.core.utils.progress import Progress
from matrix.envs.environments import Environments
from matrix.errors import MachineError
from matrix.judge.patterns import printed_line
from matrix.run.executor import Batch, Caller
from matrix.run.queues import Queue, make_queues
from matrix.run.servers import ServerPool, Servers
from matrix.run.settings import Settings


class LocalExecutor:
    def __init__(self, environments: Environments, settings: Settings, progress: Progress) -> None:
        self._environments = environments
        self._settings = settings
        self._progress = progress
        self._cores = threading.Semaphore(settings.jobs)
        self._pool = ServerPool(settings)

    def execute(self, batches: Sequence[Batch], caller: Caller) -> None:
        cores = self._settings.jobs
        if any(self._settings.sandboxes(job.repro, b.lock) for b in batches for job in b.jobs):
            self._settings.require_sandbox()
        queues = make_queues(batches, fork=self._settings.fork, warm=self._pool.keeps)
        queues = self._downloads_overlapped(queues)
        lanes = [(queue, False) for queue in queues]
        for queue in queues:
            helpers = (cores if queue.growing else min(cores, len(queue.chunks))) - 1
            lanes += [(queue, True)] * helpers
        # One thread more than cores, so that the next environment installs while these run.
        faults = in_threads(lambda lane: list(self._drain(*lane, caller)), lanes, cores + 1)
        for fault in chain(*faults):
            raise fault

    def search_parallelism(self) -> int:
        return 1  # Each further build would be another download over the same connection.

    def keeping_warm(self) -> contextlib.AbstractContextManager[object]:
        return self._pool.keeping()

    def _downloads_overlapped(self, queues: list[Queue]) -> list[Queue]:
        """Order queues so that the first heavy download overlaps the work that needs none."""
        if len(queues) <= self._settings.jobs + 1:
            return queues
        lacking = self._environments.installer.lacking(ecosystem.HEAVY)
        waiting = [queue for queue in queues if lacking(queue.batch.lock)]
        return [*waiting[:1], *(q for q in queues if not lacking(q.batch.lock)), *waiting[1:]]

    def _drain(self, queue: Queue, helping: bool, caller: Caller) -> Iterator[MachineError]:
        """Run a queue's chunks, and yield any faults. A helper first waits until it is needed."""
        while helping and (queue.chunks or queue.growing) and not queue.wants_help():
            pause()
        if not queue.chunks:
            return
        batch = queue.batch
        try:
            with (
                self._environments.installer.environment(batch.lock, batch.label) as environment,
                self._core(),
                self._pool.lend(environment, queue) as servers,
            ):
                while chunk := queue.take():
                    try:
                        self._run(chunk, queue, servers, caller)
                    except MachineError as fault:
                        yield fault
        except MachineError as fault:
            queue.chunks.clear()
            yield fault
        finally:
            queue.growing = False  # Helpers must stop waiting for more cases.

    @contextlib.contextmanager
    def _core(self) -> Iterator[None]:
        while not self._cores.acquire(timeout=TICK):
            check_stopped()
        try:
            yield
        finally:
            self._cores.release()

    def _run(self, chunk: list[Job], queue: Queue, servers: Servers, caller: Caller) -> None:
        lock, doing = queue.batch.lock, f"running {chunk[0].repro.name} on {queue.batch.label}"
        with self._progress.doing(doing), contextlib.ExitStack() as running:
            # The import comes before the lock, so that it overlaps another repeat of this chunk.
            self._warm_up(chunk[0], queue, servers)
            running.enter_context(caller.run_lock(lock, chunk[0]))
            # If the environment is damaged again after a repair, the repro itself does that.
            for last_try in (False, True):
                seen: list[Observation] = []
                try:
                    # Another process may have run these while this one waited for the lock.
                    for job in caller.lacking(lock, chunk):
                        seen.append(self._observe(job, queue, servers, caller))
                finally:
                    damaged = self._was_damaged(seen, chunk[0], servers, lock)
                    if seen and (last_try or not damaged):
                        caller.keep(lock, chunk[0], servers.environment.installed(), seen)
                if not damaged:
                    break
                servers.restart()  # Its servers may have imported the damaged files.

    def _was_damaged(self, seen: list[Observation], job: Job, servers: Servers, lock: Lock) -> bool:
        """Repair the environment, and tell whether its files differed from their wheels.

        This is checked only after a failure, or a run that is to confirm a transition.
        """
        repeated = max(job.at_least, job.repro.repeat) > 1
        matters = any(repeated or each.failed or printed_line(each, job.repro) for each in seen)
        return matters and self._environments.installer.repair(
            servers.environment, lock, servers.started
        )

    def _warm_up(self, job: Job, queue: Queue, servers: Servers) -> None:
        started = time.monotonic()
        with machine_lock(self._environments.cache / "locks", self._progress):
            servers.warm_up(job)
        queue.warmed_up(time.monotonic() - started)

    def _observe(self, job: Job, queue: Queue, servers: Servers, caller: Caller) -> Observation:
        with machine_lock(self._environments.cache / "locks", self._progress, alone=job.alone):
            observation = servers.observe(job)
        if job.then:  # Cases run while their module is still loaded.
            queue.add(caller.lacking(queue.batch.lock, job.then(observation)))
            queue.growing = False
        return observation
