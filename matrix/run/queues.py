"""Share out batches on this machine: by fork server, and over the cores."""

import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from matrix import ecosystem
from matrix.model.lock import Lock
from matrix.run import forking
from matrix.run.executor import SUITE_CHUNKS, Batch, Run


@dataclass(kw_only=True)
class Queue:
    """Chunks of runs that one runner can take in turn. Further runners join if that pays."""

    batch: Batch
    preload: forking.Preload | None
    chunks: deque[list[Run]] = field(default_factory=deque)
    growing: bool = False
    """It holds a suite's listing, whose cases will join it."""
    _taken: int = 0
    _loading: float = 0.0
    _warm_since: float | None = None
    _guard: threading.Lock = field(default_factory=threading.Lock)

    def add(self, runs: Iterable[Run]) -> None:
        chunks: dict[object, list[Run]] = {}
        for run in runs:
            chunks.setdefault(run.chunk, []).append(run)
        self.chunks.extend(chunks.values())

    def take(self) -> list[Run] | None:
        with self._guard:
            self._taken += 1
            return self.chunks.popleft() if self.chunks else None

    def warmed_up(self, seconds: float) -> None:
        if self._warm_since is None:
            self._loading, self._warm_since = seconds, time.monotonic()

    def wants_help(self) -> bool:
        """Whether the work that waits would outlast a second import of everything."""
        if not self.chunks:
            return False
        if not self.preload or (self.preload.suite and len(self.chunks) > SUITE_CHUNKS // 2):
            return True
        if self._warm_since is None:
            return False
        each = (time.monotonic() - self._warm_since) / max(1, self._taken)
        return each > 0.2 and each * len(self.chunks) > max(0.5, 1.5 * self._loading)


def make_queues(batches: Sequence[Batch], *, fork: bool, warm: bool) -> list[Queue]:
    """Heavy environments come first, and those that share a heavy release come together.
    A server that is kept `warm` pays even for one run."""
    runnables = {id(run.runnable): run.runnable for batch in batches for run in batch.runs}
    preloads = {key: forking.preload_of(runnable) for key, runnable in runnables.items()}
    queues = []
    for batch in sorted(batches, key=lambda batch: _heavy_releases(batch.lock), reverse=True):
        families: dict[object, list[tuple[Run, forking.Preload | None]]] = {}
        for run in batch.runs:
            safe = fork and sys.platform == "linux" and not run.fresh
            preload = preloads[id(run.runnable)] if safe else None
            families.setdefault(preload and preload.family, []).append((run, preload))
        for members in families.values():
            forkable = [preload for _, preload in members if preload]
            growing = any(run.choose for run, _ in members)
            shares = len(forkable) > 1 or (forkable and (growing or warm))
            shared = forking.shared(forkable) if shares else None
            queues.append(Queue(batch=batch, preload=shared, growing=growing))
            queues[-1].add(run for run, _ in members)
    return queues


def _heavy_releases(lock: Lock) -> list[str]:
    return [lock.packages.get(name, "") for name in sorted(ecosystem.HEAVY)]
