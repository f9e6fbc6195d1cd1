"""Run uv. A request with no solution is a result; any other failure is a MachineError."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from matrix.core.utils.files import digest
from matrix.core.utils.processes import capture
from matrix.core.utils.redact import redact
from matrix.core.utils.text import joined
from matrix.core.versions import PYTHON, Versions, as_pins, version_key
from matrix.envs.artifacts import ArtifactCache
from matrix.envs.sources import Sources
from matrix.errors import MachineError

# Only the UV_* variables that say how to reach an index are kept, not those that affect which
# versions uv picks.
_KEPT_VARIABLES = re.compile(
    r"UV_(INDEX|DEFAULT_INDEX|EXTRA_INDEX_URL|CREDENTIALS_DIR|KEYRING|HTTP_|CONCURRENT_|NATIVE_TLS"
    r"|SYSTEM_CERTS|INSECURE_HOST|PYTHON_INSTALL_DIR)"
)
# uv also says "no solution" when the index refused access, or when it is offline.
_INDEX_UNAVAILABLE = re.compile(
    r"\b(401 Unauthorized|403 Forbidden)\b|network was disabled|in the cache"
)
_MACHINE_FAULT = re.compile(r"Failed to (fetch|download)|network was disabled|No space left")
_LACKS_WHEELS = re.compile(r"Wheels are required for `([\w.-]+)`")
_NOISE_PREFIXES = ("warning:", "Using ", "Resolved ", "Downloading ", " Downloaded ")


_CutoffOf = Callable[[str], float | None]


def _today(_package: str) -> None:
    return None


class NoSolutionError(Exception):
    """The requirements cannot be satisfied together."""

    def __init__(self, reason: str = "", without_wheels: Sequence[str] = ()) -> None:
        super().__init__(reason)
        self.without_wheels = without_wheels
        """The packages whose fitting releases would have to be built from source."""


class WheelFiles(NamedTuple):
    """The digest and the largest size of a release's wheels that fit this platform."""

    digest: str
    size: int


class Wanted(NamedTuple):
    """A package that uv needs and finds no wheel of."""

    package: str
    specifier: str
    python: str
    cutoff: float | None


class DiskFullError(MachineError):
    pass


