"""Records for dependency resolution: the request, the resulting lock, and users' lock files."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from matrix.core.versions import (
    PLATFORM,
    PYTHON,
    Versions,
    applying,
    as_pins,
    local_label,
    version_key,
)

Mode = Literal["dated", "today", "moved", "exact"]


@dataclass(frozen=True, kw_only=True)
class Lock:
    """The version of every package in an environment. It never holds a URL or a path."""

    packages: Versions
    builds: dict[str, str] = field(default_factory=dict)
    """Digests of the wheels from --find-links, whose version does not identify their contents."""
    files: dict[str, str] = field(default_factory=dict)
    """Digests of the other wheels, since indexes may differ in their files. Empty in format 1."""
    nightlies: dict[str, str] = field(default_factory=dict)
    """Package -> the name that its nightlies are published under, for each nightly in the lock."""
    own_builds: tuple[str, ...] = ()
    """The packages in `builds` that we built: a commit's wheel, or a release with patched files."""
    python: str
    platform: str

    @property
    def distributions(self) -> Versions:
        """The versions, keyed by installed name, such as onnx-weekly for a nightly onnx."""
        return {self.nightlies.get(name, name): version for name, version in self.packages.items()}

    def with_own_build(self, package: str, key: str) -> "Lock":
        """Return a copy that takes `package` from the build under `key` in the artifact cache."""
        return replace(self, builds=self.builds | {package: key}, own_builds=(package,))

    @property
    def labelled(self) -> Versions:
        """The versions for display, with --find-links wheels marked so as not to look released."""
        return self.packages | {name: local_label(self.packages[name]) for name in self.builds}

    def requirements(self) -> str:
        """Return the lock as the text of a requirements file."""
        return "".join(f"{pin}\n" for pin in as_pins(self.distributions))


@dataclass(frozen=True, kw_only=True)
class Request:
    """The input to dependency resolution.

    `dated` and `today` requests make the cells of the matrix. A `moved` request changes `start` as
    little as the pins allow, and a package that is forced to change takes its version from `goal`.
    An `exact` request installs its pins and nothing else.
    """

    dependencies: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()
    """The user's additional hard requirements."""
    pins: Versions = field(default_factory=dict)
    held: Versions = field(default_factory=dict)
    """Soft pins. One moves to the nearest release with a wheel, and is dropped on a conflict."""
    python: str = PYTHON
    platform: str = PLATFORM
    mode: Mode = "dated"
    start: Versions = field(default_factory=dict)
    goal: Versions = field(default_factory=dict)
    removed: tuple[str, ...] = ()

    @property
    def wanted(self) -> tuple[str, ...]:
        """Every requirement that applies on this Python, except the pins."""
        return applying((*self.dependencies, *self.extra), self.python)


@dataclass(frozen=True, kw_only=True)
class Resolution:
    """A request's lock, or the reason why it has none."""

    request: Request
    pins: Versions
    """The request's pins, plus the soft pins (`held`) that could be kept."""
    lock: Lock | None = None
    reason: str = ""
    conflict: bool = False
    """True if there is no lock because the requirements contradict each other."""
    notes: tuple[str, ...] = ()
    undated: bool = False
    """True if the index gives no upload times, so a dated request was resolved as of today."""
    lasting: bool = True
    """True if resolving again later is certain to give the same result."""
    source: str = ""
    """A digest of where the wheels come from."""
    time: float = 0.0

    def __post_init__(self) -> None:
        """Raise on an invalid version, so that a damaged record is detected when it is read."""
        for version in (self.pins | (self.lock.packages if self.lock else {})).values():
            version_key(version)

    @property
    def labelled_pins(self) -> Versions:
        builds = self.lock.builds if self.lock else {}
        return {name: local_label(v) if name in builds else v for name, v in self.pins.items()}

    @property
    def mode(self) -> Mode:
        return "today" if self.undated else self.request.mode


@dataclass(kw_only=True)
class Freeze:
    """An environment that the user described in a file, such as `pip freeze` output."""

    path: Path
    packages: Versions = field(default_factory=dict)
    requirements: list[str] = field(default_factory=list)
    """The same pins as requirement strings, with their extras."""
    left_out: dict[str, str] = field(default_factory=dict)
    """A line that cannot be installed from an index -> its location in the file."""
    unlisted: list[str] = field(default_factory=list)
    """The pins of a conda list that the index does not have."""
    stand_ins: list[str] = field(default_factory=list)
    """Notes on builds that were replaced by another build of the same release."""

    @property
    def is_uv_lock(self) -> bool:
        return self.path.name.endswith("uv.lock")


@dataclass(frozen=True, kw_only=True)
class ProjectNeeds:
    """A project's dependencies, and the extras and groups that select them in a uv.lock."""

    name: str
    direct: tuple[str, ...]
    for_tests: tuple[str, ...]
    extras: frozenset[str]
    groups: tuple[str, ...]
    named: bool
    """False for a project that the user did not name, but that a named one depends on."""
