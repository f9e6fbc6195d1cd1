"""Pins, and what they resolve to."""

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
    """Every package of an environment. Never an address."""

    packages: Versions
    builds: dict[str, str] = field(default_factory=dict)
    """Digests of the wheels from --find-links, whose version does not say what they hold."""
    files: dict[str, str] = field(default_factory=dict)
    """Digests of the other wheels, as two indexes may hold different ones. Empty in format 1."""
    nightlies: dict[str, str] = field(default_factory=dict)
    """The packages that are nightly builds, each with the name that those are published under."""
    own_builds: tuple[str, ...] = ()
    """Those of `builds` that we made: a commit's wheel, or files to lay over the release."""
    python: str
    platform: str

    @property
    def distributions(self) -> Versions:
        """By the names that they are installed under."""
        return {self.nightlies.get(name, name): version for name, version in self.packages.items()}

    def with_own_build(self, package: str, key: str) -> "Lock":
        return replace(self, builds=self.builds | {package: key}, own_builds=(package,))

    @property
    def labelled(self) -> Versions:
        """As they are shown: a wheel from --find-links must not pass for the release."""
        return self.packages | {name: local_label(self.packages[name]) for name in self.builds}

    def requirements(self) -> str:
        return "".join(f"{pin}\n" for pin in as_pins(self.distributions))


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to resolve.

    `dated` and `today` requests make the cells of the matrix. A `moved` request changes `start`
    as little as the pins allow, taking what is forced to move from `goal`. An `exact` request is
    its pins and nothing else.
    """

    dependencies: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()
    """Hard requirements of the user's."""
    pins: Versions = field(default_factory=dict)
    held: Versions = field(default_factory=dict)
    """Pins that give way: to the nearest release with a wheel, or to a conflict."""
    python: str = PYTHON
    platform: str = PLATFORM
    mode: Mode = "dated"
    start: Versions = field(default_factory=dict)
    goal: Versions = field(default_factory=dict)
    removed: tuple[str, ...] = ()

    @property
    def wanted(self) -> tuple[str, ...]:
        """Every requirement but the pins."""
        return applying((*self.dependencies, *self.extra), self.python)


@dataclass(frozen=True, kw_only=True)
class Resolution:
    """A request's lock, or the reason why it has none."""

    request: Request
    pins: Versions
    """The request's pins, and those of its held versions that stood."""
    lock: Lock | None = None
    reason: str = ""
    conflict: bool = False
    """There is no lock because the requirements contradict each other."""
    notes: tuple[str, ...] = ()
    undated: bool = False
    """The index gives no upload times, so a dated request was resolved as of today."""
    lasting: bool = True
    """Whether resolving again later is bound to give the same."""
    source: str = ""
    """A digest of where the wheels come from."""
    time: float = 0.0

    def __post_init__(self) -> None:
        """A stored record with a version that is none is damaged, and is found so here."""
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
    path: Path
    packages: Versions = field(default_factory=dict)
    requirements: list[str] = field(default_factory=list)
    """The pins again, with their extras."""
    left_out: dict[str, str] = field(default_factory=dict)
    """A line that cannot be installed from an index -> where it stands."""
    stand_ins: list[str] = field(default_factory=list)
    """Notes on the builds that another build of the same release stands in for."""

    @property
    def is_uv_lock(self) -> bool:
        return self.path.name.endswith("uv.lock")


@dataclass(frozen=True, kw_only=True)
class ProjectNeeds:
    """What a project depends on, and the parts of a uv.lock that hold the same."""

    name: str
    direct: tuple[str, ...]
    for_tests: tuple[str, ...]
    extras: frozenset[str]
    groups: tuple[str, ...]
