"""Pins, what they resolve to, and the versions and requirements that they are made of."""

import platform
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from matrix import known
from matrix.errors import InputError
from matrix.files import digest

Versions = dict[str, str]
"""Normalised package name -> normalised version."""

Mode = Literal["dated", "today", "moved", "exact"]

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
PLATFORM = f"{'macos' if sys.platform == 'darwin' else sys.platform}-{platform.machine()}"

version_key = cache(Version)


@dataclass(frozen=True, kw_only=True)
class Lock:
    """Every package of an environment. Names and versions only, never addresses."""

    packages: Versions
    builds: dict[str, str] = field(default_factory=dict)
    """Digests of the wheels from --find-links, whose version does not say what they hold."""
    python: str
    platform: str

    @cached_property
    def id(self) -> str:
        return digest(self.packages, self.builds, self.python, self.platform)

    def requirements(self) -> str:
        return "".join(f"{pin}\n" for pin in as_pins(self.packages))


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

    @cached_property
    def id(self) -> str:
        return digest(*(getattr(self, each.name) for each in fields(self)))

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
    def mode(self) -> Mode:
        return "today" if self.undated else self.request.mode


def as_pins(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}=={version}" for name, version in sorted(versions.items())]


def spell(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in sorted(versions.items()))


def differences(before: Versions, after: Versions) -> dict[str, tuple[str | None, str | None]]:
    """What changed, with None on the side where a package is absent."""
    return {
        name: (before.get(name), after.get(name))
        for name in sorted(before | after)
        if before.get(name) != after.get(name)
    }


def package_name(text: str, where: str) -> str:
    try:
        name = canonicalize_name(text, validate=True)
    except ValueError:
        raise InputError(f"{where}: {text!r} is no package name; write one like onnx") from None
    if name in known.MISNOMERS:
        raise InputError(f"{where}: `{name}` is an unrelated package; use {known.MISNOMERS[name]}")
    return name


def parse_version(text: str, where: str) -> str:
    try:
        return str(Version(text))
    except InvalidVersion:
        raise InputError(f"{where}: {text!r} is no version; write one like 0.26.0") from None


def parse_requirement(text: str, where: str) -> Requirement:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise InputError(
            f"{where}: {text!r} is no requirement; write one like numpy, numpy<2 or numpy==1.26.4"
        ) from None
    try:
        applying([text], PYTHON)
    except (KeyError, ValueError):  # as for `"gpu" in extras`, which only a lock file can answer
        raise InputError(
            f"{where}: the marker of {text!r} cannot be evaluated; remove it"
        ) from None
    if requirement.url:
        raise InputError(
            f"{where}: {requirement.name} is given by address; "
            "name a version, and pass your own wheel with --find-links"
        )
    requirement.name = package_name(requirement.name, where)
    return requirement


def exact_version(requirement: Requirement) -> str | None:
    """The one version that a requirement allows, if it names one."""
    for specifier in requirement.specifier:
        if specifier.operator in {"==", "==="} and not specifier.version.endswith("*"):
            return parse_version(specifier.version, requirement.name)
    return None


@cache
def _parsed(text: str) -> Requirement:
    return Requirement(text)


def names_of(requirements: Iterable[str]) -> list[str]:
    return [_parsed(text).name for text in requirements]


def applying(requirements: Iterable[str], python: str) -> tuple[str, ...]:
    """Those whose markers hold here, on this Python."""
    environment = {"python_version": python, "python_full_version": f"{python}.0", "extra": ""}
    markers = ((text, _parsed(text).marker) for text in requirements)
    return tuple(text for text, marker in markers if not marker or marker.evaluate(environment))


def allows(requirements: Iterable[str], name: str, version: str) -> bool:
    """Whether every requirement on this package accepts this version."""
    return all(
        requirement.specifier.contains(version, prereleases=True)
        for requirement in map(_parsed, requirements)
        if requirement.name == name
    )