class Uv:
    def __init__(
        self, sources: Sources, cache: Path, for_sdist: Callable[[Wanted], list[str]] = lambda _: []
    ) -> None:
        """`for_sdist` returns the options that make a package with no wheel installable, if any."""
        self._for_sdist = for_sdist
        self._own_builds = ArtifactCache(cache.absolute()).at("").as_uri()
        self._sources = sources
        self._program = find_uv_bin()  # This is looked up once, since the call is not thread-safe.
        self._pythons: dict[str, str | None] = {}
        self._files: dict[tuple[str, ...], dict[tuple[str, str], WheelFiles]] = {}
        self._find_lock = threading.Lock()
        self.cache = Path(os.environ.get("UV_CACHE_DIR") or cache / "uv").absolute()
        usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "uv")
        self.shares_cache = self.cache != cache / "uv" or self.cache == usual
        """True if uv's cache is the user's own, so that we must delete nothing in it."""

    def find_python(self, python: str) -> str | None:
        with self._find_lock:
            if python not in self._pythons:
                options = ["--no-project", "--resolve-links"]
                done = self._run("python", "find", *options, f"cpython{python}")
                self._pythons[python] = None if done.returncode else done.stdout.strip()
        return self._pythons[python]

    def compile(
        self,
        requirements: Sequence[str],
        python: str,
        *,
        preferences: Versions,
        cutoff: float | None = None,
        constraints: Sequence[str] = (),
        own_cutoffs: Mapping[str, float | None] = {},
        backend: bool = False,
        afresh: bool = False,
        overrides: Sequence[str] = (),
        pages: Sequence[str] = (),
    ) -> Versions:
        """Resolve as the index stood at `cutoff`, or at a package's own cutoff if it has one.

        A package that an override takes from a file is left out of the result.
        """
        with tempfile.TemporaryDirectory(prefix="stackmatrix-") as folder:
            output, limits = Path(folder, "lock.txt"), Path(folder, "constraints.txt")
            # uv prefers the versions that the output file already holds.
            output.write_text("\n".join(as_pins(preferences)), encoding="utf-8")
            limits.write_text("\n".join(constraints), encoding="utf-8")
            options = ["--no-annotate", f"--output-file={output}", f"--constraints={limits}"]
            if overrides:
                Path(folder, "overrides.txt").write_text("\n".join(overrides), encoding="utf-8")
                options.append(f"--overrides={folder}/overrides.txt")
            if cutoff is not None:
                options += ["--exclude-newer", _timestamp(cutoff)]
                options += [
                    f"--exclude-newer-package={name}={'false' if own is None else _timestamp(own)}"
                    for name, own in own_cutoffs.items()
                ]
            if (self._sources.refresh or afresh) and not self._sources.offline:
                options.append("--refresh")
            options += self._index_options(pages, backend=backend)
            cutoffs = defaultdict(lambda: cutoff, own_cutoffs)
            self._compile(requirements, python, *options, cutoff_of=cutoffs.__getitem__)
            lines = output.read_text(encoding="utf-8").splitlines()
            pins = (line.split("==") for line in lines if line and " @ " not in line)
            return {canonicalize_name(name): str(version_key(version)) for name, version in pins}

    def files(
        self, packages: Versions, python: str, pages: Sequence[str] = ()
    ) -> dict[str, WheelFiles]:
        """Identify the wheels that the indexes now serve for these versions, by hash or URL.

        uv is asked about each version once, since the locks of one command share most of theirs.
        """
        indexes = self._index_options(pages, backend=_has_cpu_build(as_pins(packages)))
        known = self._files.setdefault((python, *indexes), {})
        if new := {name: v for name, v in packages.items() if (name, v) not in known}:
            found = self._ask_for_files(as_pins(new), python, indexes)
            known |= {(name, new[name]): files for name, files in found.items()}
        return {name: known[name, version] for name, version in packages.items()}

    def _ask_for_files(
        self, pins: Sequence[str], python: str, indexes: Sequence[str]
    ) -> dict[str, WheelFiles]:
        options, files = ["--no-deps", "--format=pylock.toml", *indexes], {}
        for package in tomllib.loads(self._compile(pins, python, *options)).get("packages", ()):
            wheels = package.get("wheels") or [package["sdist"]]
            names = sorted(map(self._file_id, wheels))
            size = max((wheel.get("size", 0) for wheel in wheels), default=0)
            files[package["name"]] = WheelFiles(digest(names), size)
        return files

    def _file_id(self, file: Mapping[str, Any]) -> str:
        """Identify a file by its hash or address. One that we built is only known by its name."""
        place = redact(file.get("url") or file["path"]).replace("***@", "").partition("?")[0]
        if place.startswith(self._own_builds):
            return Path(place).name
        return file.get("hashes", {}).get("sha256") or place

    def stored_login(self, url: str) -> dict[str, str]:
        """Return the HTTP headers for a URL that the user gave to `uv auth login`."""
        query = json.dumps({"uri": url})
        done = self._run("auth", "helper", "--protocol=bazel", "get", given=query)
        headers = {} if done.returncode else json.loads(done.stdout)["headers"]
        return {name: values[0] for name, values in headers.items()}

    def _compile(
        self, requirements: Sequence[str], python: str, *options: str, cutoff_of: _CutoffOf = _today
    ) -> str:
        arguments = ["--no-header", "--python", self.find_python(python) or python, *options]
        done = self._pip("compile", requirements, python, arguments, cutoff_of=cutoff_of)
        message = self._error_text(done)
        unsolved = done.returncode == 1 and "No solution" in message
        unbuilt = "Failed to build" in message and not _MACHINE_FAULT.search(message)
        if done.returncode and unbuilt:
            raise NoSolutionError(message[message.index("Failed to build") :][:300])
        if unsolved and not _INDEX_UNAVAILABLE.search(message):
            raise NoSolutionError(_why_unsolved(message), _LACKS_WHEELS.findall(message))
        self._check(done, "resolve")
        return done.stdout

    def create(
        self,
        folder: Path,
        python: str,
        wheels: Sequence[str],
        pages: Sequence[str],
        *options: str,
        holding: Sequence[int] = (),
    ) -> None:
        """Create a virtual environment with exactly these wheels."""
        interpreter = self.find_python(python) or python
        done = self._run("venv", "--no-project", "-p", interpreter, folder, holding=holding)
        self._check(done, "create an environment")
        if wheels:
            own = folder / "bin" / "python"
            self.install(own, wheels, pages, *options, holding=holding, version=python)

    def install(
        self,
        python: Path,
        wheels: Sequence[str],
        pages: Sequence[str],
        *options: str,
        holding: Sequence[int] = (),
        version: str = PYTHON,
    ) -> None:
        """Install exactly these wheels for the interpreter `python`, which has this `version`."""
        arguments = [
            "--no-deps",
            f"--python={python}",
            *self._index_options(pages, backend=_has_cpu_build(wheels)),
        ]
        done = self._pip("install", wheels, version, [*arguments, *options], holding)
        self._check(done, "install")

    def install_from_source(
        self, python: str, source: Path, out: Path, *, editable: bool
    ) -> subprocess.CompletedProcess[str]:
        """Install a project's folder, or a wheel, into `out` without its dependencies.

        A failed build is returned as a result, unless the network or the disk caused it.
        """
        options = [f"--find-links={location}" for location in self._sources.find_links]
        options += ["--no-deps", "--link-mode=copy", f"--target={out}"]
        options += [f"--python={self.find_python(python) or python}", *["-e"] * editable]
        done = self._run("pip", "install", *options, source)
        if _MACHINE_FAULT.search(self._error_text(done)):
            self._check(done, "build")
        return done

    def _pip(
        self,
        command: str,
        requirements: Sequence[str],
        python: str,
        options: Sequence[str],
        holding: Sequence[int] = (),
        cutoff_of: _CutoffOf = _today,
    ) -> subprocess.CompletedProcess[str]:
        """Run `uv pip compile` or `install`, allowing the sdists that prove to be needed."""
        with tempfile.TemporaryDirectory(prefix="stackmatrix-") as folder:
            listing = self._listing(requirements, Path(folder))
            arguments = [*["-r"] * (command == "install"), str(listing), *options]
            while True:
                done = self._run("pip", command, *arguments, holding=holding)
                message = self._error_text(done) if done.returncode else ""
                lacking = [
                    option
                    for name in _LACKS_WHEELS.findall(message)
                    for option in self._for_sdist(
                        Wanted(name, _specifier(name, message), python, cutoff_of(name))
                    )
                ]
                if set(lacking) <= set(arguments):
                    return done
                arguments += lacking

    def _listing(self, requirements: Sequence[str], folder: Path) -> Path:
        """Write requirements to a file. Only a pyproject.toml can tie a package to an index."""
        indexes = self._sources.project.indexes
        if not indexes:
            (path := folder / "requirements.txt").write_text("\n".join(requirements), "utf-8")
            return path
        tables = {
            index.name: {"name": index.name, "url": index.url, "explicit": True}
            | {"format": "flat" if index.flat else "simple"}
            for index in indexes.values()
        }
        sources = {name: {"index": index.name} for name, index in indexes.items()}
        document = {
            "project": {"name": "stackmatrix-run", "version": "0", "dependencies": requirements},
            "tool": {"uv": {"sources": sources, "index": list(tables.values())}},
        }
        (path := folder / "pyproject.toml").write_bytes(msgspec.toml.encode(document))
        return path

    def build(self, tree: Path, python: str, out: Path) -> subprocess.CompletedProcess[str]:
        """Build a wheel with the project's own build back end.

        A failed build is returned as a result, unless the network or the disk caused it.
        """
        links = [f"--find-links={location}" for location in self._sources.find_links]
        interpreter = self.find_python(python) or python
        done = self._run("build", "--wheel", "-p", interpreter, f"--out-dir={out}", *links, tree)
        if _MACHINE_FAULT.search(self._error_text(done)):
            self._check(done, "build")
        return done

    def _index_options(self, pages: Sequence[str], *, backend: bool) -> list[str]:
        options = ["--only-binary", ":all:"]
        for location in (*self._sources.find_links, *pages):
            options += ["--find-links", location]
        if backend and self._sources.torch_backend:
            options += ["--torch-backend", self._sources.torch_backend]
        return options

    @cached_property
    def _variables(self) -> dict[str, str]:
        variables = {
            name: value
            for name, value in os.environ.items()
            if _KEPT_VARIABLES.match(name)
            or not name.startswith(("UV_", "CONDA_PREFIX", "VIRTUAL_ENV"))
        }
        variables["UV_CACHE_DIR"] = str(self.cache)
        # The index URL goes in a variable, since `ps` would show its credentials in an argument.
        for index in self._sources.indexes[-1:]:
            if index.url and (self._sources.index_url or not index.name):
                variables["UV_DEFAULT_INDEX"] = joined(index.name, index.url, by="=")
        # The tool's own Python must be found even when its environment is not activated.
        own = os.path.dirname(os.path.realpath(sys.executable))
        variables["PATH"] = os.pathsep.join([own, variables.get("PATH", os.defpath)])
        return variables

    def _run(
        self, *arguments: str | Path, holding: Sequence[int] = (), given: str = ""
    ) -> subprocess.CompletedProcess[str]:
        options = ["--no-python-downloads", "--no-progress", "--color=never"]
        if self._sources.offline:
            options.append("--offline")
        settings = {k: v for k, v in self._sources.uv_config.items() if k != "find-links"}
        with tempfile.NamedTemporaryFile(prefix="stackmatrix-", suffix=".toml") as config:
            config.write(msgspec.toml.encode(settings))
            config.flush()
            command = [self._program, f"--config-file={config.name}", *options, *arguments]
            variables = self._variables | {"UV_NO_WRAP": "1"}
            return capture(command, variables=variables, holding=holding, given=given)

    def _error_text(self, done: subprocess.CompletedProcess[str]) -> str:
        """Return uv's standard error as one redacted line, without progress or box drawing."""
        lines = [line for line in done.stderr.splitlines() if not line.startswith(_NOISE_PREFIXES)]
        words = re.sub(r"[\u00d7\u2500-\u25ff]", " ", " ".join(lines)).split()
        return redact(" ".join(words), self._sources.secrets)

    def _check(self, done: subprocess.CompletedProcess[str], action: str) -> None:
        if not done.returncode:
            return
        message = self._error_text(done).removeprefix("error: ")
        if re.search(r"No space left|quota exceeded", message):
            raise DiskFullError(
                f"the disk is full, so uv could not {action}; "
                "free space, or move the cache with STACKMATRIX_CACHE_DIR"
            )
        step = "run once without --offline" if self._sources.offline else "try again"
        raise MachineError(f"uv could not {action}: {message[:700]}; {step}")


