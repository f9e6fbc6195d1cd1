"""Convert pip and conda listings, collect_env output and lock files to requirements lines."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.pylock import Pylock, PylockValidationError
from packaging.utils import canonicalize_name

from matrix.core import ecosystem
from matrix.core.lock import ProjectNeeds
from matrix.core.utils.git import read_versioned
from matrix.core.utils.toml_tables import parse_toml
from matrix.core.versions import applying
from matrix.errors import InputError

Lines = Iterator[tuple[str, str]]
"""Pairs of a location, for error messages, and a requirements line."""

_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(.+)")
_ON_INDEX = "<index>"
_MAX_NESTING = 20
_COLLECT_ENV = re.compile(r"^\[(pip3?|conda)\] ", re.MULTILINE)
_PIP_LIST = re.compile(r"^Package +Version.*\n[- ]+$", re.MULTILINE)
_CONDA_LIST = re.compile(r"^# (packages in environment|Name +Version)", re.MULTILINE)
_ROW = re.compile(r"([\w.-]+) +(\d\S*)(?: +(.*))?")
_PASTED = re.compile(r"```|(\(\S+\) )?(\S*\$|PS .*>) |\[notice\]|WARNING:|DEPRECATION:")
"""Matches the prompts, warnings and fences that get copied from a terminal or an issue."""
_INSTALLERS = {"pip", "wheel"}


def requirement_lines(path: Path, python: str, projects: Sequence[ProjectNeeds] = ()) -> Lines:
    """Detect a file's format, and return its contents as requirements lines."""
    text = read_versioned(path)
    if path.suffix.lower() in {".toml", ".lock"} or re.search(r"(?m)^\[\[packages?\]\]", text):
        document = parse_toml(text, str(path))
        if not document:
            raise InputError(f"{path} is empty; write the lock again")
        if "metadata" in document:  # Poetry and PDM write this table.
            raise InputError(
                f"{path} is no uv.lock or pylock.toml; export it as a requirements file"
            )
        if "package" in document:
            return _uv_lock_lines(document, path, python, projects)
        return _pylock_lines(document, path, python)
    if _COLLECT_ENV.search(text):
        return _collect_env_lines(text, path)
    if _CONDA_LIST.search(text):
        return (pin for where, line in _numbered(text, path) for pin in _conda_line(where, line))
    if table := _PIP_LIST.search(text):
        return _pip_list_lines(text, table.end(), path)
    if text.lstrip().startswith("[{"):
        return _json_lines(text, path)
    return _requirements_file_lines(path)


def _numbered(text: str, path: Path) -> Lines:
    for number, line in enumerate(text.replace("\xa0", " ").split("\n"), start=1):
        if line.strip() and not line.startswith("#") and not _PASTED.match(line):
            yield f"{path}, line {number}", line.strip()


def _pip_list_lines(text: str, start: int, path: Path) -> Lines:
    """Read the table of `pip list`. A third column is a build number or an editable's path."""
    for where, line in _numbered("\n" * text.count("\n", 0, start) + text[start:], path):
        if not (row := _ROW.fullmatch(line)):
            raise InputError(f"{where}: `{line}` is no row of `pip list`; remove it")
        if re.search(r"[/\\]", row[3] or ""):
            yield where, f"-e {row[1]}"
        elif row[1] not in _INSTALLERS:
            yield where, f"{row[1]}=={row[2]}"


def _json_lines(text: str, path: Path) -> Lines:
    try:
        for entry in json.loads(text):
            editable = "editable_project_location" in entry
            yield (
                str(path),
                f"-e {entry['name']}" if editable else f"{entry['name']}=={entry['version']}",
            )
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(
            f"{path} is not what `pip list --format json` prints; write it again"
        ) from None


def _conda_line(where: str, line: str) -> Lines:
    """Yield the pin for a row of `conda list`, if it is a Python package.

    Only those have wheels. Their build strings look like `pypi_0`, `py311h...` or `pyhd...`.
    """
    if (row := _ROW.fullmatch(line)) and re.search(r"(^|_)py(pi|h|_|\d)", row[3] or ""):
        name = ecosystem.CONDA_NAMES.get(row[1], row[1])
        if name and name not in _INSTALLERS:
            yield where, f"{name}=={row[2]}"


def _collect_env_lines(text: str, path: Path) -> Lines:
    """Read torch's collect_env output. Prefer its pip rows, since pip sees what gets imported."""
    source = "[pip" if "\n[pip" in f"\n{text}" and "==" in text else "[conda"
    for where, line in _numbered(text, path):
        rest = line.partition("] ")[2].strip() if line.startswith(source) else ""
        yield from [(where, rest)] if "==" in rest else _conda_line(where, rest)


