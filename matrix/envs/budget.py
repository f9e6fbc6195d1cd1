"""Keep the cache within its disk budget, by evicting the least recently used idle environments.

uv hard-links an environment's files from its cache, so removing the environment frees nothing until
the unpacked wheels go too. `uv cache clean torch` would drop every torch release, so the wheels are
removed one by one; uv fetches a wheel again when it finds its folder gone. Nothing is removed from
a uv cache that is the user's own.
"""

import functools
import glob
import shutil
import uuid
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from matrix.core.utils.processes import try_lock
from matrix.envs.environment import Environment, Receipt, Wheel, name_and_version
from matrix.envs.uv import Uv

_DIGEST = "[0-9a-f]" * 20
"""A glob for the digests that name our folders. Any other folder in the cache is not ours."""
_Unpacked = tuple[tuple[str, str], Path]
"""A wheel's name and version, and its folder in uv's cache."""


@dataclass(frozen=True, kw_only=True)
class CachedEnvironment:
    environment: Environment
    receipt: Receipt | None
    last_used: float

    @property
    def wheels(self) -> tuple[Wheel, ...]:
        return self.receipt.wheels if self.receipt else ()


class Disk:
    """The cache's disk usage and eviction.

    Installs hold `install_lock` shared, and code that removes anything holds it exclusively.
    """

    def __init__(self, cache: Path, uv: Uv, budget: int) -> None:
        self.cache = cache
        self.budget = budget
        self.install_lock = cache / "locks" / "install"
        self._uv = uv
        # Every install lists the environments, and there may be hundreds.
        self._receipt = functools.cache(lambda environment, _used: environment.receipt())

    def entries(self) -> list[CachedEnvironment]:
        """List the environments: half-built ones first, then from least to most recently used."""
        entries = []
        for environment in map(Environment, (self.cache / "envs").glob(f"{_DIGEST}/")):
            try:
                used = environment.receipt_file.stat().st_mtime
            except FileNotFoundError:
                used = 0
            receipt = self._receipt(environment, used)
            entries.append(
                CachedEnvironment(environment=environment, receipt=receipt, last_used=used)
            )
        return sorted(entries, key=lambda entry: entry.last_used)

    def usage(self) -> int:
        """Return the bytes that the environments use, counting each shared wheel once."""
        return sum(wheel.size for wheel in _users(self.entries()))

    def free(self) -> int:
        return min(shutil.disk_usage(p).free for p in (self.cache, self._uv.cache) if p.exists())

    def downloaded(self) -> set[tuple[str, str]]:
        """Return the name and version of every wheel that is unpacked in uv's cache."""
        return {wheel for wheel, _ in self._unpacked()}

    def evict(self, *, keep: int, free: int = 0, wanted: Iterable[tuple[str, str]] = ()) -> bool:
        """Remove idle environments until at most `keep` bytes are used, and `free` bytes are free.

        The `wanted` wheels stay. Return True if an environment was skipped because it is in use.
        """
        entries, busy = self.entries(), False
        users = _users(entries)

        def fits() -> bool:
            return sum(wheel.size for wheel in users) <= keep and self.free() >= free

        if fits():
            return False
        unpacked = self._unpacked()
        try:
            for entry in takewhile(lambda _: not fits(), entries):
                if not _remove_if_idle(entry.environment):
                    busy = busy or entry.receipt is not None
                elif entry.receipt:
                    users -= Counter(entry.wheels)
                    own = entry.receipt.lock.distributions.items() - set(wanted)
                    self._drop_wheels([each for each in unpacked if each[0] in own], users)
        finally:
            self._drop_leftovers(users)
        return busy

    def drop_strays(self, wanted: Iterable[tuple[str, str]] = ()) -> None:
        """Remove the unused wheels and temporary folders that killed installs left."""
        if not self._uv.shares_cache:
            users, kept = _users(self.entries()), set(wanted)
            self._drop_wheels([each for each in self._unpacked() if each[0] not in kept], users)
            self._drop_leftovers(users)
            for draft in self._uv.cache.glob(".tmp*"):
                shutil.rmtree(draft, ignore_errors=True)

    def _unpacked(self) -> list[_Unpacked]:
        # Unlike `Path.glob`, this skips a folder that an eviction removes meanwhile.
        found = glob.glob("archive-v*/*/*.dist-info", root_dir=self._uv.cache)
        infos = (self._uv.cache / name for name in found)
        return [(name_and_version(info), info.parent) for info in infos]

    def _drop_wheels(self, unpacked: Iterable[_Unpacked], in_use: Iterable[Wheel]) -> None:
        """Delete these unpacked wheels, unless an environment uses them."""
        kept = {(wheel.name, wheel.version) for wheel in in_use}
        for wheel, folder in unpacked:
            if wheel not in kept and not self._uv.shares_cache:
                # The folder is renamed first, so that uv never sees half a wheel.
                trash = folder.rename(self._uv.cache / f".tmp{uuid.uuid4().hex}")
                shutil.rmtree(trash, ignore_errors=True)

    def _drop_leftovers(self, in_use: Iterable[Wheel]) -> None:
        """Delete uv's pointers to wheels that are gone, and the bytecode that nothing uses."""
        # For a wheel from a local file, uv trusts its pointer without looking for the folder.
        if not self._uv.shares_cache:
            for pointer in self._uv.cache.glob("wheels-v*/*/*/*/*.rev"):
                if not pointer.with_suffix("").exists():
                    pointer.unlink(missing_ok=True)
        kept = {wheel.bytecode for wheel in in_use}
        for folder in (self.cache / "bytecode").glob(f"*-{_DIGEST}/"):
            if folder.name not in kept:
                shutil.rmtree(folder, ignore_errors=True)


def _users(entries: Iterable[CachedEnvironment]) -> Counter[Wheel]:
    """Count the environments that use each wheel."""
    return Counter(wheel for entry in entries for wheel in entry.wheels)


def _remove_if_idle(environment: Environment) -> bool:
    with try_lock(environment.use_lock) as idle:
        if idle is not None:
            environment.receipt_file.unlink(missing_ok=True)
            shutil.rmtree(environment.folder, ignore_errors=True)
        return idle is not None
