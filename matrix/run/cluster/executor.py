"""Send chunks of jobs to idle Dask workers, and pass their observations back to the caller."""

import contextlib
import math
import time
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue

from distributed import Future, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm.core import CommClosedError

from matrix.core.job import Job
from matrix.core.utils.progress import Progress
from matrix.envs.environments import Environments
from matrix.errors import MachineError
from matrix.run.cluster import worker as remote
from matrix.run.cluster.payloads import Packer, Reply
from matrix.run.cluster.placing import Worker, choose
from matrix.run.cluster.pool import WorkerPool
from matrix.run.executor import Batch, Caller
from matrix.run.local import LocalExecutor
from matrix.run.queues import Queue, make_queues
from matrix.run.settings import Settings

_POLL = 0.25
_MAX_CHUNKS = 8
"""The most chunks in one task. Its results arrive only at its end, and are lost if its worker dies.
"""
_WAIT_FOR_WORKER = 300
"""Seconds to wait for a usable worker to join."""
_WAIT_IF_ALL_UNFIT = 10
"""Seconds to wait instead if there are workers, but none is usable."""


@dataclass(kw_only=True)
class _Task:
    queue: Queue
    chunks: list[list[Job]]
    worker: Worker
    started: float = field(default_factory=time.monotonic)


