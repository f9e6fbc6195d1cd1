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
        self._reset()

    def keep_present_files(self) -> None:
        """What the shared imports made, their modules may count on in every child."""
        self._kept = {path for root in self._roots for path in root.rglob("*")}

    def prepare(self, runnable: Runnable) -> Path:
        """Clear what the last job left, and copy in the script and its side files."""
        self._reset()
        for name, source in runnable.side_files.items():
            (self.work / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, self.work / name)
        script = self.work / runnable.filename
        script.write_text(runnable.repro.text, encoding="utf-8")
        return script

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _reset(self) -> None:
        for file in (self.events, self.stack):
            file.unlink(missing_ok=True)
        for root in self._roots:
            if root.is_symlink():  # what a repro links to is not ours to clear
                root.unlink()
            root.mkdir(exist_ok=True)
            self._clear(root)

    def _clear(self, folder: Path) -> None:
        os.chmod(folder, 0o700)
        for path in folder.iterdir():
            if path.is_dir() and not path.is_symlink():
                self._clear(path)
                if path not in self._kept:
                    path.rmdir()
            elif path not in self._kept or path.is_symlink():
                path.unlink()
