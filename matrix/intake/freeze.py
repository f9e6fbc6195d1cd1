"""An environment as users describe it: `pip freeze`, a requirements file, or pylock.toml."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from matrix.errors import InputError
from matrix.files import read_text
from matrix.intake.tables import parse_toml
from matrix.lock import Versions, applying, exact_version, parse_requirement
from matrix.redact import redact

_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(.+)")
_EDITABLE = re.compile(r"-e|--editable")
_BUILD = re.compile(r"\+(cpu|cu\d+|rocm[\d.]+|xpu)$")
"""Of the builds that only PyTorch's own indexes serve."""
_MAX_NESTING = 20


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


def read_pair(good: Path, bad: Path, python: str, backend: str = "") -> tuple[Freeze, Freeze]:
    """Read both files. What cannot be installed may be left out only if both hold it alike."""
    pair = read_freeze(good, python, backend), read_freeze(bad, python, backend)
    for one, other in (pair, pair[::-1]):
        for line, where in one.left_out.items():
            if line not in other.left_out:
                raise InputError(
                    f"{where}: `{line}` cannot be installed from an index, and may be the culprit; "
                    "remove the line, or pin a version and pass its wheel with --find-links"
                )
    if pair[0].packages == pair[1].packages:
        builds = ", in builds that cannot be told apart here" * any(f.stand_ins for f in pair)
        raise InputError(
            f"{good} and {bad} hold the same versions{builds}; freeze both environments again"
        )
    return pair


def read_freeze(path: Path, python: str, backend: str = "") -> Freeze:
    """`backend` is the build of torch that can be installed, if not the default index's."""
    freeze = Freeze(path=path)
    for where, line in _pylock_lines(path) if path.suffix.lower() == ".toml" else _lines(path):
        if _is_local(line):
            freeze.left_out[redact(line)] = where
            continue
        requirement = parse_requirement(line, where)
        if not applying([str(requirement)], python):
            continue
        name, version = requirement.name, exact_version(requirement)
        if version is None:
            raise InputError(f"{where}: `{line}` names no one version; write {name}==VERSION")
        if (usable := _BUILD.sub(f"+{backend}" if backend else "", version)) != version:
            freeze.stand_ins.append(f"{name} {usable} stands in for {version}")
            version, requirement.specifier = usable, SpecifierSet(f"=={usable}")
        if freeze.packages.setdefault(name, version) != version:
            raise InputError(f"{where}: {name} is pinned twice, to different versions; keep one")
        requirement.marker = None
        freeze.requirements.append(str(requirement))
    if not freeze.packages:
        named = "".join(f" (`{line}` cannot be installed)" for line in list(freeze.left_out)[:1])
        raise InputError(f"{path} pins no package{named}; write it with `pip freeze`")
    return freeze


def _is_local(line: str) -> bool:
    if _EDITABLE.match(line) or line.endswith((".whl", ".tar.gz", ".zip")):
        return True
    try:
        return bool(Requirement(line).url)
    except InvalidRequirement:
        return line.startswith(".") or "/" in line or "\\" in line


def _lines(path: Path, depth: int = 0) -> Iterator[tuple[str, str]]:
    if depth > _MAX_NESTING:
        raise InputError(f"{path} includes itself with -r; break the circle")
    line = ""
    for number, part in enumerate([*read_text(path).split("\n"), ""], start=1):
        line += re.sub(r"(^|\s)#.*", "", part).rstrip()
        if line.endswith("\\"):
            line = line[:-1] + " "
            continue
        line = re.sub(r"\s--hash[= ]\S+", "", line).replace("\xa0", " ").strip()
        if included := _INCLUDE.fullmatch(line):
            yield from _lines(path.parent / included[1], depth + 1)
        elif line and (not line.startswith("-") or _EDITABLE.match(line)):
            yield f"{path}, line {number}", line
        line = ""


def _pylock_lines(path: Path) -> Iterator[tuple[str, str]]:
    packages = parse_toml(read_text(path), str(path)).get("packages")
    if not isinstance(packages, list) or not all(isinstance(each, dict) for each in packages):
        raise InputError(f"{path} has no [[packages]]; give a pylock.toml or `pip freeze` output")
    for package in packages:
        name = package.get("name", "")
        where = f"{path}, package {name}"
        if source := next((key for key in ("directory", "vcs", "archive") if key in package), ""):
            place = package[source]
            address = place.get("url") or place.get("path") if isinstance(place, dict) else place
            yield where, f"-e {name} @ {address}"
        elif "marker" not in package:
            yield where, f"{name}=={package.get('version', '')}"
        else:
            try:
                marker = Marker(str(package["marker"]))
            except InvalidMarker:
                raise InputError(f"{where}: its marker is not valid; correct it") from None
            # Markers that choose among a lock's groups and extras are true of a frozen environment.
            chosen = re.search(r"\b(extras|dependency_groups)\b", str(marker))
            yield where, f"{name}=={package.get('version', '')}" + ("" if chosen else f"; {marker}")