def _specifier(package: str, message: str) -> str:
    """Return the range of a package's releases that uv says have no wheel, or "" for all of them.

    >>> _specifier("dep", "Because dep>=4.9,<=4.9.3 has no usable wheels and lib depends on ...")
    '>=4.9,<=4.9.3'
    """
    found = re.search(rf"(?<![\w.-]){re.escape(package)}([<>=]\S+) has no usable wheels", message)
    return found[1] if found else ""


def _timestamp(instant: float) -> str:
    return datetime.fromtimestamp(instant, UTC).isoformat()


def _has_cpu_build(pins: Iterable[str]) -> bool:
    return any(pin.endswith("+cpu") for pin in pins)


def _why_unsolved(message: str) -> str:
    """Return uv's proof that there is no solution, or one sentence if it is about a missing wheel.

    >>> _why_unsolved("Because dep>=0.14 has no usable wheels and lib==3 depends on dep>=0.14, ...")
    'no release of dep that fits has a wheel'
    """
    lacking = set(re.findall(r"([\w.-]+)\S* ha(?:s|ve) no usable wheels", message))
    if len(lacking) == 1:
        return f"no release of {lacking.pop()} that fits has a wheel"
    return re.sub(r"^.*?dependencies:? *(cause:)? *| hint: .*", "", message)
