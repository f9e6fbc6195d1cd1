"""Which stored observations answer a run, so that it need not be made again."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from matrix.model.lock import Lock
from matrix.model.observation import Observation
from matrix.model.versions import Versions
from matrix.plumbing.files import digest
from matrix.plumbing.processes import file_lock
from matrix.run.executor import Run
from matrix.run.settings import Settings
from matrix.store.keys import lock_key
from matrix.store.store import Store

_ByArguments = dict[tuple[str, ...], list[Observation]]


class Observations:
    """The store as one command sees it, and the executor's `Caller`."""

    def __init__(self, store: Store, settings: Settings, cache: Path) -> None:
        self.new: list[Observation] = []
        """Those that were made, rather than read from the store."""
        self._store = store
        self._settings = settings
        self._cache = cache
        self._started = time.time()
        self._commands: dict[str, _ByArguments] = {}
        """By lock. What a command reads is unknown, so its runs are never stored."""

    def of(self, lock: Lock, runs: Sequence[Run]) -> list[list[Observation]]:
        stored = cache(lambda code: self._store.observations(code, lock))

        def answering(run: Run) -> list[Observation]:
            command = run.runnable.command
            found = self._commands.get(lock_key(lock), {}) if command else stored(run.repro.code)
            return [each for each in found.get(run.arguments, ()) if self._answers(each, run)]

        return list(map(answering, runs))

    def lacking(self, lock: Lock, runs: Sequence[Run]) -> list[Run]:
        found: list[Run] = []
        coming: Counter[object] = Counter()  # two repros may be one code under two names
        for run, seen in zip(runs, self.of(lock, runs), strict=True):
            same = run.repro.code, run.arguments, run.timeout, run.repro.fail_if_output
            count = max(0, run.repeat - len(seen) - coming[same])
            coming[same] += count
            found += [run] * count
        return found

    def claim(self, lock: Lock, run: Run) -> AbstractContextManager[object]:
        return file_lock(self._cache / "locks" / f"run-{digest(lock_key(lock), run.chunk)[:4]}")

    def keep(self, lock: Lock, run: Run, installed: Versions, seen: Sequence[Observation]) -> None:
        self.new += seen
        if run.runnable.command:
            self._commands.setdefault(lock_key(lock), {}).setdefault((), []).extend(seen)
        else:
            self._store.add_observations(run.repro.code, lock, installed, seen)

    def _answers(self, seen: Observation, run: Run) -> bool:
        repro, settings = run.repro, self._settings
        fresh_only = run.repeat > 1 or not settings.fork or not repro.fork
        # A kill from outside or a failed download is tried again by the next command.
        passing_fault = seen.stopped == "outside" or seen.network_failed
        holds = seen.holds_under(run.timeout, settings.memory_limit)
        unwatched = repro.fail_if_output and repro.fail_if_output not in seen.watched
        return (
            seen.settings == settings.id
            and (seen.time >= self._started if passing_fault else holds)
            and not (seen.forked and fresh_only)
            and not (seen.clipped and unwatched)
        )
