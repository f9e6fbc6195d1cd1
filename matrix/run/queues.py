"""Group jobs into queues, each of which can share one fork server."""

import sys
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from matrix.core import ecosystem
from matrix.core.job import CASE_CHUNKS, Job, Preload
from matrix.core.lock import Lock
from matrix.run.executor import Batch


@dataclass(kw_only=True)
class Queue:
    """Chunks of jobs that one server can run in turn. More servers join if that saves time."""

    batch: Batch
    preload: Preload | None
    example: Job
    chunks: deque[list[Job]] = field(default_factory=deque)
    growing: bool = False
    """It holds a suite's listing, whose cases will join it."""
    _taken: int = 0
    _loading: float = 0.0
    _warm_since: float | None = None
    _guard: threading.Lock = field(default_factory=threading.Lock)

    @property
    def confirms(self) -> bool:
        """Tell whether it holds a repeat, which a server that has run the job must not run."""
        return any(job.at_least > 1 for chunk in list(self.chunks) for job in chunk)

    def add(self, jobs: Iterable[Job]) -> None:
        chunks: dict[object, list[Job]] = {}
        for job in jobs:
            chunks.setdefault(job.chunk, []).append(job)
        self.chunks.extend(chunks.values())

    def take(self) -> list[Job] | None:
        with self._guard:
            self._taken += 1
            return self.chunks.popleft() if self.chunks else None

    def warmed_up(self, seconds: float) -> None:
        if self._warm_since is None:
            self._loading, self._warm_since = seconds, time.monotonic()

    def wants_help(self) -> bool:
        """Tell whether the remaining work would take longer than starting another server."""
        if not self.chunks:
            return False
        if not self.preload or (self.preload.whole and len(self.chunks) > CASE_CHUNKS // 2):
            return True
        if self._warm_since is None:
            return False
        per_chunk = (time.monotonic() - self._warm_since) / max(1, self._taken)
        return per_chunk > 0.2 and per_chunk * len(self.chunks) > max(0.5, 1.5 * self._loading)


def make_queues(batches: Sequence[Batch], *, fork: bool, warm: bool) -> list[Queue]:
    """Return the queues, with heavy environments first and grouped by their heavy release.

    Forks of one server share a heap and a hash seed, so each repeat of a job joins another queue.
    A lone job is forked only if its server is to be kept `warm` for later ones, or if it imports a
    heavy package, which a server does faster.
    """
    rounds: dict[int, list[Queue]] = defaultdict(list)
    for batch in sorted(batches, key=lambda batch: _heavy_releases(batch.lock), reverse=True):
        families: dict[tuple[int, object], list[Job]] = {}
        earlier: Counter[object] = Counter()
        for job in batch.jobs:
            key: tuple[int, object] = 0, None
            if fork and sys.platform == "linux" and job.preload:
                same = job.repro.code, job.arguments
                key = earlier[same], (job.preload.family, job.server_needs)
                earlier[same] += 1
            families.setdefault(key, []).append(job)
        unshared = families.pop((0, None), [])
        for (repeat, _), jobs in families.items():
            preload = _common(jobs)
            heavy = not ecosystem.HEAVY.isdisjoint(preload.modules)
            if len(jobs) > 1 or jobs[0].then or warm or heavy:
                rounds[repeat].append(_queue(batch, jobs, preload))
            else:
                unshared += jobs
        if unshared:
            rounds[0].append(_queue(batch, unshared, None))
    return [queue for repeat in sorted(rounds) for queue in rounds[repeat]]


def _queue(batch: Batch, jobs: Sequence[Job], preload: Preload | None) -> Queue:
    growing = any(job.then for job in jobs)
    queue = Queue(batch=batch, example=jobs[0], preload=preload, growing=growing)
    queue.add(jobs)
    return queue


def _common(jobs: Sequence[Job]) -> Preload:
    """Return what jobs of one family import alike: each package, and its common submodules."""
    first, *others = (job.preload for job in jobs if job.preload)
    everywhere = set(first.modules).intersection(*(each.modules for each in others))
    return replace(first, modules=tuple(name for name in first.modules if name in everywhere))


def _heavy_releases(lock: Lock) -> list[str]:
    return [lock.packages.get(name, "") for name in sorted(ecosystem.HEAVY)]
