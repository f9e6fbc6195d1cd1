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
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from matrix.core.utils.processes import try_lock
from matrix.envs.environment import Environment, Receipt, name_and_version
from matrix.envs.uv import Uv

_DIGEST = "[0-9a-f]" * 20
"""A glob for the digests that name our folders. Any other folder in the cache is not ours."""


@dataclass(frozen=True, kw_only=True)
class CachedEnvironment:
    environment: Environment
    receipt: Receipt | None
    last_used: float


class Disk:
    """The cache's disk usage and eviction.

    Installs hold `install_lock` shared, and code that removes anything holds it exclusively.
    """

    def __init__(self, cache: Path, uv: Uv, budget: int) -> None:
        self.cache = cache
        self.budget = budget
        self.install_lock = cache / "locks" / "install"
        self._uv = uv
        # An eviction lists the environments again and again, and there may be hundreds.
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
        wheels = {w for entry in self.entries() if entry.receipt for w in entry.receipt.wheels}
        return sum(wheel.size for wheel in wheels)

    def free(self) -> int:
        return min(shutil.disk_usage(p).free for p in (self.cache, self._uv.cache) if p.exists())

    def downloaded(self) -> set[tuple[str, str]]:
        """Return the name and version of every wheel that is unpacked in uv's cache."""
        return {wheel for wheel, _ in self._unpacked()}

    def evict(self, *, until: Callable[[], bool], wanted: Iterable[tuple[str, str]] = ()) -> bool:
        """Remove idle environments until `until()` is true, keeping the `wanted` wheels.

        Return True if an environment had to be skipped because it is in use.
        """
        busy = False
        for entry in self.entries():
            if until():
                break
            with try_lock(entry.environment.use_lock) as idle:
                if idle is None:
                    busy = busy or entry.receipt is not None
                    continue
                entry.environment.receipt_file.unlink(missing_ok=True)
                shutil.rmtree(entry.environment.folder, ignore_errors=True)
            if entry.receipt:
                self._drop_wheels(set(entry.receipt.lock.distributions.items()) - set(wanted))
        return busy

    def drop_strays(self, wanted: Iterable[tuple[str, str]] = ()) -> None:
        """Remove the unused wheels and temporary folders that killed installs left."""
        if not self._uv.shares_cache:
            self._drop_wheels(self.downloaded() - set(wanted))
            for draft in self._uv.cache.glob(".tmp*"):
                shutil.rmtree(draft, ignore_errors=True)

    def _unpacked(self) -> list[tuple[tuple[str, str], Path]]:
        # Unlike `Path.glob`, this skips a folder that an eviction removes meanwhile.
        found = glob.glob("archive-v*/*/*.dist-info", root_dir=self._uv.cache)
        infos = (self._uv.cache / name for name in found)
        return [(name_and_version(info), info.parent) for info in infos]

    def _drop_wheels(self, wheels: set[tuple[str, str]]) -> None:
        """Delete these wheels unless an environment uses them, and delete unused bytecode."""
        in_use = [w for entry in self.entries() if entry.receipt for w in entry.receipt.wheels]
        unused = wheels - {(wheel.name, wheel.version) for wheel in in_use}
        for wheel, folder in self._unpacked():
            if wheel in unused and not self._uv.shares_cache:
                # The folder is renamed first, so that uv never sees half a wheel.
                trash = folder.rename(self._uv.cache / f".tmp{uuid.uuid4().hex}")
                shutil.rmtree(trash, ignore_errors=True)
        # For a wheel from a local file, uv trusts its pointer without looking for the folder.
        if not self._uv.shares_cache:
            for pointer in self._uv.cache.glob("wheels-v*/*/*/*/*.rev"):
                if not pointer.with_suffix("").exists():
                    pointer.unlink(missing_ok=True)
        kept = {wheel.bytecode for wheel in in_use}
        for folder in (self.cache / "bytecode").glob(f"*-{_DIGEST}/"):
            if folder.name not in kept:
                shutil.rmtree(folder, ignore_errors=True)
