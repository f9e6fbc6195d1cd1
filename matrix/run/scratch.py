"""A server's scratch folder: HOME, TMPDIR and the working folder, made as new for each job."""

import os
import shutil
import tempfile
from pathlib import Path

from matrix.repro import Runnable


class Scratch:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="stackmatrix-")).resolve()
        self.work = self.folder / "work"
        self.events = self.folder / "events.jsonl"
        self.stack = self.folder / "stack.txt"
        self._roots = [self.work, self.folder / "home", self.folder / "tmp"]
        self._kept: set[Path] = set()
        self._made: dict[Path, object] = {}
        self._copied: dict[str, Path] = {}
        self._reset(set())

    def keep_present_files(self) -> None:
        """What the shared imports made, their modules may count on in every child."""
        self._kept = {path for root in self._roots for path in root.rglob("*")}
        self._made = {path: _state(path) for path in self._kept if self.work not in path.parents}

    def keeps_its_files(self) -> bool:
        """False once a child has removed or changed one, as an exit handler of theirs may."""
        return all(_state(path) == state for path, state in self._made.items())

    def prepare(self, runnable: Runnable) -> Path:
        """Clear what the last job left, and copy in the script and its side files."""
        copies = {self.work / name: source for name, source in runnable.side_files.items()}
        # A suite's models may be large, so what the last case left alone is not copied again.
        same = runnable.side_files == self._copied
        intact = {copy for copy in copies if same and _stamp(copy) == _stamp(copies[copy])}
        self._copied = runnable.side_files
        self._reset(self._kept | intact | {parent for copy in intact for parent in copy.parents})
        for copy in [copy for copy in copies if copy not in intact or not copy.exists()]:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)
            shutil.copy2(copies[copy], copy)
        script = self.work / runnable.filename
        script.write_text(runnable.repro.text, encoding="utf-8")
        return script

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _reset(self, spared: set[Path]) -> None:
        for file in (self.events, self.stack):
            file.unlink(missing_ok=True)
        for root in self._roots:
            if root.is_symlink():  # what a repro links to is not ours to clear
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
            elif path not in spared or path.is_symlink():
                path.unlink()


def _state(path: Path) -> object:
    return os.path.isdir(path) or _stamp(path)


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns
