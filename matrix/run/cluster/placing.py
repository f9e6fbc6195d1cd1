"""Which worker takes which work. Dask cannot know what an environment costs to install. Pure."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from matrix.core import ecosystem
from matrix.core.lock import Lock

INSTALL, DOWNLOAD = 1.0, 120.0
"""Rough seconds for a new environment, and for a heavy release on top."""


@dataclass(kw_only=True, eq=False)
class Worker:
    address: str
    slots: int
    locks: set[str] = field(default_factory=set)
    releases: set[tuple[str, str]] = field(default_factory=set)
    contents: set[str] = field(default_factory=set)
    """The files that it is known to have."""
    faults: dict[str, str] = field(default_factory=dict)
    """By lock, why it could not run there."""
    busy: int = 0

    def cost(self, key: str, lock: Lock) -> float:
        if key in self.locks:
            return 0
        heavy = {(name, lock.packages[name]) for name in ecosystem.HEAVY & lock.packages.keys()}
        return INSTALL + DOWNLOAD * len(heavy - self.releases)

    def took(self, key: str, lock: Lock) -> None:
        self.busy += 1
        self.locks.add(key)
        self.releases.update(lock.packages.items())


def choose(
    key: str, lock: Lock, workers: Collection[Worker], backlog: float
) -> tuple[float, Worker] | None:
    """The idle worker that is cheapest for this lock, with its cost. None if it is better left
    for a busy one. `backlog` is the seconds of work that wait in this lock."""
    costs: Sequence[tuple[float, Worker]] = [
        (w.cost(key, lock), w) for w in workers if key not in w.faults
    ]
    if not (idle := [(cost, each) for cost, each in costs if each.busy < each.slots]):
        return None
    cost, worker = min(idle, key=lambda pair: (pair[0], pair[1].busy))
    cheaper = [(other, each.slots) for other, each in costs if other < cost]
    if cheaper and backlog / sum(slots for _, slots in cheaper) < cost - min(cheaper)[0]:
        return None
    return cost, worker
