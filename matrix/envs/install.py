"""From a lock to an environment in the shared cache."""

import contextlib
import shutil
from collections.abc import Iterator

import msgspec

from matrix.envs.budget import Disk
from matrix.envs.bytecode import share_bytecode
from matrix.envs.environment import Environment, Receipt
from matrix.envs.index import Index, UnknownPackageError
from matrix.envs.sources import Sources
from matrix.envs.uv import DiskFullError, Uv
from matrix.errors import MachineError
from matrix.model.lock import Lock
from matrix.plumbing.files import digest, write_atomically
from matrix.plumbing.processes import file_lock, in_threads, pause
from matrix.plumbing.progress import Progress
from matrix.plumbing.text import size
from matrix.store.keys import lock_key

LARGE_DOWNLOAD = 50 * 10**6
UNPACKED_RATIO = 2
"""Bytes on disk for each byte of wheel: torch's 3 GB take 5 to 6."""


class Installer:
    def __init__(
        self, sources: Sources, index: Index, uv: Uv, disk: Disk, progress: Progress
    ) -> None:
        self._sources = sources
        self._index = index
        self._uv = uv
        self._disk = disk
        self._progress = progress

    @contextlib.contextmanager
    def environment(self, lock: Lock, label: str) -> Iterator[Environment]:
        """The lock's environment, whole, and safe from eviction while this lasts."""
        name = digest(lock_key(lock), self._sources.index_id)
        environment = Environment(self._disk.cache / "envs" / name)
        with file_lock(environment.use_lock, shared=True):
            if not _whole(environment, lock):
                if environment.receipt() and not _whole(environment, lock):  # it was damaged
                    environment.receipt_file.unlink(missing_ok=True)
                # One install at a time: each sees the true free space, and none races an eviction.
                with file_lock(self._disk.install_lock) as holding:
                    if not _whole(environment, lock):
                        self._build(environment, lock, label, holding)
            environment.receipt_file.touch()
            yield environment

    def _build(self, environment: Environment, lock: Lock, label: str, holding: int) -> None:
        download = self._download_size(lock)
        needed = UNPACKED_RATIO * download
        self._make_room(lock, needed, label)
        if self._disk.free() < needed:
            raise DiskFullError(
                f"{label} needs about {size(needed)}, and the disk has {size(self._disk.free())} "
                "free; free space, or move the cache with STACKMATRIX_CACHE_DIR"
            )
        if download >= LARGE_DOWNLOAD:
            self._progress(f"downloading {size(download)} for {label}")
        with self._progress.doing(f"installing {label}", slow=True):
            try:
                self._install(environment, lock, holding)
            except DiskFullError:  # the size was only an estimate
                self._make_room(lock, self._disk.free() + needed + 1, label)
                self._install(environment, lock, holding)
        self._disk.evict(until=lambda: self._disk.usage() <= self._disk.budget)

    def _install(self, environment: Environment, lock: Lock, holding: int) -> None:
        environment.receipt_file.unlink(missing_ok=True)
        shutil.rmtree(environment.folder, ignore_errors=True)
        wheels = [self._wheel(name, lock) for name in lock.packages]
        try:
            self._uv.create(environment.folder, lock.python, wheels, holding)
            if environment.installed() != lock.packages:
                raise MachineError("uv installed other versions than the lock's; try --refresh")
            receipt = Receipt(lock=lock, wheels=share_bytecode(environment))
            write_atomically(environment.receipt_file, msgspec.json.encode(receipt))
        except BaseException:
            shutil.rmtree(environment.folder, ignore_errors=True)
            raise

    def _wheel(self, name: str, lock: Lock) -> str:
        local = self._index.local(name, lock.packages[name], lock.python)
        return f"{name} @ {local.address}" if local else f"{name}=={lock.packages[name]}"

    def _download_size(self, lock: Lock) -> int:
        """As far as the index says."""

        def wheel_size(wheel: tuple[str, str]) -> int:
            with contextlib.suppress(UnknownPackageError):
                releases = self._index.releases(wheel[0], lock.python)
                return sum(release.size for release in releases if release.version == wheel[1])
            return 0

        missing = sorted(lock.packages.items() - self._disk.downloaded())
        return 0 if self._sources.offline else sum(in_threads(wheel_size, missing, threads=8))

    def _make_room(self, lock: Lock, needed: int, label: str) -> None:
        """Evict, and wait for environments in use, until `needed` bytes fit budget and disk."""
        disk, wanted = self._disk, lock.packages.items()

        def fits() -> bool:
            return disk.free() >= needed and disk.usage() + needed <= disk.budget

        if disk.free() < needed:
            disk.drop_strays(wanted)
        with contextlib.ExitStack() as waiting:
            if disk.evict(until=fits, wanted=wanted) and not fits():
                said = f"waiting for disk space for {label}"
                waiting.enter_context(self._progress.doing(said, slow=True))
                while disk.evict(until=fits, wanted=wanted) and not fits():
                    pause(0.5)


def _whole(environment: Environment, lock: Lock) -> bool:
    return (
        environment.receipt() is not None
        and environment.python.exists()
        and environment.installed() == lock.packages
    )
