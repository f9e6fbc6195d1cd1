"""Install a lock as an environment in the shared cache."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import msgspec

from matrix.core.lock import Lock
from matrix.core.store.keys import lock_key
from matrix.core.utils.files import digest, write_atomically
from matrix.core.utils.processes import file_lock, machine_lock, pause, try_lock
from matrix.core.utils.progress import Progress
from matrix.core.utils.text import size
from matrix.envs.artifacts import ArtifactCache
from matrix.envs.budget import Disk
from matrix.envs.bytecode import share_bytecode
from matrix.envs.environment import Environment, Receipt
from matrix.envs.index import Index
from matrix.envs.integrity import suspect_wheels
from matrix.envs.overlay import apply_overlay
from matrix.envs.sources import Sources
from matrix.envs.uv import DiskFullError, NoSolutionError, Uv
from matrix.errors import MachineError

LARGE_DOWNLOAD = 200 * 10**6
UNPACKED_RATIO = 2
"""Bytes on disk per byte downloaded. torch's 3 GB of wheels unpack to 5 or 6 GB."""
_LOW_WATER = 0.9
"""The share of the budget down to which a full cache is emptied."""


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
        """Yield the lock's environment, installing it if needed and protecting it from eviction."""
        name = digest(lock_key(lock), self._sources.index_id)
        environment = Environment(self._disk.cache / "envs" / name)
        with contextlib.ExitStack() as using:
            using.enter_context(file_lock(environment.use_lock, shared=True))
            if not _is_complete(environment, lock):
                # Release the lock, since another install may be waiting to evict this environment.
                using.close()
                with file_lock(self._disk.cache / "locks" / f"build-{name[:3]}") as holding:
                    using.enter_context(file_lock(environment.use_lock, shared=True))
                    if not _is_complete(environment, lock):
                        self._build(environment, lock, label, holding)
            environment.receipt_file.touch()
            yield environment

    def lacking(self, packages: Collection[str]) -> Callable[[Lock], bool]:
        """Return a test of whether a lock still needs to download one of these packages."""
        unpacked = self._disk.downloaded()
        return lambda lock: any(
            pin[0] in packages and pin not in unpacked for pin in lock.distributions.items()
        )

    def download_size(self, locks: Sequence[Lock]) -> int:
        """Return the bytes that installing these locks would download, as far as indexes say."""
        cached = self._disk.downloaded()
        sizes: dict[tuple[str, str], int] = {}
        for lock in locks:
            if lock.distributions.items() - cached - sizes.keys():
                with contextlib.suppress(MachineError):  # The install itself reports this.
                    sizes |= self._sizes(lock)
        return sum(sizes[pin] for pin in sizes.keys() - cached)

    def copy(self, lock: Lock, label: str, private: Environment) -> None:
        """Install the lock into `private`, as copies that share no file with the cache."""
        with self.environment(lock, label) as shared, self._progress.doing(f"copying {label}"):
            self.repair(shared, lock, time.time())
            wheels = list(self._wheels(lock).values())
            self._uv.create(
                private.folder, lock.python, wheels, self._nightly_pages(lock), "--link-mode=copy"
            )

    def repair(self, environment: Environment, lock: Lock, since: float) -> bool:
        """Restore the installed files that differ from their wheels.

        Return True if any file was restored after the time `since`. That includes files of other
        environments, since environments share their files.
        """
        last_repair = self._disk.cache / "mended"
        for wheel in suspect_wheels(environment):
            with tempfile.TemporaryDirectory(dir=self._disk.cache) as fresh:
                # uv's cache holds hard links to the same damaged files, so it is bypassed.
                options = ["--no-cache", f"--target={fresh}"]
                self._uv.install(
                    # Starting the environment's own Python would run its wheels' .pth files.
                    environment.python.resolve(),
                    [self._wheels(lock)[wheel.name]],
                    self._nightly_pages(lock),
                    *options,
                )
                with file_lock(self._disk.cache / "locks" / "mend"):
                    if names := wheel.restore(Path(fresh)):
                        write_atomically(last_repair, str(time.time()).encode())
                        self._progress.warn(f"{names[0]} had changed, so {wheel.name} was restored")
        # The lock makes us wait for a repair that another run may be doing now.
        with file_lock(self._disk.cache / "locks" / "mend"):
            return last_repair.exists() and float(last_repair.read_text()) > since

    def _build(self, environment: Environment, lock: Lock, label: str, holding: int) -> None:
        # Without a receipt, no other install waits to evict this environment.
        environment.receipt_file.unlink(missing_ok=True)
        with self._download(lock) as download:
            needed = UNPACKED_RATIO * download
            self._make_room(lock, needed, label)
            if self._disk.free() < needed:
                raise DiskFullError(
                    f"{label} needs about {size(needed)}, and the disk has "
                    f"{size(self._disk.free())} free; free space, or move the cache with "
                    "STACKMATRIX_CACHE_DIR"
                )
            if download >= LARGE_DOWNLOAD:
                self._progress(f"downloading {size(download)} for {label}")
            with self._progress.doing(f"installing {label}"):
                try:
                    self._install(environment, lock, holding)
                except DiskFullError:  # The size was only an estimate.
                    self._make_room(lock, self._disk.free() + needed + 1, label)
                    self._install(environment, lock, holding)
        with try_lock(self._disk.install_lock) as alone:
            if alone is not None:  # Otherwise the last install to finish does the eviction.
                self._disk.evict(keep=self._disk.budget)

    def _install(self, environment: Environment, lock: Lock, holding: int) -> None:
        """Create the environment. Other installs may run at the same time, but no eviction."""
        wheels, pages = list(self._wheels(lock).values()), self._nightly_pages(lock)
        with file_lock(self._disk.install_lock, shared=True) as sharing:
            shutil.rmtree(environment.folder, ignore_errors=True)
            try:
                with machine_lock(self._disk.cache / "locks", self._progress):
                    self._uv.create(
                        environment.folder, lock.python, wheels, pages, holding=[holding, sharing]
                    )
                if not environment.holds(lock.distributions):
                    raise MachineError("uv installed other versions than the lock's; try --refresh")
                receipt = Receipt(lock=lock, wheels=share_bytecode(environment))
                for name in lock.own_builds:
                    apply_overlay(
                        environment, lock.nightlies.get(name, name), self._own_build(lock, name)
                    )
                write_atomically(environment.receipt_file, msgspec.json.encode(receipt))
            except BaseException:
                shutil.rmtree(environment.folder, ignore_errors=True)
                raise

    def _wheels(self, lock: Lock) -> dict[str, str]:
        """Return distribution -> the requirement to pass to uv."""
        requirements = {}
        for name, version in lock.distributions.items():
            built = self._own_build(lock, name).glob("*.whl") if name in lock.own_builds else ()
            local = self._index.local(name, version, lock.python)
            address = next((wheel.as_uri() for wheel in built), local and local.address)
            requirements[name] = f"{name} @ {address}" if address else f"{name}=={version}"
        return requirements

    def _own_build(self, lock: Lock, name: str) -> Path:
        folder = ArtifactCache(self._disk.cache).at(lock.builds[name])
        if not folder.exists():  # Running the plain release instead would give a false result.
            raise MachineError(f"our build of {name} has gone from the cache; run again")
        return folder

    def _nightly_pages(self, lock: Lock) -> list[str]:
        return self._sources.nightly_pages(lock.nightlies)

    @contextlib.contextmanager
    def _download(self, lock: Lock) -> Iterator[int]:
        """Yield the download's size in bytes.

        A download that may take a noticeable part of the free space holds a lock, so that the
        free-space check is accurate.
        """
        sizes = self._sizes(lock)

        def missing() -> list[int]:
            return [sizes[pin] for pin in sizes.keys() - self._disk.downloaded()]

        with contextlib.ExitStack() as stack:
            missing_sizes = missing()
            if not all(missing_sizes) or sum(missing_sizes) >= self._disk.free() // 100:
                stack.enter_context(file_lock(self._disk.cache / "locks" / "download"))
            yield sum(missing())

    def _sizes(self, lock: Lock) -> dict[tuple[str, str], int]:
        """Return each wheel's download size, or 0 where the index does not give it.

        Raise MachineError if the index no longer serves the files that the lock was resolved to.
        """
        released = {
            name: v
            for name, v in lock.distributions.items()
            if name not in lock.builds or name in lock.files
        }
        try:
            files = self._uv.files(released, lock.python, self._nightly_pages(lock))
        except NoSolutionError as error:
            raise MachineError(
                f"the index lacks a wheel that it had: {error}; try --refresh"
            ) from None
        changed = [name for name, locked in lock.files.items() if files[name].digest != locked]
        if changed:
            name = changed[0]
            raise MachineError(
                f"the index now holds other files for {name} {released[name]} than when it was "
                "resolved; run again with --refresh"
            )
        if self._sources.offline:
            return {}
        return {(name, version): files[name].size for name, version in released.items()}

    def _make_room(self, lock: Lock, needed: int, label: str) -> None:
        """Evict environments, waiting for busy ones, until `needed` bytes fit budget and disk."""
        disk, wanted = self._disk, lock.distributions.items()

        def fits() -> bool:
            return disk.free() >= needed and disk.usage() + needed <= disk.budget

        def evict() -> bool:
            # Eviction stops all installs, so it also makes room for the next ones.
            keep = min(disk.budget - needed, int(_LOW_WATER * disk.budget))
            return disk.evict(keep=keep, free=needed, wanted=wanted)

        if fits():
            return
        with file_lock(disk.install_lock), contextlib.ExitStack() as waiting:
            with self._progress.doing("removing old environments to make room", slow=True):
                if disk.free() < needed:
                    disk.drop_strays(wanted)
                some_are_busy = evict()
            if some_are_busy and not fits():
                message = f"waiting for disk space for {label}"
                waiting.enter_context(self._progress.doing(message, slow=True))
                while evict() and not fits():
                    pause(0.5)


def _is_complete(environment: Environment, lock: Lock) -> bool:
    return (
        environment.receipt() is not None
        and environment.python.exists()
        and environment.holds(lock.distributions)
    )
