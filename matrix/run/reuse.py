"""Decide which stored observations still hold, so that a job need not run again."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path

from matrix.core.job import Job
from matrix.core.lock import Lock
from matrix.core.observation import Observation
from matrix.core.store.keys import lock_key
from matrix.core.store.store import Store
from matrix.core.utils.files import digest
from matrix.core.utils.processes import file_lock
from matrix.core.versions import PLATFORM, SYSTEM_VERSION, Versions
from matrix.judge.machine import MachineFault, machine_fault
from matrix.judge.patterns import can_be_searched, fails_unexpectedly
from matrix.judge.validity import holds, unreplaced
from matrix.judge.verdict import OUTVOTING, fault_of_staging
from matrix.run.inputs import inputs_changed
from matrix.run.settings import Settings

_ByArguments = dict[tuple[str, ...], list[Observation]]


class Observations:
    """The store as one command sees it, and the executor's `Caller`."""

    def __init__(self, store: Store, settings: Settings, cache: Path) -> None:
        self.new: list[Observation] = []
        """The observations that this command made, rather than read from the store."""
        self._own: set[float] = set()
        """Their times. They count for this command even if a worker had other limits than ours."""
        self._stale: set[tuple[str, object]] = set()
        """The locks and chunks whose stored runs are out of date, and are to be overruled."""
        self._store = store
        self._settings = settings
        self._cache = cache
        self._started = time.time()
        self._commands: dict[str, _ByArguments] = {}
        """The runs of a user's command, by lock. What it reads is unknown, so none is stored."""

    def of(self, lock: Lock, jobs: Sequence[Job]) -> list[list[Observation]]:
        """Return the observations that hold for each job."""
        stored = cache(lambda code: self._store.observations(code, lock_key(lock)))

        def valid_for(job: Job) -> list[Observation]:
            command = job.command
            found = self._commands.get(lock_key(lock), {}) if command else stored(job.repro.code)
            key = self._settings.key(job, lock)
            alike = unreplaced([e for e in found.get(job.arguments, ()) if e.settings == key])
            if any(e.time < self._started and self._is_stale(e, job) for e in alike):
                self._stale.add((lock_key(lock), job.chunk))
                alike = [each for each in alike if each.time >= self._started]
            return [each for each in alike if self._holds_for(each, job)]

        return list(map(valid_for, jobs))

    def plan(self, lock: Lock, jobs: Sequence[Job]) -> list[Job]:
        """Return each job once for every run of it that is still needed."""
        planned: dict[object, list[Job]] = {}
        for job, seen in zip(jobs, self.of(lock, jobs), strict=True):
            same = _identity(job)
            planned[same] = max(planned.get(same, []), _runs_needed(job, seen), key=len)
        return [run for runs in planned.values() for run in runs]

    def lacking(self, lock: Lock, jobs: Sequence[Job]) -> list[Job]:
        kept: list[Job] = []
        coming: Counter[object] = Counter()
        for job, seen in zip(jobs, self.of(lock, jobs), strict=True):
            if coming[_identity(job)] < len(_runs_needed(job, seen)):
                coming[_identity(job)] += 1
                kept.append(job)
        return kept

    def run_lock(self, lock: Lock, job: Job) -> AbstractContextManager[object]:
        return file_lock(self._cache / "locks" / f"run-{digest(lock_key(lock), job.chunk)[:4]}")

    def keep(self, lock: Lock, job: Job, installed: Versions, seen: Sequence[Observation]) -> None:
        if self._settings.rerun or (lock_key(lock), job.chunk) in self._stale:
            seen = [replace(each, overrules=self._started) for each in seen]
        self.new += seen
        self._own.update(each.time for each in seen)
        if job.command:
            self._commands.setdefault(lock_key(lock), {}).setdefault((), []).extend(seen)
        else:
            self._store.add_observations(job.repro.code, lock, installed, seen)

    def _is_stale(self, seen: Observation, job: Job) -> bool:
        """Tell whether running again now could give another result, or show more of it."""
        # A failure before the first real stage, as in loading a file, points at the machine.
        failed_to_load = job.prints_stages and seen.failed and fault_of_staging(seen)
        return (
            failed_to_load
            or seen.inherited not in {"", self._settings.inherited_key}
            or (seen.redacted and not can_be_searched(seen, job))
            or (not seen.sandboxed and inputs_changed(seen, self._settings.named_paths(job)))
        )

    def _holds_for(self, seen: Observation, job: Job) -> bool:
        """Tell whether a stored run was made in a way that this job would accept."""
        repro, settings = job.repro, self._settings
        if seen.forked and (job.repeat > 1 or not settings.fork or not repro.fork):
            return False
        if not can_be_searched(seen, job) or not settings.accepts_cpu(seen.cpu):
            return False
        here = not repro.reported_elsewhere(PLATFORM) and not repro.needs_newer(SYSTEM_VERSION)
        if here and repro.needs_newer(seen.system):
            return False
        # A kill from outside, a failed download or a refused fork may well not happen again.
        transient = seen.stopped == "outside" or machine_fault(seen) not in {
            None,
            MachineFault.LIMIT,
        }
        if seen.time < self._started and (transient or settings.rerun):
            return False
        now = settings.conditions(job.timeout)
        limits = seen.limits if seen.time in self._own else None
        return transient or holds(seen, now if limits is None else now._replace(limits=limits))


class Unstored:
    """The `Caller` for jobs that always run, and whose observations are not stored."""

    def __init__(self) -> None:
        self.seen: list[Observation] = []

    def lacking(self, lock: Lock, jobs: Sequence[Job]) -> list[Job]:
        return list(jobs)

    def run_lock(self, lock: Lock, job: Job) -> AbstractContextManager[object]:
        return nullcontext()

    def keep(self, lock: Lock, job: Job, installed: Versions, seen: Sequence[Observation]) -> None:
        self.seen += seen


def _identity(job: Job) -> object:
    """Return a key that is equal for jobs which share their runs, as two copies of a repro do."""
    return job.repro.code, job.arguments, job.timeout, job.repro.fail_if_output


def _runs_needed(job: Job, seen: Sequence[Observation]) -> list[Job]:
    """Return the runs that the job still needs. Those with no `preload` get a fresh process.

    Each repeat is forked from another server, with its own heap and addresses, so every fork is
    an independent run. One fresh process then shows whether forking itself hid a failure, or caused
    one that the repro does not describe. More than `OUTVOTING` runs are wanted only if runs
    disagree, and then only fresh ones count.
    """
    wanted = 1 if job.lists_cases else max(job.repeat, job.at_least)
    if wanted == job.repeat and len(seen) >= wanted:
        return []
    counted = [run for run in seen if not run.legacy]
    fresh_runs, fresh = sum(not run.forked for run in counted), replace(job, preload=None)
    if wanted > OUTVOTING or job.repro.repeat > 1:
        return [fresh] * (wanted - fresh_runs)
    final_pass = wanted == OUTVOTING and not any(run.failed for run in counted)
    in_doubt = final_pass or any(fails_unexpectedly(run, job) for run in counted)
    first = [fresh] if in_doubt and not fresh_runs else []
    return first + [job] * (wanted - len(counted) - len(first))
