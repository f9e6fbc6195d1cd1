"""Show how far a batch of runs has come, against a total that is known from the start."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from matrix.core import ecosystem
from matrix.core.job import Job
from matrix.core.lock import Lock
from matrix.core.observation import Observation
from matrix.core.store.keys import lock_key
from matrix.core.utils.progress import Count, Progress
from matrix.core.versions import Versions
from matrix.run.executor import Batch, Caller

Describe = Callable[[Job, Sequence[Observation]], str]
"""A function that gives the verdict of a job's runs in a word or two."""

_SECONDS_FOR_SCRIPT = 0.5
_SECONDS_FOR_CASE = 0.1
_USUAL_CASES = 2000
_RELIABLE = 0.1
"""The share of the work that must be done before the time left is estimated from it."""


class Tally:
    """A `Caller` that counts the runs as they are stored.

    Each repro in each environment has a fixed part of the bar. A suite's cases are unknown until it
    has loaded, so they divide that part among them, and no total is shown.
    """

    def __init__(
        self,
        caller: Caller,
        batches: Sequence[Batch],
        progress: Progress,
        describe: Describe | None = None,
    ) -> None:
        self._caller, self._progress, self._describe = caller, progress, describe
        self._labels = {batch.key: batch.label for batch in batches}
        self._planned: Counter[tuple[str, str]] = Counter()
        self._made: Counter[tuple[str, str]] = Counter()
        self._seconds: dict[tuple[str, str], float] = {}
        for batch in batches:
            for job in batch.jobs:
                unit = batch.key, job.repro.code
                self._planned[unit] += 1
                self._seconds[unit] = self._seconds.get(unit, 0) + _seconds(job, batch.lock)
        jobs = [job for batch in batches for job in batch.jobs]
        self._total = None if any(job.then for job in jobs) else len(jobs)
        repeats = all(job.at_least > 1 for job in jobs)
        self._title = "confirming" if repeats else "running"
        self._started, self._guard = time.monotonic(), threading.Lock()

    @property
    def seconds(self) -> float:
        """A rough estimate of how long the runs would take on one core."""
        return sum(self._seconds.values())

    def lacking(self, lock: Lock, jobs: Sequence[Job]) -> list[Job]:
        return self._caller.lacking(lock, jobs)

    def run_lock(self, lock: Lock, job: Job) -> AbstractContextManager[object]:
        return self._caller.run_lock(lock, job)

    def keep(self, lock: Lock, job: Job, installed: Versions, seen: Sequence[Observation]) -> None:
        self._caller.keep(lock, job, installed, seen)
        unit, latest = (lock_key(lock), job.repro.code), ""
        if self._describe and job.entry != "case":
            latest = f"{job.repro.name} on {self._labels[unit[0]]}: {self._describe(job, seen)}"
        with self._guard:
            self._made[unit] += len(seen)
            self._planned[unit] += len(job.then(seen[-1])) if job.then else 0
            self._progress.count(self._count(latest))

    def _count(self, latest: str) -> Count:
        shares = {unit: min(1, self._made[unit] / runs) for unit, runs in self._planned.items()}
        share = sum(self._seconds[unit] * part for unit, part in shares.items()) / self.seconds
        elapsed = time.monotonic() - self._started
        return Count(
            title=self._title,
            done=self._made.total(),
            total=self._total,
            share=share,
            seconds_left=elapsed * (1 - share) / share if share >= _RELIABLE else None,
            latest=latest,
        )


def _seconds(job: Job, lock: Lock) -> float:
    """Estimate a job's time, with its part of the imports and the install that it shares."""
    if job.entry == "case":
        return _SECONDS_FOR_CASE * (_USUAL_CASES if job.then else 1)
    slow = ecosystem.SLOW_TO_IMPORT.items()
    return _SECONDS_FOR_SCRIPT + sum(seconds for name, seconds in slow if name in lock.packages)
