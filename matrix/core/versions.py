"""Parse and query versions, package names and requirements."""

import platform
import sys
from collections.abc import Iterable, Mapping
from functools import cache

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from matrix.core import ecosystem
from matrix.errors import InputError

Versions = dict[str, str]
"""Normalised package name -> normalised version."""


LATEST, NIGHTLY = "latest", "nightly"
"""Keywords that are accepted in place of a version in any pin."""

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
PLATFORM = f"{'macos' if sys.platform == 'darwin' else sys.platform}-{platform.machine()}"
SYSTEM_VERSION = platform.mac_ver()[0] or platform.release().partition("-")[0]


version_key = cache(Version)


def as_pins(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}=={version}" for name, version in sorted(versions.items())]


def format_versions(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in sorted(versions.items()))


def differences(before: Versions, after: Versions) -> dict[str, tuple[str | None, str | None]]:
    """Return (old, new) for each package that changed, with None where it is absent."""
    return {
        name: (before.get(name), after.get(name))
        for name in sorted(before | after)
        if before.get(name) != after.get(name)
    }


def package_name(text: str, where: str) -> str:
    """Validate and normalise a package name. `where` names its source in the error."""
    try:
        name = canonicalize_name(text, validate=True)
    except ValueError:
        raise InputError(f"{where}: {text!r} is no package name; write one like onnx") from None
    if name in ecosystem.MISNOMERS:
        raise InputError(
            f"{where}: `{name}` is an unrelated package; use {ecosystem.MISNOMERS[name]}"
        )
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
    # A marker such as `"gpu" in extras` can be evaluated only for a lock file.
    except (KeyError, ValueError):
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
    """Return the version that a requirement pins exactly, if any."""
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
    """Return the requirements whose markers hold on this machine and this Python version."""
    environment = {"python_version": python, "python_full_version": f"{python}.0", "extra": ""}
    markers = ((text, _parsed(text).marker) for text in requirements)
    return tuple(text for text, marker in markers if not marker or marker.evaluate(environment))


def allows(requirements: Iterable[str], name: str, version: str) -> bool:
    """Tell whether every requirement on this package accepts this version."""
    return all(
        requirement.specifier.contains(version, prereleases=True)
        for requirement in map(_parsed, requirements)
        if requirement.name == name
    )


def allows_python(requires: str, python: str) -> bool:
    return not requires or any(f"{python}.{patch}" in SpecifierSet(requires) for patch in (0, 99))


def nearest_python(requires: str) -> str:
    """Return the running Python's version, or the nearest one that `requires` allows."""
    own = sys.version_info.minor
    nearest = sorted(range(8, own + 6), key=lambda minor: abs(minor - own))
    return next((f"3.{m}" for m in nearest if allows_python(requires, f"3.{m}")), PYTHON)


def local_label(version: str) -> str:
    """Return the version to show for a --find-links wheel: with `+local`, unless it has a label."""
    return version if version_key(version).local else f"{version}+local"


def system_name(system: str) -> str:
    return "macOS" if system == "macos" else system.capitalize()
