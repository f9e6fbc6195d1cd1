"""Cache models, reference values and our own builds, in folders that are written only once."""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from matrix.core.utils.processes import file_lock, try_lock


class ArtifactCache:
    def __init__(self, cache: Path) -> None:
        self._folder = cache / "shelf"
        self._locks = cache / "locks"

    def in_use(self) -> AbstractContextManager[object]:
        """Return a shared lock that keeps other processes from clearing the cache."""
        return file_lock(self._locks / "shelf", shared=True)

    def at(self, key: str) -> Path:
        """Return the path for a key, whether or not it exists yet."""
        return self._folder / key

    def folder(self, key: str, fill: Callable[[Path], object]) -> Path:
        """Return the folder for a key, calling `fill` to populate it if it is new.

        `key` must be a digest of everything that determines what `fill` writes.
        """
        folder, draft = self.at(key), self._folder / f"{key}.draft"
        with file_lock(self._locks / f"shelf-{key}"):
            if not folder.exists():
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir(parents=True, mode=0o700)
                try:
                    fill(draft)
                    draft.rename(folder)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
        return folder

    def size(self) -> int:
        return sum(path.stat().st_size for path in self._folder.rglob("*") if path.is_file())

    def clear(self) -> None:
        """Delete all artifacts, unless some process is using the cache."""
        with try_lock(self._locks / "shelf") as idle:
            if idle is not None:
                shutil.rmtree(self._folder, ignore_errors=True)
