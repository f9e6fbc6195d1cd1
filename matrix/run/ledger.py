"""Which stored attempts answer a piece of work, so that it need not run again."""

import time
from collections.abc import Sequence

from matrix.lock import Versions
from matrix.observation import Observation
from matrix.run.job import Work
from matrix.run.settings import Settings
from matrix.store import Store

_Attempts = dict[tuple[str, ...], list[Observation]]


class Ledger:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.new: list[int] = []
        """The size of each group of observations made, rather than read from the store."""
        self._store = store
        self._settings = settings
        self._started = time.time()
        self._commands: dict[str, _Attempts] = {}
        """By lock. What a command reads is unknown, so its runs are never stored."""

    def attempts(self, works: Sequence[Work | None]) -> list[list[Observation]]:
        read: dict[tuple[str, str], _Attempts] = {}

        def of(work: Work) -> list[Observation]:
            runnable, lock = work.job.runnable, work.lock
            key = runnable.repro.code, lock.id
            if runnable.command:
                read[key] = self._commands.get(lock.id, {})
            elif key not in read:
                read[key] = self._store.observations(runnable.repro.code, lock)
            return [
                each for each in read[key].get(work.job.arguments, ()) if self.answers(each, work)
            ]

        return [of(work) if work else [] for work in works]

    def answers(self, attempt: Observation, work: Work) -> bool:
        repro, settings = work.job.runnable.repro, self._settings
        fresh_only = work.job.repeat > 1 or not settings.fork or not repro.fork
        # A kill from outside or a failed download is tried again by the next command.
        passing_fault = attempt.stopped == "outside" or attempt.network_failed
        holds = attempt.holds_under(work.job.timeout, settings.memory_limit)
        unwatched = repro.fail_if_output and repro.fail_if_output not in attempt.watched
        return (
            attempt.arguments == work.job.arguments
            and attempt.settings == settings.id
            and (attempt.time >= self._started if passing_fault else holds)
            and not (attempt.forked and fresh_only)
            and not (attempt.clipped and unwatched)
        )

    def add(self, work: Work, installed: Versions, observed: Sequence[Observation]) -> None:
        self.new.append(len(observed))
        if work.job.runnable.command:
            self._commands.setdefault(work.lock.id, {}).setdefault((), []).extend(observed)
        else:
            self._store.add_observations(
                work.job.runnable.repro.code, work.lock, installed, observed
            )