class ClusterExecutor:
    def __init__(
        self, address: str, environments: Environments, settings: Settings, progress: Progress
    ) -> None:
        self._pool = WorkerPool(address, progress)
        self._packer = Packer(environments, settings)
        self._local = LocalExecutor(environments, settings, progress)
        self._settings, self._progress = settings, progress
        self._running: dict[Future[Reply], _Task] = {}
        self._ended: SimpleQueue[Future[Reply]] = SimpleQueue()
        self._durations: deque[float] = deque(maxlen=20)

    def close(self) -> None:
        """Disconnect from the scheduler, which makes the workers cancel our remaining tasks."""
        with contextlib.suppress(OSError):
            self._pool.client.close(timeout=5)

    def search_parallelism(self) -> int:
        """Return the number of free worker slots, but at least 1."""
        with _lost_scheduler():
            busy = sum(map(len, self._pool.client.processing().values()))
            return max(1, sum(worker.slots for worker in self._pool.refresh()) - busy)

    def keeping_warm(self) -> contextlib.AbstractContextManager[object]:
        return self._local.keeping_warm()

    def execute(self, batches: Sequence[Batch], caller: Caller) -> None:
        local = _select(batches, remotely=False)
        remote_batches = _select(batches, remotely=True)
        if local:
            self._local.execute(local, caller)
        queues = make_queues(remote_batches, fork=self._settings.fork, warm=False)
        faults: list[MachineError] = []
        last_refresh, last_had_workers, workers = 0.0, time.monotonic(), list[Worker]()
        with _lost_scheduler():
            while self._running or any(queue.chunks for queue in queues):
                if time.monotonic() - last_refresh > _POLL:
                    last_refresh, workers = time.monotonic(), self._pool.refresh()
                if workers:
                    last_had_workers = time.monotonic()
                    faults += _drop_unrunnable(queues, workers)
                    self._dispatch(queues, workers, caller)
                else:
                    self._wait_for_workers(time.monotonic() - last_had_workers)
                with contextlib.suppress(Empty):
                    self._collect(self._ended.get(timeout=_POLL), caller)
        if faults:
            raise faults[0]

    def _dispatch(self, queues: Sequence[Queue], workers: Sequence[Worker], caller: Caller) -> None:
        """Submit at most one task per free slot, so that Dask has no queued task to move.

        A moved task would run on a worker that may lack its environment.
        """
        slots = sum(w.slots for w in workers)
        while any(w.busy < w.slots for w in workers):
            ages = (time.monotonic() - task.started for task in self._running.values())
            if self._durations:
                chunk_seconds = sum(self._durations) / len(self._durations)
            else:
                chunk_seconds = max(ages, default=0)
            offers = []
            for queue in queues:
                if not queue.chunks:
                    continue
                backlog = chunk_seconds * len(queue.chunks)
                if offer := choose(queue.batch.key, queue.batch.lock, workers, backlog):
                    offers.append((*offer, queue))
            if not offers:
                return
            _, worker, queue = min(offers, key=lambda offer: offer[0])
            # Forked runs share their imports, so several chunks go together while much is left.
            share = math.ceil(sum(len(q.chunks) for q in queues) / (2 * slots))
            count = min(share, _MAX_CHUNKS, len(queue.chunks)) if queue.preload else 1
            taken = (queue.chunks.popleft() for _ in range(count))
            unfinished = (caller.lacking(queue.batch.lock, chunk) for chunk in taken)
            if chunks := [jobs for jobs in unfinished if jobs]:
                self._send(_Task(queue=queue, chunks=chunks, worker=worker))

    def _send(self, task: _Task) -> None:
        worker, batch = task.worker, task.queue.batch
        payload = self._packer.pack(batch, task.chunks)
        try:
            self._pool.supply(worker, {name: self._packer.files[name] for name in payload.contents})
        except OSError as error:  # The worker has gone, or its disk is full.
            self._failed(task, f"its files could not be sent: {error}")
            task.queue.add(job for chunk in task.chunks for job in chunk)
            return
        worker.took(task.queue.batch.key, batch.lock)
        future = self._pool.client.submit(
            remote.work,
            payload,
            key=f"stackmatrix-{uuid.uuid4().hex}",
            workers=[worker.address],
            allow_other_workers=True,
        )
        self._running[future] = task
        future.add_done_callback(self._ended.put)

    def _collect(self, future: "Future[Reply]", caller: Caller) -> None:
        """Pass a finished task's observations to the caller, and requeue its jobs if it failed."""
        task = self._running.pop(future)
        task.worker.busy -= 1
        try:
            reply = future.result()
        except KilledWorker:
            raise MachineError(
                f"worker after worker died on {task.queue.batch.label}; see their logs"
            ) from None
        except Exception:
            if task.worker in self._pool.refresh():
                raise
            # Dask moved the task to a worker that could not even unpickle it.
            reply = Reply(misplaced=True)
        finally:
            future.release()
        for chunk, observations in zip(task.chunks, reply.seen, strict=False):
            if observations and reply.installed is not None:
                # The times come from our clock, since that decides which runs count as new.
                stamped = [replace(run, time=time.time()) for run in observations]
                caller.keep(task.queue.batch.lock, chunk[0], reply.installed, stamped)
        if reply.fault:
            self._failed(task, reply.fault)
        if reply.fault or reply.misplaced:
            task.worker.contents.clear()
            task.queue.add(job for chunk in task.chunks for job in chunk)
            return
        self._durations.append((time.monotonic() - task.started) / len(task.chunks))

    def _failed(self, task: _Task, fault: str) -> None:
        task.worker.faults[task.queue.batch.key] = fault
        self._progress.warn(
            f"the worker {task.worker.address} cannot run {task.queue.batch.label}: {fault}"
        )

    def _wait_for_workers(self, seconds: float) -> None:
        unfit = self._pool.unfit
        if seconds > (_WAIT_IF_ALL_UNFIT if unfit else _WAIT_FOR_WORKER):
            why = next(iter(unfit.values()), "none has joined")
            raise MachineError(
                f"the cluster has no worker to use ({why}); start one with `dask worker`"
            )
        self._progress.status("waiting for a worker")


def _select(batches: Sequence[Batch], *, remotely: bool) -> list[Batch]:
    """Return the batches with only the jobs that can, or cannot, run remotely."""
    selected = []
    for batch in batches:
        if jobs := [job for job in batch.jobs if job.can_run_remotely == remotely]:
            selected.append(replace(batch, jobs=jobs))
    return selected


def _drop_unrunnable(queues: Sequence[Queue], workers: Sequence[Worker]) -> list[MachineError]:
    """Empty the queues that failed on every worker, and return an error for each."""
    faults = []
    for queue in queues:
        if queue.chunks and all(queue.batch.key in worker.faults for worker in workers):
            queue.chunks.clear()
            faults.append(
                MachineError(
                    f"no worker can run {queue.batch.label}: {workers[0].faults[queue.batch.key]}"
                )
            )
    return faults


@contextlib.contextmanager
def _lost_scheduler() -> Iterator[None]:
    """Turn a lost connection to the scheduler into a MachineError."""
    try:
        yield
    except (
        CancelledError,
        ClosedClientError,
        ConnectionError,
        CommClosedError,
        TimeoutError,
    ) as error:
        raise MachineError(
            "the scheduler has gone; the same command carries on from here"
        ) from error