def _uv_lock_lines(
    document: dict[str, Any], path: Path, python: str, projects: Sequence[ProjectNeeds]
) -> Lines:
    """Yield the packages that `uv sync` would install on this machine.

    That is everything reachable from the lock's own projects and their default group, plus the
    extras and test groups of `projects`. `uv export` is no use here, because it needs the project's
    pyproject.toml, which a pasted lock comes without.
    """
    try:
        packages = document["package"]
        own = [p for p in packages if p["source"].keys() & {"editable", "virtual"}]
        pending = [(package, "") for package in own or packages if _applies(package, python)]
        by_name = {project.name: project for project in projects}
        pending += [
            (p, x) for p in own if p["name"] in by_name for x in sorted(by_name[p["name"]].extras)
        ]
        visited = set()
        while pending:
            package, extra = pending.pop(0)
            name, source = package["name"], package["source"]
            if (name, package.get("version"), extra) in visited:
                continue
            visited.add((name, package.get("version"), extra))
            needs = (
                package.get("optional-dependencies", {}).get(extra, [])
                if extra
                else package.get("dependencies", [])
            )
            for group in ["dev", *(by_name[name].groups if name in by_name else ())]:
                needs = [*needs, *package.get("dev-dependencies", {}).get(group, [])]
            for need in [need for need in needs if _applies(need, python)]:
                matching = [
                    p
                    for p in packages
                    if p["name"] == need["name"]
                    and need.get("version", p.get("version")) == p.get("version")
                ]
                pending += [(matching[0], wanted) for wanted in ("", *need.get("extra", ()))]
            if not extra and "virtual" not in source:
                pin = (
                    f"{name}=={package['version']}"
                    if "registry" in source
                    else f"-e {name} @ {next(iter(source.values()))}"
                )
                yield f"{path}, package {name}", pin
    except (LookupError, TypeError, AttributeError, ValueError, StopIteration) as error:
        raise InputError(
            f"{path} is no uv.lock that can be read ({error!r}); run `uv lock` again"
        ) from None


def _applies(entry: dict[str, Any], python: str) -> bool:
    markers = [entry["marker"]] if "marker" in entry else entry.get("resolution-markers", [])
    return not markers or bool(applying([f"x; {marker}" for marker in markers], python))


def _requirements_file_lines(path: Path, depth: int = 0) -> Lines:
    """Read a requirements file, following `-r` includes and dropping other options."""
    if depth > _MAX_NESTING:
        raise InputError(f"{path} includes itself with -r; break the circle")
    line = ""
    for number, part in enumerate([*read_versioned(path).split("\n"), ""], start=1):
        line += re.sub(r"(^|\s)#.*", "", part).rstrip()
        if line.endswith("\\"):
            line = line[:-1] + " "
            continue
        line = re.sub(r"\s--hash[= ]\S+", "", line).replace("\xa0", " ").strip()
        if included := _INCLUDE.fullmatch(line):
            yield from _requirements_file_lines(_included_path(path, included[1]), depth + 1)
        elif (
            line
            and not _PASTED.match(line)
            and (line[0] != "-" or line.startswith(("-e", "--editable")))
        ):
            yield f"{path}, line {number}", line
        line = ""


def _included_path(path: Path, name: str) -> Path:
    """Return the path of an included file, in the same git revision if `path` names one."""
    revision, colon, _ = path.name.rpartition(":")
    return path.parent / (name if path.exists() else revision + colon + name)


def _pylock_lines(document: dict[str, Any], path: Path, python: str) -> Lines:
    """Read a pylock.toml with its default groups, or with all groups if it names no default."""
    lock = _pylock(document, path)
    groups = lock.default_groups or lock.dependency_groups or ()
    chosen = {"dependency_groups": frozenset(groups), "extras": frozenset[str]()}
    for package in lock.packages:
        where = f"{path}, package {package.name}"
        source = package.directory or package.vcs or package.archive
        if package.marker and not _marker_holds(package.marker, chosen, python, where):
            continue
        if source and source.path != _ON_INDEX:
            yield where, f"-e {package.name} @ {getattr(source, 'url', None) or source.path}"
        else:
            yield where, f"{package.name}=={package.version}"


def _marker_holds(
    marker: Marker, chosen: Mapping[str, frozenset[str]], python: str, where: str
) -> bool:
    try:
        here = {"python_version": python, "python_full_version": f"{python}.0"}
        return marker.evaluate({**chosen, **here}, context="lock_file")
    except (LookupError, ValueError):
        raise InputError(f"{where}: its marker cannot be evaluated; remove it") from None


def _pylock(document: dict[str, Any], path: Path) -> Pylock:
    """Parse a pylock.toml. Only names, versions and markers matter, so URLs may be missing."""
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
