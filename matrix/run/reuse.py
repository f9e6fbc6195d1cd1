"""Which stored observations answer a run, so that it need not be made again."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path

from matrix.judge.machine import Fault, machine_fault
from matrix.judge.patterns import can_be_searched
from matrix.judge.standing import holds, unreplaced
from matrix.judge.verdict import OUTVOTING, fault_of_staging
from matrix.model.lock import Lock
from matrix.model.observation import Observation
from matrix.model.versions import PLATFORM, SYSTEM_VERSION, Versions
from matrix.plumbing.files import digest
from matrix.plumbing.processes import file_lock
from matrix.run.executor import Run
from matrix.run.inputs import inputs_changed
from matrix.run.settings import Settings
from matrix.store.keys import lock_key
from matrix.store.store import Store

_ByArguments = dict[tuple[str, ...], list[Observation]]


class Observations:
    """The store as one command sees it, and the executor's `Caller`."""

    def __init__(self, store: Store, settings: Settings, cache: Path) -> None:
        self.new: list[Observation] = []
        """Those that were made, rather than read from the store."""
        self._own: set[float] = set()
        """Their times. They answer this command, though a worker's limits may not be ours."""
        self._stale: set[tuple[str, object]] = set()
        """The locks and chunks whose stored runs are out of date, and are to be overruled."""
        self._store = store
        self._settings = settings
        self._cache = cache
        self._started = time.time()
        self._commands: dict[str, _ByArguments] = {}
        """By lock. What a command reads is unknown, so its runs are never stored."""

    def of(self, lock: Lock, runs: Sequence[Run]) -> list[list[Observation]]:
        stored = cache(lambda code: self._store.observations(code, lock_key(lock)))

        def answering(run: Run) -> list[Observation]:
            command = run.runnable.command
            found = self._commands.get(lock_key(lock), {}) if command else stored(run.repro.code)
            key = self._settings.key(run.repro, lock)
            alike = unreplaced([e for e in found.get(run.arguments, ()) if e.settings == key])
            if any(e.time < self._started and self._is_stale(e, run) for e in alike):
                self._stale.add((lock_key(lock), run.chunk))
                alike = [each for each in alike if each.time >= self._started]
            return [each for each in alike if self._answers(each, run)]

        return list(map(answering, runs))

    def lacking(self, lock: Lock, runs: Sequence[Run]) -> list[Run]:
        found: list[Run] = []
        coming: Counter[object] = Counter()  # two repros may be one code under two names
        for run, seen in zip(runs, self.of(lock, runs), strict=True):
            same = run.repro.code, run.arguments, run.timeout, run.repro.fail_if_output
            count = max(0, _shortfall(run, seen) - coming[same])
            coming[same] += count
            found += [run] * count
        return found

    def claim(self, lock: Lock, run: Run) -> AbstractContextManager[object]:
        return file_lock(self._cache / "locks" / f"run-{digest(lock_key(lock), run.chunk)[:4]}")

    def keep(self, lock: Lock, run: Run, installed: Versions, seen: Sequence[Observation]) -> None:
        if self._settings.rerun or (lock_key(lock), run.chunk) in self._stale:
            seen = [replace(each, overrules=self._started) for each in seen]
        self.new += seen
        self._own.update(each.time for each in seen)
        if run.runnable.command:
            self._commands.setdefault(lock_key(lock), {}).setdefault((), []).extend(seen)
        else:
            self._store.add_observations(run.repro.code, lock, installed, seen)

    def _is_stale(self, seen: Observation, run: Run) -> bool:
        """Tell whether running again now could give another result, or show more of it."""
        # A model that could not even be loaded points at the machine that it ran on.
        unloaded = bool(run.repro.reference) and seen.failed and fault_of_staging(seen)
        return (
            unloaded
            or seen.inherited not in {"", self._settings.inherited_key}
            or (seen.redacted and not can_be_searched(seen, run.repro))
            or (not seen.sandboxed and inputs_changed(seen, run.runnable))
        )

    def _answers(self, seen: Observation, run: Run) -> bool:
        repro, settings = run.repro, self._settings
        if seen.forked and (run.repeat > 1 or not settings.fork or not repro.fork):
            return False
        if not can_be_searched(seen, repro):
            return False
        here = not repro.reported_elsewhere(PLATFORM) and not repro.needs_newer(SYSTEM_VERSION)
        if here and repro.needs_newer(seen.system):
            return False
        # A kill from outside, a failed download or a refused fork may well not happen again.
        passing = seen.stopped == "outside" or machine_fault(seen) not in {None, Fault.LIMIT}
        if seen.time < self._started and (passing or settings.rerun):
            return False
        now = settings.conditions(run.timeout)
        limits = seen.limits if seen.time in self._own else None
        return passing or holds(seen, now if limits is None else now._replace(limits=limits))


class Unstored:
    """The `Caller` of runs that nothing stored can answer."""

    def __init__(self) -> None:
        self.seen: list[Observation] = []

    def lacking(self, lock: Lock, runs: Sequence[Run]) -> list[Run]:
        return list(runs)

    def claim(self, lock: Lock, run: Run) -> AbstractContextManager[object]:
        return nullcontext()

    def keep(self, lock: Lock, run: Run, installed: Versions, seen: Sequence[Observation]) -> None:
        self.seen += seen


def _shortfall(run: Run, seen: Sequence[Observation]) -> int:
    wanted = 1 if run.listing else max(run.repeat, run.at_least)
    if wanted == run.repeat and len(seen) >= wanted:
        return 0
    # Runs of format 1 give way to the new ones, and so does a forked one that is outvoted.
    forked = [each.forked for each in seen if not each.legacy]
    return wanted - forked.count(False) - (any(forked) and wanted <= OUTVOTING)
