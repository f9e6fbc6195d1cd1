"""Choose a worker for a lock, since Dask cannot know what an environment costs to install."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from matrix.core import ecosystem
from matrix.core.lock import Lock

INSTALL, DOWNLOAD = 1.0, 120.0
"""Rough seconds to install a new environment, and to download a heavy release on top of that."""


@dataclass(kw_only=True, eq=False)
class Worker:
    address: str
    slots: int
    locks: set[str] = field(default_factory=set)
    releases: set[tuple[str, str]] = field(default_factory=set)
    contents: set[str] = field(default_factory=set)
    """The content names of the files that the worker is known to have."""
    faults: dict[str, str] = field(default_factory=dict)
    """Lock key -> why the worker could not run jobs in that lock."""
    busy: int = 0

    def cost(self, key: str, lock: Lock) -> float:
        """Estimate the seconds that this worker needs to set up the lock's environment."""
        if key in self.locks:
            return 0
        heavy = {(name, lock.packages[name]) for name in ecosystem.HEAVY & lock.packages.keys()}
        return INSTALL + DOWNLOAD * len(heavy - self.releases)

    def took(self, key: str, lock: Lock) -> None:
        """Record that this worker was given a task in this lock."""
        self.busy += 1
        self.locks.add(key)
        self.releases.update(lock.packages.items())


def choose(
    key: str, lock: Lock, workers: Collection[Worker], backlog: float
) -> tuple[float, Worker] | None:
    """Return the cost and the idle worker that is cheapest for this lock.

    Return None if no worker is idle, or if waiting for a cheaper busy one is faster. `backlog` is
    the seconds of work queued for this lock.
    """
    costs: Sequence[tuple[float, Worker]] = [
        (w.cost(key, lock), w) for w in workers if key not in w.faults
    ]
    if not (idle := [(cost, w) for cost, w in costs if w.busy < w.slots]):
        return None
    cost, worker = min(idle, key=lambda pair: (pair[0], pair[1].busy))
    cheaper = [(other, w.slots) for other, w in costs if other < cost]
    if cheaper and backlog / sum(slots for _, slots in cheaper) < cost - min(cheaper)[0]:
        return None
    return cost, worker
