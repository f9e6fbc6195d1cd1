"""The one seam for running: batches of runs go in, and observations come out.

An executor knows no store. It asks its `Caller` what is still to run, and hands back what it saw.
"""

from collections.abc import Iterable, Sequence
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
    lock: Lock
    label: str
    """The lock in a few words, for progress."""
    jobs: list[Job]

    @cached_property
    def key(self) -> str:
        return lock_key(self.lock)


class Caller(Protocol):
    def lacking(self, lock: Lock, jobs: Sequence[Job]) -> list[Job]:
        """Each of these runs, as many times as it is still to be made."""

    def run_lock(self, lock: Lock, job: Job) -> AbstractContextManager[object]:
        """While this lasts, no other process runs the same chunk."""

    def keep(self, lock: Lock, job: Job, installed: Versions, seen: Sequence[Observation]) -> None:
        """Take the observations of one chunk."""


class Executor(Protocol):
    def execute(self, batches: Sequence[Batch], caller: Caller) -> None:
        """A fault of the machine spoils only its own batch: it is raised after the rest."""

    def idle(self) -> int:
        """How many builds a search should try at once."""

    def keeping_warm(self) -> AbstractContextManager[object]:
        """While this lasts, many small batches will follow one another in the same locks."""


def once_each(jobs: Iterable[Job]) -> list[Job]:
    return list({id(job): job for job in jobs}.values())
