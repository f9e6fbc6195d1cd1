"""Share out the runs that the store lacks: by environment, by fork server, and over the cores."""

import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from matrix import known
from matrix.lock import Lock
from matrix.run import forking
from matrix.run.job import SUITE_CHUNKS, Work


@dataclass(kw_only=True)
class Batch:
    """Chunks of work that one runner can take in turn. Further runners join if that pays."""

    lock: Lock
    label: str
    preload: forking.Preload | None
    chunks: deque[list[Work]] = field(default_factory=deque)
    growing: bool = False
    """It holds a suite's listing, whose cases will join it."""
    _taken: int = 0
    _loading: float = 0.0
    _warm_since: float | None = None
    _guard: threading.Lock = field(default_factory=threading.Lock)

    def add(self, works: Iterable[Work]) -> None:
        chunks: dict[object, list[Work]] = {}
        for work in works:
            chunks.setdefault(work.turn, []).append(work)
        self.chunks.extend(chunks.values())

    def take(self) -> list[Work] | None:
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


def make_batches(works: Sequence[Work], *, fork: bool) -> list[Batch]:
    """Heavy environments come first, and those that share a heavy release come together."""
    groups: dict[object, list[tuple[Work, forking.Preload | None]]] = {}
    preloads = {id(work.job.runnable): work.job.runnable for work in works}
    planned = {key: forking.preload_of(runnable) for key, runnable in preloads.items()}
    for work in works:
        # Forks share a heap and a hash seed, so repeats would not be independent.
        safe = fork and sys.platform == "linux" and work.job.runnable.repro.repeat == 1
        preload = planned[id(work.job.runnable)] if safe else None
        groups.setdefault((work.lock.id, preload and preload.family), []).append((work, preload))

    batches = []
    for members in groups.values():
        forkable = [preload for _, preload in members if preload]
        growing = any(work.job.choose for work, _ in members)
        shares = len(forkable) > 1 or (forkable and growing)
        first = members[0][0]
        batch = Batch(
            lock=first.lock,
            label=first.label,
            preload=forking.shared(forkable) if shares else None,
            growing=growing,
        )
        batch.add(work for work, _ in members)
        batches.append(batch)
    return sorted(batches, key=lambda batch: _heavy_releases(batch.lock), reverse=True)


def _heavy_releases(lock: Lock) -> list[str]:
    return [lock.packages.get(name, "") for name in sorted(known.HEAVY)]
