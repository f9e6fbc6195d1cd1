"""The functions that run on a Dask worker. A task's jobs go through the usual local executor."""

import contextlib
import os
import shutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from distributed import get_worker

from matrix.core.config import DEFAULT_DISK_BUDGET, parse_size
from matrix.core.job import Files, Job
from matrix.core.lock import Lock
from matrix.core.observation import Observation
from matrix.core.store.keys import lock_key
from matrix.core.utils.files import digest, os_errors_as_machine_errors
from matrix.core.utils.processes import Stopped, stopped_by
from matrix.core.utils.progress import Progress
from matrix.core.versions import Versions
from matrix.envs.artifacts import ArtifactCache
from matrix.envs.budget import Disk
from matrix.envs.environment import cache_folder
from matrix.envs.environments import Environments
from matrix.envs.sources import Sources
from matrix.envs.uv import Uv
from matrix.envs.uv_config import read_uv_config
from matrix.errors import Error
from matrix.run.cluster.payloads import Folder, PackedJob, Reply, TaskPayload, identity
from matrix.run.executor import Batch
from matrix.run.limits import tight_limits
from matrix.run.local import LocalExecutor


class Handshake(NamedTuple):
    identity: str
    locks: set[str]
    """The keys of the locks that the worker has an environment for."""
    releases: set[tuple[str, str]]


def handshake() -> Handshake:
    """Describe this worker's installation and cached environments."""
    cache = cache_folder()
    entries = Disk(cache, Uv(Sources(), cache), 0).entries()
    locks = [entry.receipt.lock for entry in entries if entry.receipt]
    return Handshake(
        identity(), set(map(lock_key, locks)), {p for lock in locks for p in lock.packages.items()}
    )


def lacking(contents: Collection[str]) -> list[str]:
    """Return the content names that this worker has not received yet."""
    return [name for name in contents if not _received(name).exists()]


def receive(name: str, sender: str, offset: int, data: bytes, *, last: bool) -> None:
    """Write one part of a file. The file gets its final name only once it is complete."""
    draft = _received(f"{name}.{sender}")
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("r+b" if offset else "wb") as file:
            file.seek(offset)
            file.write(data)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    if last:
        draft.chmod(0o755 if name.endswith("x") else 0o644)
        draft.replace(_received(name))


def work(payload: TaskPayload) -> Reply:
    """Run a task's jobs, and return their observations."""
    if payload.identity != identity() or lacking(payload.contents):
        return Reply(misplaced=True)
    artifacts, collector = ArtifactCache(cache_folder()), _Collector()
    try:
        with os_errors_as_machine_errors(), stopped_by(_cancellation()), artifacts.in_use():
            _execute(payload, artifacts, collector)
    except Error as error:
        return replace(collector.reply(), fault=str(error))
    except Stopped:
        return Reply(misplaced=True)
    return collector.reply()


def _execute(payload: TaskPayload, artifacts: ArtifactCache, collector: "_Collector") -> None:
    def laid_out(folder: Folder, key: str = "") -> Path:
        return artifacts.folder(key or digest("copies", folder), partial(_copy, folder))

    files: dict[str, Files] = {}

    def unpacked(packed: PackedJob) -> Job:
        if (code := packed.job.repro.code) not in files:
            homes = [(laid_out(folder), folder) for folder in (packed.copied, packed.linked)]
            files[code] = Files(
                beside={name: home / name for home, folder in homes for name in folder},
                linked=frozenset([homes[1][0]] if packed.linked else ()),
            )
        return replace(packed.job, files=files[code])

    for key, folder in payload.own_builds.items():
        laid_out(folder, key)
    wheels = (*payload.wheel_pages, *([str(laid_out(payload.wheels))] if payload.wheels else ()))
    sources: dict[str, Any] = {**payload.sources, "offline": payload.offline, "own_wheels": wheels}
    # The worker keeps its own proxy settings.
    sources["uv_config"] = read_uv_config() | sources["uv_config"]
    budget = os.environ.get("STACKMATRIX_DISK_BUDGET")
    budget_bytes = parse_size(budget, "STACKMATRIX_DISK_BUDGET") if budget else DEFAULT_DISK_BUDGET
    environments = Environments(Sources(**sources), cache_folder(), budget_bytes, Progress())
    settings = replace(payload.settings, jobs=1, limits=tight_limits())
    collector.chunks = [list(map(unpacked, chunk)) for chunk in payload.chunks]
    batch = Batch(
        lock=payload.lock, label=payload.label, jobs=[r for c in collector.chunks for r in c]
    )
    with contextlib.closing(environments.index):
        LocalExecutor(environments, settings, Progress()).execute([batch], collector)


class _Collector:
    """The `Caller` on a worker, which collects observations for the reply and stores nothing."""

    def __init__(self) -> None:
        self.chunks: list[list[Job]] = []
        self._seen: dict[object, Sequence[Observation]] = {}
        self._installed: Versions | None = None

    def lacking(self, lock: Lock, jobs: Sequence[Job]) -> list[Job]:
        return list(jobs)

    def run_lock(self, lock: Lock, job: Job) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def keep(self, lock: Lock, job: Job, installed: Versions, seen: Sequence[Observation]) -> None:
        self._seen[job.chunk] = [*self._seen.get(job.chunk, ()), *seen]
        self._installed = installed

    def reply(self) -> Reply:
        seen = [self._seen.get(chunk[0].chunk, ()) for chunk in self.chunks]
        return Reply(seen=seen, installed=self._installed)


def _cancellation() -> Callable[[], bool]:
    """Return a test of whether the current task was cancelled.

    Dask cannot stop a task's thread. It only marks the task once no client wants its result.
    """
    worker = get_worker()
    key = worker.get_current_task()
    return lambda: getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled"


def _received(name: str) -> Path:
    return ArtifactCache(cache_folder()).at("received") / name


def _copy(folder: Folder, out: Path) -> None:
    """Copy received files into a folder. onnx refuses external data that has several hard links."""
    for path, name in folder.items():
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(_received(name), out / path)
