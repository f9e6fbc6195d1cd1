"""The interface for running jobs, here or on a cluster: batches go in, observations come out.

An executor knows no store. It asks its `Caller` what is still to run, and hands back what it saw.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from matrix.core.job import Job
from matrix.core.lock import Lock
from matrix.core.observation import Observation
from matrix.core.store.keys import lock_key
from matrix.core.versions import Versions


@dataclass(frozen=True, kw_only=True)
class Batch:
    """The jobs to run in one lock."""

    lock: Lock
    label: str
    """The lock in a few words, for progress."""
    jobs: list[Job]
    """A job stands here once for each run of it."""

    @cached_property
    def key(self) -> str:
        return lock_key(self.lock)


class Caller(Protocol):
    def lacking(self, lock: Lock, jobs: Sequence[Job]) -> list[Job]:
        """Return the planned runs that are still needed, as another process may have made some."""

    def run_lock(self, lock: Lock, job: Job) -> AbstractContextManager[object]:
        """Return a file lock, held while the job's chunk runs, so that no one runs it twice."""

    def keep(self, lock: Lock, job: Job, installed: Versions, seen: Sequence[Observation]) -> None:
        """Store the observations of one chunk."""


class Executor(Protocol):
    def execute(self, batches: Sequence[Batch], caller: Caller) -> None:
        """Run the batches. A `MachineError` in one is raised only once the others are done."""

    def search_parallelism(self) -> int:
        """Return how many builds a search should try at once."""

    def keeping_warm(self) -> AbstractContextManager[object]:
        """Keep fork servers alive inside this block, so that later batches skip their imports."""
