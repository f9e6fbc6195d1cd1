"""An environment as users describe it: `pip freeze`, a requirements file, or pylock.toml."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.pylock import Pylock, PylockValidationError
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from matrix.errors import InputError
from matrix.intake.tables import parse_toml
from matrix.model.versions import Versions, applying, exact_version, parse_requirement
from matrix.plumbing.files import read_text
from matrix.plumbing.redact import redact

_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(.+)")
_EDITABLE = re.compile(r"-e|--editable")
_BUILD = re.compile(r"\+(cpu|cu\d+|rocm[\d.]+|xpu)$")
"""Of the builds that only PyTorch's own indexes serve."""
_CHOICE = re.compile(r"\b(extras|dependency_groups)\b")
_ON_INDEX = "<index>"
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
        replaced = any(each.stand_ins for each in pair)
        builds = ", in builds that cannot be told apart here" if replaced else ""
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
    for package in _pylock(path).packages:
        where = f"{path}, package {package.name}"
        source = package.directory or package.vcs or package.archive
        if source and source.path != _ON_INDEX:
            yield where, f"-e {package.name} @ {getattr(source, 'url', None) or source.path}"
        # Markers that choose among a lock's groups and extras are true of a frozen environment.
        elif package.marker and not _CHOICE.search(str(package.marker)):
            yield where, f"{package.name}=={package.version}; {package.marker}"
        else:
            yield where, f"{package.name}=={package.version}"


def _pylock(path: Path) -> Pylock:
    """Only names, versions and markers matter here, so a lock without its addresses will do."""
    document = parse_toml(read_text(path), str(path))
    try:
        for package in document["packages"]:
            package["name"] = canonicalize_name(package["name"])
            package.update(wheels=None, sdist=None)
            if package.keys().isdisjoint({"directory", "vcs", "archive"}):
                package["directory"] = {"path": _ON_INDEX}
        return Pylock.from_dict({"lock-version": "1.0", "created-by": ""} | document)
    except (PylockValidationError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is no lock file ({error}); give a pylock.toml or `pip freeze` output"
        ) from None
