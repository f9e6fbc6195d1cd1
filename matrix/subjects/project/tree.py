"""List the files that a project's tests run among: all that git tracks, and its new files."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from matrix.core.utils.files import digest, file_digest
from matrix.core.utils.git import (
    borrow_history,
    history_state,
    repository_top,
    tracked_files,
    untracked_files,
)
from matrix.errors import InputError
from matrix.subjects.script.side_files import MAX_BYTES

_GENERATED = re.compile(r"__pycache__|node_modules|\.(git|hg|matrix|[nt]ox|\w+_cache)|.*\.egg-info")
_MARKS = ("pyvenv.cfg", ".stackmatrix-files")
"""Files that mark their folder as a virtual environment, or as a rendered site."""
_MAX_FILES = 100_000


class Tree:
    """The repository that holds a folder, or the folder alone if git does not know it."""

    def __init__(self, folder: Path, store: Path) -> None:
        self._folder, self._store = folder, store.resolve()
        self._repository = repository_top(folder)
        self.root = self._repository or folder

    @cached_property
    def files(self) -> dict[str, Path]:
        """The files by their paths from the root. Untracked ones count only inside the folder."""
        if not self._repository:
            return self._limited(self.on_disk([self._folder]))
        tracked = [self.root / name for name in tracked_files(self.root) - {""}]
        files = {
            self.relative(path): path
            for path in tracked
            if path.is_file() and self._store not in path.parents
        }
        folders = filter(Path.is_dir, tracked)  # These are submodules and links.
        new = (self._folder / name for name in untracked_files(self._folder))
        return self._limited(files | self.on_disk([*folders, *new]))

    @cached_property
    def digest(self) -> str:
        """A digest of all that a build can see. It may derive a version from the git history."""
        contents = {name: file_digest(file) for name, file in self.files.items()}
        return digest(contents, history_state(self.root) if self._repository else "")

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def on_disk(self, paths: Iterable[Path]) -> dict[str, Path]:
        """Return the files at or under these paths, without caches, environments and the store."""
        files: dict[str, Path] = {}
        for path in paths:
            parents = [self.root / each for each in path.relative_to(self.root).parents][:-1]
            if not any(map(self._is_generated, parents)):
                files |= {self.relative(file): file for file in self._walk(path)}
        return files

    def copy_to(self, folder: Path) -> None:
        """Copy the files into a new folder, with the git history."""
        if self._repository:
            borrow_history(self.root, folder)
        for name, file in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, folder / name)

    def _limited(self, files: dict[str, Path]) -> dict[str, Path]:
        size = sum(file.stat().st_size for file in files.values())
        if len(files) > _MAX_FILES or size > MAX_BYTES:
            raise InputError(
                f"{self.root} holds over {_MAX_FILES:,} files or {MAX_BYTES // 10**9} GB, too "
                "much to copy for each run; have git ignore what the tests do not read"
            )
        return files

    def _walk(self, path: Path) -> Iterator[Path]:
        if path != self.root and self._is_generated(path):
            return
        if path.is_file():
            yield path
        # A symlink to one of its own parents is skipped, since following it would never end.
        elif path.is_dir() and not path.parent.resolve().is_relative_to(path.resolve()):
            for each in sorted(path.iterdir()):
                yield from self._walk(each)

    def _is_generated(self, path: Path) -> bool:
        """Tell whether a path is a tool's output, such as a cache or a virtual environment."""
        if path.parent.name == "build" and re.fullmatch(r"lib|(lib|bdist|temp)\..*", path.name):
            return True  # setuptools would pack these stale copies instead of the source.
        return (
            bool(_GENERATED.fullmatch(path.name))
            or path == self._store
            or any(os.path.exists(path / mark) for mark in _MARKS)
        )
