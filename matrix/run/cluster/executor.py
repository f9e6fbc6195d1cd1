"""Hand chunks of runs to idle workers, and bring what they saw back to the caller."""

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
from matrix.run.executor import Batch, Caller, once_each
from matrix.run.local import LocalExecutor
from matrix.run.queues import Queue, make_queues
from matrix.run.settings import Settings

_POLL = 0.25
_MOST_CHUNKS = 8
"""In one task. Its results come only at its end, and are lost with its worker."""
_PATIENCE, _WITH_UNFIT = 300, 10
"""Seconds to wait for a first worker; and where there are some, of which none will do."""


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
        self._done = self._total = 0

    def close(self) -> None:
        """The workers then stop what is left of ours."""
        with contextlib.suppress(OSError):
            self._pool.client.close(timeout=5)

    def idle(self) -> int:
        with _lost_scheduler():
            busy = sum(map(len, self._pool.client.processing().values()))
            return max(1, sum(each.slots for each in self._pool.refresh()) - busy)

    def keeping_warm(self) -> contextlib.AbstractContextManager[object]:
        return self._local.keeping_warm()

    def execute(self, batches: Sequence[Batch], caller: Caller) -> None:
        here, there = (
            [
                replace(b, jobs=jobs)
                for b in batches
                if (jobs := [r for r in b.jobs if r.can_run_remotely == can_run_remotely])
            ]
            for can_run_remotely in (False, True)
        )
        if here:
            self._local.execute(here, caller)
        self._total += sum(len(batch.jobs) for batch in there)
        queues = make_queues(there, fork=self._settings.fork, warm=False)
        faults: list[MachineError] = []
        looked, deserted, workers = 0.0, time.monotonic(), list[Worker]()
        with _lost_scheduler():
            while self._running or any(queue.chunks for queue in queues):
                if time.monotonic() - looked > _POLL:
                    looked, workers = time.monotonic(), self._pool.refresh()
                if workers:
                    deserted = time.monotonic()
                    faults += _give_up_on(queues, workers)
                    self._hand_out(queues, workers, caller)
                else:
                    self._wait_for_workers(time.monotonic() - deserted)
                with contextlib.suppress(Empty):
                    self._take_back(self._ended.get(timeout=_POLL), caller)
        for fault in faults:
            raise fault

    def _hand_out(self, queues: Sequence[Queue], workers: Sequence[Worker], caller: Caller) -> None:
        """One task to a slot, so that Dask has none to move away from its environment."""
        slots = sum(each.slots for each in workers)
        while any(each.busy < each.slots for each in workers):
            ages = (time.monotonic() - task.started for task in self._running.values())
            typical = (
                sum(self._durations) / len(self._durations)
                if self._durations
                else max(ages, default=0)
            )
            offers = [
                (*offer, queue)
                for queue in queues
                if queue.chunks
                and (
                    offer := choose(
                        queue.batch.key, queue.batch.lock, workers, typical * len(queue.chunks)
                    )
                )
            ]
            if not offers:
                return
            _, worker, queue = min(offers, key=lambda offer: offer[0])
            # Forked runs share their imports, so they go several at once while much is left.
            share = math.ceil(sum(len(each.chunks) for each in queues) / (2 * slots))
            count = min(share, _MOST_CHUNKS, len(queue.chunks)) if queue.preload else 1
            taken = (queue.chunks.popleft() for _ in range(count))
            if chunks := [
                jobs for chunk in taken if (jobs := caller.lacking(queue.batch.lock, chunk))
            ]:
                self._send(_Task(queue=queue, chunks=chunks, worker=worker))

    def _send(self, task: _Task) -> None:
        worker, batch = task.worker, task.queue.batch
        payload = self._packer.pack(batch, task.chunks)
        try:
            self._pool.supply(worker, {name: self._packer.files[name] for name in payload.contents})
        except OSError as error:  # it has gone, or its disk is full
            self._failed(task, f"its files could not be sent: {error}")
            task.queue.add(job for chunk in task.chunks for job in once_each(chunk))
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

    def _take_back(self, future: "Future[Reply]", caller: Caller) -> None:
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
            reply = Reply(misplaced=True)  # to a worker that could not even read it
        finally:
            future.release()
        for chunk, seen in zip(task.chunks, reply.seen, strict=False):
            if seen and reply.installed is not None:
                # By our clock, which decides what is new.
                stamped = [replace(each, time=time.time()) for each in seen]
                caller.keep(task.queue.batch.lock, chunk[0], reply.installed, stamped)
        if reply.fault:
            self._failed(task, reply.fault)
        if reply.fault or reply.misplaced:
            task.worker.contents.clear()
            task.queue.add(job for chunk in task.chunks for job in once_each(chunk))
            return
        self._durations.append((time.monotonic() - task.started) / len(task.chunks))
        self._done += sum(len(once_each(chunk)) for chunk in task.chunks)
        self._progress.count(self._done, self._total)

    def _failed(self, task: _Task, fault: str) -> None:
        task.worker.faults[task.queue.batch.key] = fault
        self._progress.warn(
            f"the worker {task.worker.address} cannot run {task.queue.batch.label}: {fault}"
        )

    def _wait_for_workers(self, seconds: float) -> None:
        unfit = self._pool.unfit
        if seconds > (_WITH_UNFIT if unfit else _PATIENCE):
            why = next(iter(unfit.values()), "none has joined")
            raise MachineError(
                f"the cluster has no worker to use ({why}); start one with `dask worker`"
            )
        self._progress.status("waiting for a worker")


def _give_up_on(queues: Sequence[Queue], workers: Sequence[Worker]) -> list[MachineError]:
    """The work that every worker has failed at."""
    faults = []
    for queue in queues:
        if queue.chunks and all(queue.batch.key in each.faults for each in workers):
            queue.chunks.clear()
            faults.append(
                MachineError(
                    f"no worker can run {queue.batch.label}: {workers[0].faults[queue.batch.key]}"
                )
            )
    return faults


@contextlib.contextmanager
def _lost_scheduler() -> Iterator[None]:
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
