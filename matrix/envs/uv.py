"""Every call to uv. A request with no solution is a result; any other failure is the machine's."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name
from uv import find_uv_bin

from matrix.envs.sources import Sources
from matrix.errors import MachineError
from matrix.model.versions import Versions, as_pins, version_key
from matrix.plumbing.processes import capture
from matrix.plumbing.redact import redact

# Of the user's UV_* variables, those that say how to reach an index and not what to choose from it.
_KEPT = re.compile(
    r"UV_(HTTP_|CONCURRENT_|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST|KEYRING|PYTHON_INSTALL_DIR)"
)
# uv also says "no solution" when it was refused, or when it may not ask.
_UNASKED = re.compile(r"\b(401 Unauthorized|403 Forbidden)\b|network was disabled|in the cache")
_CHATTER = ("warning:", "Using ", "Resolved ", "Downloading ", " Downloaded ")


class NoSolutionError(Exception):
    @property
    def lasting(self) -> bool:
        """A 404 may be a mirror's passing fault."""
        return "was not found in the package registry" not in str(self)


class DiskFullError(MachineError):
    pass


class Uv:
    def __init__(self, sources: Sources, cache: Path) -> None:
        self._sources = sources
        self._program = find_uv_bin()  # once, as two threads may not call it together
        self._pythons: dict[str, str | None] = {}
        self._finding = threading.Lock()
        self.shares_cache = bool(os.environ.get("UV_CACHE_DIR"))
        self.cache = Path(os.environ.get("UV_CACHE_DIR") or cache / "uv").absolute()

    def find_python(self, python: str) -> str | None:
        with self._finding:
            if python not in self._pythons:
                options = ["--no-project", "--resolve-links"]
                found = self._run("python", "find", *options, f"cpython{python}")
                self._pythons[python] = None if found.returncode else found.stdout.strip()
        return self._pythons[python]

    def compile(
        self,
        requirements: Sequence[str],
        python: str,
        *,
        preferences: Versions,
        cutoff: float | None = None,
        backend: bool = False,
    ) -> Versions:
        """Resolve as the index stood at `cutoff`. uv reads preferences from its output file."""
        with tempfile.TemporaryDirectory(prefix="stackmatrix-") as folder:
            wanted, output = Path(folder, "wanted.in"), Path(folder, "lock.txt")
            wanted.write_text("\n".join(requirements), encoding="utf-8")
            output.write_text("\n".join(as_pins(preferences)), encoding="utf-8")
            options = ["--no-header", "--no-annotate", *self._index_options(backend=backend)]
            if cutoff is not None:
                options += ["--exclude-newer", datetime.fromtimestamp(cutoff, UTC).isoformat()]
            if self._sources.refresh and not self._sources.offline:
                options.append("--refresh")
            interpreter = self.find_python(python) or python
            done = self._run("pip", "compile", wanted, "-o", output, "-p", interpreter, *options)
            said = self._said(done)
            if done.returncode == 1 and "No solution" in said and not _UNASKED.search(said):
                raise NoSolutionError(
                    re.sub(r"^.*?dependencies:? *(cause:)? *| hint: .*", "", said)
                )
            self._check(done, "resolve")
            pins = (line.split("==") for line in output.read_text(encoding="utf-8").split())
            return {canonicalize_name(name): str(version_key(version)) for name, version in pins}

    def create(self, folder: Path, python: str, wheels: Sequence[str], holding: int) -> None:
        """A virtual environment with exactly these wheels."""
        interpreter = self.find_python(python) or python
        made = self._run("venv", "--no-project", "-p", interpreter, folder, holding=[holding])
        self._check(made, "create an environment")
        if wheels:
            options = [
                "--no-deps",
                "-p",
                str(folder / "bin" / "python"),
                *self._index_options(backend=any(wheel.endswith("+cpu") for wheel in wheels)),
            ]
            self._check(
                self._run("pip", "install", *options, *wheels, holding=[holding]), "install"
            )

    def _index_options(self, *, backend: bool) -> list[str]:
        options = ["--only-binary", ":all:"]
        for location in self._sources.find_links:
            options += ["--find-links", location]
        if backend and self._sources.torch_backend:
            options += ["--torch-backend", self._sources.torch_backend]
        return options

    @cached_property
    def _variables(self) -> dict[str, str]:
        variables = {
            name: value
            for name, value in os.environ.items()
            if _KEPT.match(name) or not name.startswith(("UV_", "CONDA_PREFIX", "VIRTUAL_ENV"))
        }
        variables["UV_CACHE_DIR"] = str(self.cache)
        if self._sources.index_url:  # not as an argument, where `ps` would show its credentials
            variables["UV_DEFAULT_INDEX"] = self._sources.index_url
        # The tool's own Python must be found even when its environment is not activated.
        own = os.path.dirname(os.path.realpath(sys.executable))
        variables["PATH"] = os.pathsep.join([own, variables.get("PATH", os.defpath)])
        return variables

    def _run(
        self, *arguments: str | Path, holding: Sequence[int] = ()
    ) -> subprocess.CompletedProcess[str]:
        options = ["--no-config", "--no-python-downloads", "--no-progress", "--color=never"]
        if self._sources.offline:
            options.append("--offline")
        command = [self._program, *options, *arguments]
        return capture(command, variables=self._variables | {"UV_NO_WRAP": "1"}, holding=holding)

    def _said(self, done: subprocess.CompletedProcess[str]) -> str:
        lines = [line for line in done.stderr.splitlines() if not line.startswith(_CHATTER)]
        words = re.sub(r"[\u00d7\u2500-\u25ff]", " ", " ".join(lines)).split()
        return redact(" ".join(words), self._sources.secrets)

    def _check(self, done: subprocess.CompletedProcess[str], action: str) -> None:
        if not done.returncode:
            return
        said = self._said(done).removeprefix("error: ")
        if re.search(r"No space left|quota exceeded", said):
            raise DiskFullError(
                f"the disk is full, so uv could not {action}; "
                "free space, or move the cache with STACKMATRIX_CACHE_DIR"
            )
        step = "run once without --offline" if self._sources.offline else "try again"
        raise MachineError(f"uv could not {action}: {said[:700]}; {step}")
