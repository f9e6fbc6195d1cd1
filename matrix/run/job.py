"""One run that is to be made."""

import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from matrix.lock import Lock
from matrix.observation import LIST_CASES, Observation
from matrix.repro import Runnable

LOADING_TIMEOUT = 600.0
"""For a suite to load and list its cases."""
SUITE_CHUNKS = 32


@dataclass(frozen=True, kw_only=True)
class Job:
    runnable: Runnable
    arguments: tuple[str, ...] = ()
    loading: float = 0.0
    """Seconds that a fresh process may take to load a suite, on top of the case's limit."""
    choose: Callable[[Collection[str]], list[str]] | None = None
    """For a suite's listing: which of the listed cases are wanted."""

    @property
    def listing(self) -> bool:
        return self.runnable.repro.suite and self.arguments == LIST_CASES

    @property
    def timeout(self) -> float:
        return max(self.runnable.repro.timeout, LOADING_TIMEOUT * self.listing)

    @property
    def repeat(self) -> int:
        return 1 if self.listing else self.runnable.repro.repeat

    def cases(self, listed: Observation) -> list["Job"]:
        """The jobs that follow from a listing."""
        names = self.choose(listed.cases) if self.choose else []
        loading = 2 * listed.seconds
        return [replace(self, arguments=(name,), loading=loading, choose=None) for name in names]


@dataclass(frozen=True, kw_only=True)
class Work:
    """A job in a lock."""

    job: Job
    lock: Lock
    label: str

    @property
    def turn(self) -> tuple[object, ...]:
        """What is run under one file lock and stored in one file: a run, or some of a suite's.

        A case's chunk depends on its name alone, so that two processes agree on it.
        """
        repro, arguments = self.job.runnable.repro, self.job.arguments
        part = zlib.crc32(arguments[0].encode()) % SUITE_CHUNKS if repro.suite else arguments
        return repro.code, self.lock.id, part
