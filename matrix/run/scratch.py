"""A server's scratch folder: HOME, TMPDIR and the working folder, reset for each run."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from stat import S_ISDIR

from matrix.core.job import Job

_FOLDER = "folder"


class Scratch:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="stackmatrix-")).resolve()
        self.work = self.folder / "work"
        self.events = self.folder / "events.jsonl"
        self.stack = self.folder / "stack.txt"
        self._roots = [self.work, self.folder / "home", self.folder / "tmp"]
        self._kept: set[Path] = set()
        self._made: list[_KeptFile] = []
        self._copied: dict[str, Path] = {}
        self._reset(set())

    def keep_present_files(self) -> None:
        """Keep the files that the preloaded modules made, since they may need them later."""
        self._kept = {path for root in self._roots for path in root.rglob("*")}
        made = sorted(path for path in {*self._roots, *self._kept} if self.work not in path.parents)
        self._made = [_KeptFile(path, self.folder / f"spare-{n}") for n, path in enumerate(made)]

    def restore_files(self) -> bool:
        """Put back the kept files that a run removed, as torch's exit handler always does.

        Returns False if the run changed one, since that cannot be undone.
        """
        return all(each.restore() for each in self._made)  # Parents come first.

    def prepare(self, job: Job) -> Path:
        """Clear what the last run left, and copy in the script and its side files."""
        copies = {self.work / name: source for name, source in job.files.beside.items()}
        # A suite's models may be large, so what the last case left alone is not copied again.
        same = job.files.beside == self._copied
        intact = {copy for copy in copies if same and _stamp(copy) == _stamp(copies[copy])}
        self._copied = job.files.beside
        self._reset(self._kept | intact | {parent for copy in intact for parent in copy.parents})
        for copy in [copy for copy in copies if copy not in intact or not copy.exists()]:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)
            (os.symlink if job.files.is_linked(copies[copy]) else shutil.copy2)(copies[copy], copy)
        script = self.work / job.repro.filename
        if job.repro.text:
            script.write_text(job.repro.text, encoding="utf-8")
        return script

    def overwritten(self) -> tuple[str, ...]:
        """Return the side files that the last run changed or removed."""
        copied = self._copied.items()
        return tuple(name for name, source in copied if _stamp(self.work / name) != _stamp(source))

    def hand_over(self, folder: Path) -> None:
        """Move the plain files that the last run left in `out/`."""
        out = self.work / "out"
        for path in out.iterdir() if out.is_dir() and not out.is_symlink() else ():
            if path.is_file() and not path.is_symlink():
                shutil.move(path, folder / path.name)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _reset(self, spared: set[Path]) -> None:
        for file in (self.events, self.stack):
            file.unlink(missing_ok=True)
        for root in self._roots:
            if root.is_symlink():  # What a repro links to is not ours to clear.
                root.unlink()
            root.mkdir(exist_ok=True)
            self._clear(root, spared)

    def _clear(self, folder: Path, spared: set[Path]) -> None:
        os.chmod(folder, 0o700)
        for path in folder.iterdir():
            if path.is_dir() and not path.is_symlink():
                self._clear(path, spared)
                if path not in spared:
                    path.rmdir()
            elif path not in spared or (path.is_symlink() and self.work in path.parents):
                path.unlink()


class _KeptFile:
    """A folder or file that an import made. A spare hard link lets a removed file be restored."""

    def __init__(self, path: Path, spare: Path) -> None:
        self._path, self._spare = path, spare
        self._state = _state(path)
        with contextlib.suppress(OSError):  # Folders, and some file systems, have no links.
            os.link(path, spare, follow_symlinks=False)

    def restore(self) -> bool:
        with contextlib.suppress(OSError):  # It is still there.
            if self._state == _FOLDER:
                self._path.mkdir(0o700)
            elif _state(self._spare) == self._state:
                os.link(self._spare, self._path, follow_symlinks=False)
        return _state(self._path) == self._state


def _state(path: Path) -> object:
    """Return a value that changes when the path does. A link is not followed."""
    try:
        found = path.lstat()
    except OSError:
        return None
    return _FOLDER if S_ISDIR(found.st_mode) else (found.st_ino, found.st_size, found.st_mtime_ns)


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns
