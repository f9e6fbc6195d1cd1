"""A commit's wheel, built once and kept on the shelf. So is the log of one that does not build."""

import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from matrix.envs.shelf import Shelf
from matrix.envs.uv import Uv
from matrix.model.versions import PLATFORM
from matrix.plumbing.files import digest
from matrix.plumbing.processes import capture
from matrix.plumbing.text import one_line

_LOG = "build.log"


@dataclass(frozen=True, kw_only=True)
class Builder:
    uv: Uv
    shelf: Shelf
    package: str
    python: str
    command: str = ""
    """For a shell in the work tree. It may leave the wheel anywhere there."""
    retry: bool = False

    def is_kept(self, commit: str) -> bool:
        return self.shelf.at(self._key(commit)).exists()

    def wheel(self, commit: str, check_out: Callable[[Path], None]) -> Path | str:
        """Or else why there is none."""
        kept = self.shelf.at(self._key(commit))
        if self.retry and not any(kept.glob("*.whl")):
            shutil.rmtree(kept, ignore_errors=True)
        self.shelf.folder(self._key(commit), lambda out: self._build(check_out, out))
        lines = (kept / _LOG).read_text(encoding="utf-8").strip().splitlines()
        errors = [line for line in lines if "error" in line.lower()] or lines or ["no wheel"]
        return next(kept.glob("*.whl"), f"it does not build ({one_line(errors[0])})")

    def _key(self, commit: str) -> str:
        return digest(self.package, commit, self.python, PLATFORM, self.command)

    def _build(self, check_out: Callable[[Path], None], out: Path) -> None:
        """In a new tree each time: what one build leaves behind could get into the next wheel."""
        with tempfile.TemporaryDirectory(dir=out, ignore_cleanup_errors=True) as folder:
            check_out(tree := Path(folder, "tree"))
            tracked = set(tree.rglob("*.whl"))
            if self.command:
                variables = {**os.environ, "PYTHON": self.uv.find_python(self.python) or ""}
                done = capture(["sh", "-c", self.command], variables=variables, folder=tree)
            else:
                done = self.uv.build(tree, self.python, tree / "dist")
            (out / _LOG).write_text(done.stdout + done.stderr, encoding="utf-8")
            made = set() if done.returncode else set(tree.rglob("*.whl")) - tracked
            ours = [w for w in made if canonicalize_name(w.name.partition("-")[0]) == self.package]
            for wheel in sorted(ours, key=os.path.getmtime)[-1:]:
                shutil.move(wheel, out / wheel.name)
