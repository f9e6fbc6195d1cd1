"""What a Dask worker is asked to do. It runs a parcel as this machine's executor would."""

import contextlib
import os
import shutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from distributed import get_worker

from matrix.envs.budget import Disk
from matrix.envs.environment import cache_folder
from matrix.envs.environments import Environments
from matrix.envs.shelf import Shelf
from matrix.envs.sources import Sources
from matrix.envs.uv import Uv
from matrix.envs.uv_config import read_uv_config
from matrix.errors import Error
from matrix.intake.config import DEFAULT_DISK_BUDGET, parse_size
from matrix.model.lock import Lock
from matrix.model.observation import Observation
from matrix.model.repro import Runnable
from matrix.model.versions import Versions
from matrix.plumbing.files import digest, own_errors
from matrix.plumbing.processes import Stopped, stopped_by
from matrix.plumbing.progress import Progress
from matrix.run.cluster.parcels import Folder, PackedRun, Parcel, Reply, identity
from matrix.run.executor import Batch, Run
from matrix.run.limits import tight_limits
from matrix.run.local import LocalExecutor
from matrix.store.keys import lock_key


class Greeting(NamedTuple):
    identity: str
    locks: set[str]
    """The keys of those that it has an environment of."""
    releases: set[tuple[str, str]]


def greet() -> Greeting:
    cache = cache_folder()
    entries = Disk(cache, Uv(Sources(), cache), 0).entries()
    locks = [each.receipt.lock for each in entries if each.receipt]
    return Greeting(
        identity(), set(map(lock_key, locks)), {p for each in locks for p in each.packages.items()}
    )


def lacking(contents: Collection[str]) -> list[str]:
    return [name for name in contents if not _received(name).exists()]


def receive(name: str, sender: str, offset: int, data: bytes, *, last: bool) -> None:
    """One part of a file. It is there only once it is whole."""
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


def work(parcel: Parcel) -> Reply:
    if parcel.identity != identity() or lacking(parcel.contents):
        return Reply(misplaced=True)
    shelf, collector = Shelf(cache_folder()), _Collector()
    try:
        with own_errors(), stopped_by(_cancellation()), shelf.in_use():
            _execute(parcel, shelf, collector)
    except Error as error:
        return replace(collector.reply(), fault=str(error))
    except Stopped:
        return Reply(misplaced=True)
    return collector.reply()


def _execute(parcel: Parcel, shelf: Shelf, collector: "_Collector") -> None:
    def laid_out(folder: Folder, key: str = "") -> Path:
        return shelf.folder(key or digest("copies", folder), partial(_copy, folder))

    runnables: dict[str, Runnable] = {}

    def unpacked(packed: PackedRun) -> Run:
        if (key := repr(packed.run.repro)) not in runnables:
            homes = [(laid_out(folder), folder) for folder in (packed.copied, packed.linked)]
            runnables[key] = replace(
                packed.run.runnable,
                side_files={name: home / name for home, folder in homes for name in folder},
                shelved=frozenset([homes[1][0]] if packed.linked else ()),
            )
        return replace(packed.run, runnable=runnables[key])

    for key, folder in parcel.shelved.items():
        laid_out(folder, key)
    wheels = (*parcel.wheel_pages, *([str(laid_out(parcel.wheels))] if parcel.wheels else ()))
    chosen: dict[str, Any] = {**parcel.sources, "offline": parcel.offline, "own_wheels": wheels}
    chosen["uv_config"] = read_uv_config() | chosen["uv_config"]  # Its proxies stay its own.
    budget = os.environ.get("STACKMATRIX_DISK_BUDGET")
    room = parse_size(budget, "STACKMATRIX_DISK_BUDGET") if budget else DEFAULT_DISK_BUDGET
    environments = Environments(Sources(**chosen), cache_folder(), room, Progress())
    settings = replace(parcel.settings, jobs=1, limits=tight_limits())
    collector.chunks = [list(map(unpacked, chunk)) for chunk in parcel.chunks]
    batch = Batch(
        lock=parcel.lock, label=parcel.label, runs=[r for c in collector.chunks for r in c]
    )
    with contextlib.closing(environments.index):
        LocalExecutor(environments, settings, Progress()).execute([batch], collector)


class _Collector:
    """The `Caller` on a worker."""

    def __init__(self) -> None:
        self.chunks: list[list[Run]] = []
        self._seen: dict[object, Sequence[Observation]] = {}
        self._installed: Versions | None = None

    def lacking(self, lock: Lock, runs: Sequence[Run]) -> list[Run]:
        return list(runs)

    def claim(self, lock: Lock, run: Run) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def keep(self, lock: Lock, run: Run, installed: Versions, seen: Sequence[Observation]) -> None:
        self._seen[run.chunk] = [*self._seen.get(run.chunk, ()), *seen]
        self._installed = installed

    def reply(self) -> Reply:
        seen = [self._seen.get(chunk[0].chunk, ()) for chunk in self.chunks]
        return Reply(seen=seen, installed=self._installed)


def _cancellation() -> Callable[[], bool]:
    """Dask cannot stop a task's thread. It marks the task once no client wants its result."""
    worker = get_worker()
    key = worker.get_current_task()
    return lambda: getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled"


def _received(name: str) -> Path:
    return Shelf(cache_folder()).at("received") / name


def _copy(folder: Folder, out: Path) -> None:
    """Not a hard link, since onnx refuses external data that has more than one."""
    for path, name in folder.items():
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(_received(name), out / path)
