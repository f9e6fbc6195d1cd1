"""Models, reference values and our own builds: folders that are made once, and never changed."""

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
        """While this lasts, no process clears the shelf."""
        return file_lock(self._locks / "shelf", shared=True)

    def at(self, key: str) -> Path:
        return self._folder / key

    def folder(self, key: str, fill: Callable[[Path], object]) -> Path:
        """`key` is a digest of all that decides what `fill` puts there."""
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
        with try_lock(self._locks / "shelf") as idle:
            if idle is not None:
                shutil.rmtree(self._folder, ignore_errors=True)
