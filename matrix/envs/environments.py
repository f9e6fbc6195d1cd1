"""Connect the index, the resolver and the installer to one cache and one set of sources.

Repeating a fully stored run needs only the index, so the other parts are imported on first use.
"""

import threading
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from matrix.core.lock import Resolution
from matrix.core.utils.progress import Progress
from matrix.envs.index import Index
from matrix.envs.overlay import python_files
from matrix.envs.sources import Sources

if TYPE_CHECKING:
    from matrix.envs.install import Installer
    from matrix.envs.resolve import Resolver
    from matrix.envs.uv import Uv


class Environments:
    def __init__(self, sources: Sources, cache: Path, budget: int, progress: Progress) -> None:
        self.sources = sources
        self.cache = cache
        self.index = Index(sources, cache)
        self._budget = budget
        self._progress = progress
        self._lazy_parts: tuple[Resolver, Installer, Uv] | None = None
        self._parts_lock = threading.Lock()

    @property
    def resolver(self) -> "Resolver":
        return self._parts()[0]

    @property
    def installer(self) -> "Installer":
        return self._parts()[1]

    @property
    def uv(self) -> "Uv":
        return self._parts()[2]

    def python_files(self, resolution: Resolution, package: str) -> dict[str, str]:
        """Return path -> source text for the Python files of a package's wheel."""
        lock = resolution.lock
        assert lock
        with self.installer.environment(lock, f"{package} {lock.labelled[package]}") as environment:
            self.installer.repair(environment, lock, time.time())
            return python_files(environment, lock.nightlies.get(package, package))

    def _parts(self) -> "tuple[Resolver, Installer, Uv]":
        with self._parts_lock:
            if not self._lazy_parts:
                from matrix.envs.budget import Disk
                from matrix.envs.install import Installer
                from matrix.envs.resolve import Resolver
                from matrix.envs.sdists import options_for_sdist
                from matrix.envs.uv import Uv

                uv = Uv(
                    self.sources, self.cache, partial(options_for_sdist, self.index, self.cache)
                )
                disk = Disk(self.cache, uv, self._budget)
                self._lazy_parts = (
                    Resolver(self.sources, self.index, uv),
                    Installer(self.sources, self.index, uv, disk, self._progress),
                    uv,
                )
            return self._lazy_parts
