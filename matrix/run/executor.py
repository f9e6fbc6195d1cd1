"""The one seam for running: batches of runs go in, and observations come out.

An executor knows no store. It asks its `Caller` what is still to run, and hands back what it saw.
"""

import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from matrix.model.lock import Lock
from matrix.model.observation import LIST_CASES, Observation
from matrix.model.repro import Repro, Runnable
from matrix.model.versions import Versions
from matrix.store.keys import lock_key

LOADING_TIMEOUT = 600.0
"""For a suite to load and list its cases."""
SUITE_CHUNKS = 32


@dataclass(frozen=True, kw_only=True)
class Run:
    """A repro, and how to call it."""

    runnable: Runnable
    arguments: tuple[str, ...] = ()
    loading: float = 0.0
    """Seconds that a fresh process may take to load a suite, on top of the case's limit."""
    at_least: int = 1
    """Observations that are wanted. Any after the first come from fresh processes."""
    choose: Callable[[Collection[str]], list[str]] | None = None
    """For a suite's listing: which of the listed cases are wanted."""
    alone: bool = False
    """It is measured, so nothing else of ours may run beside it."""
    out: Path | None = None
    """The folder that gets the files which it writes into `out/`."""

    @property
    def repro(self) -> Repro:
        return self.runnable.repro

    @property
    def travels(self) -> bool:
        """Whether any machine will do: not for a time, or for files that are only here."""
        return not (self.alone or self.runnable.command or self.runnable.outside or self.out)

    @property
    def listing(self) -> bool:
        return self.repro.suite and self.arguments == LIST_CASES

    @property
    def timeout(self) -> float:
        return max(self.repro.timeout, LOADING_TIMEOUT) if self.listing else self.repro.timeout

    @property
    def repeat(self) -> int:
        return 1 if self.listing else self.repro.repeat

    @property
    def fresh(self) -> bool:
        """Forks share a heap and a hash seed, so their repeats would not be independent."""
        return self.at_least > 1 or self.repro.repeat > 1

    @property
    def chunk(self) -> tuple[object, ...]:
        """Equal for runs that are claimed together and stored in one file, as a suite's are.

        A case's chunk depends on its name alone, so that two processes agree on it.
        """
        if self.repro.suite:
            return self.repro.code, zlib.crc32(self.arguments[0].encode()) % SUITE_CHUNKS
        return self.repro.code, self.arguments

    def cases(self, listed: Observation) -> list["Run"]:
        """The runs that follow from a listing."""
        names = self.choose(listed.cases) if self.choose else []
        loading = 2 * listed.seconds
        return [replace(self, arguments=(name,), loading=loading, choose=None) for name in names]


@dataclass(frozen=True, kw_only=True)
class Batch:
    lock: Lock
    label: str
    """The lock in a few words, for progress."""
    runs: list[Run]

    @cached_property
    def key(self) -> str:
        return lock_key(self.lock)


class Caller(Protocol):
    def lacking(self, lock: Lock, runs: Sequence[Run]) -> list[Run]:
        """Each of these runs, as many times as it is still to be made."""

    def claim(self, lock: Lock, run: Run) -> AbstractContextManager[object]:
        """While this lasts, no other process runs the same chunk."""

    def keep(self, lock: Lock, run: Run, installed: Versions, seen: Sequence[Observation]) -> None:
        """Take the observations of one chunk."""


class Executor(Protocol):
    def execute(self, batches: Sequence[Batch], caller: Caller) -> None:
        """A fault of the machine spoils only its own batch: it is raised after the rest."""

    def idle(self) -> int:
        """How many builds a search should try at once."""

    def keeping_warm(self) -> AbstractContextManager[object]:
        """While this lasts, many small batches will follow one another in the same locks."""


def once_each(runs: Iterable[Run]) -> list[Run]:
    return list({id(run): run for run in runs}.values())
