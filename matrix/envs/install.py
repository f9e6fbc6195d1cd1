"""From a lock to an environment in the shared cache."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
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
from matrix.envs.overlay import lay_over
from matrix.envs.sources import Sources
from matrix.envs.uv import DiskFullError, NoSolutionError, Uv
from matrix.errors import MachineError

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
        with contextlib.ExitStack() as using:
            using.enter_context(file_lock(environment.use_lock, shared=True))
            if not _whole(environment, lock):
                # Whoever makes room now may be waiting for this very environment to fall idle.
                using.close()
                with file_lock(self._disk.cache / "locks" / f"build-{name[:3]}") as holding:
                    using.enter_context(file_lock(environment.use_lock, shared=True))
                    if not _whole(environment, lock):
                        self._build(environment, lock, label, holding)
            environment.receipt_file.touch()
            yield environment

    def lacking(self, packages: Collection[str]) -> Callable[[Lock], bool]:
        """Tells whether a lock has one of these packages still to download."""
        unpacked = self._disk.downloaded()
        return lambda lock: any(
            pin[0] in packages and pin not in unpacked for pin in lock.distributions.items()
        )

    def copy(self, lock: Lock, label: str, private: Environment) -> None:
        """The same wheels, in files that are linked to nothing in the cache."""
        with self.environment(lock, label) as shared, self._progress.doing(f"copying {label}"):
            self.repair(shared, lock, time.time())
            wheels = list(self._wheels(lock).values())
            self._uv.create(
                private.folder, lock.python, wheels, self._pages(lock), "--link-mode=copy"
            )

    def repair(self, environment: Environment, lock: Lock, since: float) -> bool:
        """Put back the files that differ from their wheels. Says whether any has differed since
        then, here or in another environment, as they share their files."""
        mended = self._disk.cache / "mended"
        for wheel in suspect_wheels(environment):
            with tempfile.TemporaryDirectory(dir=self._disk.cache) as fresh:
                # uv's cache holds the very same files, so it is passed by.
                options = ["--no-cache", f"--target={fresh}"]
                self._uv.install(
                    # Starting the environment's own Python would run its wheels' .pth files.
                    environment.python.resolve(),
                    [self._wheels(lock)[wheel.name]],
                    self._pages(lock),
                    *options,
                )
                with file_lock(self._disk.cache / "locks" / "mend"):
                    if names := wheel.restore(Path(fresh)):
                        write_atomically(mended, str(time.time()).encode())
                        self._progress.warn(f"{names[0]} had changed, so {wheel.name} was mended")
        with file_lock(self._disk.cache / "locks" / "mend"):  # another run may be mending them now
            return mended.exists() and float(mended.read_text()) > since

    def _build(self, environment: Environment, lock: Lock, label: str, holding: int) -> None:
        environment.receipt_file.unlink(missing_ok=True)  # so that nobody waits to evict it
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
            with self._progress.doing(f"installing {label}", slow=True):
                try:
                    self._install(environment, lock, holding)
                except DiskFullError:  # the size was only an estimate
                    self._make_room(lock, self._disk.free() + needed + 1, label)
                    self._install(environment, lock, holding)
        with try_lock(self._disk.install_lock) as alone:
            if alone is not None:  # or else the last install to end does it
                self._disk.evict(until=lambda: self._disk.usage() <= self._disk.budget)

    def _install(self, environment: Environment, lock: Lock, holding: int) -> None:
        """Beside other installs, but never beside an eviction."""
        wheels, pages = list(self._wheels(lock).values()), self._pages(lock)
        with file_lock(self._disk.install_lock, shared=True) as sharing:
            shutil.rmtree(environment.folder, ignore_errors=True)
            try:
                with machine_lock(self._disk.cache / "locks", self._progress):
                    self._uv.create(
                        environment.folder, lock.python, wheels, pages, holding=[holding, sharing]
                    )
                if environment.installed() != lock.distributions:
                    raise MachineError("uv installed other versions than the lock's; try --refresh")
                receipt = Receipt(lock=lock, wheels=share_bytecode(environment))
                for name in lock.own_builds:
                    lay_over(environment, lock.nightlies.get(name, name), self._shelved(lock, name))
                write_atomically(environment.receipt_file, msgspec.json.encode(receipt))
            except BaseException:
                shutil.rmtree(environment.folder, ignore_errors=True)
                raise

    def _wheels(self, lock: Lock) -> dict[str, str]:
        """What to ask uv for, by distribution."""
        found = {}
        for name, version in lock.distributions.items():
            built = self._shelved(lock, name).glob("*.whl") if name in lock.own_builds else ()
            local = self._index.local(name, version, lock.python)
            address = next((wheel.as_uri() for wheel in built), local and local.address)
            found[name] = f"{name} @ {address}" if address else f"{name}=={version}"
        return found

    def _shelved(self, lock: Lock, name: str) -> Path:
        folder = ArtifactCache(self._disk.cache).at(lock.builds[name])
        if not folder.exists():  # the release must not be run in its place
            raise MachineError(f"our build of {name} has gone from the cache; run again")
        return folder

    def _pages(self, lock: Lock) -> list[str]:
        return self._sources.nightly_pages(lock.nightlies)

    @contextlib.contextmanager
    def _download(self, lock: Lock) -> Iterator[int]:
        """Its size. Those that may matter take turns, so that each sees the true free space."""
        sizes = self._sizes(lock)

        def missing() -> list[int]:
            return [sizes[pin] for pin in sizes.keys() - self._disk.downloaded()]

        with contextlib.ExitStack() as line:
            small = min(LARGE_DOWNLOAD, self._disk.free() // 100)
            if not all(known := missing()) or sum(known) >= small:
                line.enter_context(file_lock(self._disk.cache / "locks" / "download"))
            yield sum(missing())

    def _sizes(self, lock: Lock) -> dict[tuple[str, str], int]:
        """As far as the index says. It must still hold the files that the lock means."""
        released = {
            name: v
            for name, v in lock.distributions.items()
            if name not in lock.builds or name in lock.files
        }
        try:
            files = self._uv.files(released, lock.python, self._pages(lock))
        except NoSolutionError as error:
            raise MachineError(
                f"the index lacks a wheel that it had: {error}; try --refresh"
            ) from None
        for name in [name for name, meant in lock.files.items() if files[name].digest != meant]:
            raise MachineError(
                f"the index now holds other files for {name} {released[name]} than when it was "
                "resolved; run again with --refresh"
            )
        return (
            {} if self._sources.offline else {pin: files[pin[0]].size for pin in released.items()}
        )

    def _make_room(self, lock: Lock, needed: int, label: str) -> None:
        """Evict, and wait for environments in use, until `needed` bytes fit budget and disk."""
        disk, wanted = self._disk, lock.distributions.items()

        def fits() -> bool:
            return disk.free() >= needed and disk.usage() + needed <= disk.budget

        if fits():
            return
        with file_lock(disk.install_lock), contextlib.ExitStack() as waiting:
            if disk.free() < needed:
                disk.drop_strays(wanted)
            if disk.evict(until=fits, wanted=wanted) and not fits():
                said = f"waiting for disk space for {label}"
                waiting.enter_context(self._progress.doing(said, slow=True))
                while disk.evict(until=fits, wanted=wanted) and not fits():
                    pause(0.5)


def _whole(environment: Environment, lock: Lock) -> bool:
    return (
        environment.receipt() is not None
        and environment.python.exists()
        and environment.installed() == lock.distributions
    )
