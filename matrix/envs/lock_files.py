"""Convert a uv.lock, poetry.lock, pdm.lock or pylock.toml to requirements lines."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.pylock import Pylock, PylockValidationError
from packaging.utils import canonicalize_name

from matrix.core.lock import ProjectNeeds
from matrix.core.utils.git import read_versioned
from matrix.core.utils.toml_tables import parse_toml
from matrix.envs.workspaces import export_lock
from matrix.errors import InputError

Lines = Iterator[tuple[str, str]]
"""Pairs of a location, for error messages, and a requirements line."""

_ON_INDEX = "<index>"


def lock_lines(text: str, path: Path, python: str, projects: Sequence[ProjectNeeds]) -> Lines:
    """Yield what a lock installs here, with the extras and groups of the user's `projects`."""
    document = parse_toml(text, str(path))
    if not document:
        raise InputError(f"{path} is empty; write the lock again")
    if "package" not in document:
        yield from _pylock_lines(document, path, python)
        return
    try:
        if "metadata" in document:  # Poetry and PDM write this table.
            yield from _poetry_lines(document["package"], path, python, projects)
        else:
            workspace, options = _workspace(document, path), _export_options(document, projects)
            yield from ((str(path), x) for x in export_lock(text, str(path), workspace, options))
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is a damaged lock ({error!r}); write it again") from None


def registries(text: str, path: Path) -> dict[str, str]:
    """Return package -> the index that a uv.lock takes it from."""
    packages = parse_toml(text, str(path)).get("package", ())
    return {each["name"]: each.get("source", {}).get("registry", "") for each in packages}


def _members(lock: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entries of a uv.lock's own projects, by name."""
    names = lock.get("manifest", {}).get("members", ())
    return {p["name"]: p for p in lock["package"] if p["name"] in names or _is_root(p)}


def _is_root(package: Mapping[str, Any]) -> bool:
    return "." in package["source"].values()


def _workspace(lock: Mapping[str, Any], path: Path) -> dict[str, dict[str, Any]]:
    """Return the least pyproject.toml files with which uv exports a lock, by folder.

    A lock that was pasted or taken from git has no project by it.
    """
    shared = lock.get("manifest", {}).get("dependency-groups", ())
    files: dict[str, dict[str, Any]] = {".": {"dependency-groups": {name: [] for name in shared}}}
    defaults = lock.get("manifest", {}).get("default-groups")
    for number, (name, package) in enumerate(_members(lock).items()):
        groups = {
            *package.get("dev-dependencies", ()),
            *package.get("metadata", {}).get("requires-dev", ()),
        }
        files["." if _is_root(package) else str(number)] = {
            "project": {"name": name, "version": "0"},
            "dependency-groups": {group: [] for group in groups},
        }
        defaults = package.get("default-groups") if _is_root(package) else defaults
    if defaults is None:  # An older lock does not record them.
        with contextlib.suppress(InputError, LookupError):
            beside = Path(re.sub(r"[^/:]*$", "pyproject.toml", str(path), count=1))
            defaults = parse_toml(read_versioned(beside), "")["tool"]["uv"]["default-groups"]
    settings: dict[str, Any] = {"workspace": {"members": sorted(files.keys() - {"."})}}
    if isinstance(defaults, list):
        defaults = sorted(files["."]["dependency-groups"].keys() & map(canonicalize_name, defaults))
    files["."]["tool"] = {
        "uv": settings | ({} if defaults is None else {"default-groups": defaults})
    }
    return files


def _export_options(lock: Mapping[str, Any], projects: Sequence[ProjectNeeds]) -> list[str]:
    """Return the options of `uv export` that select these projects, their extras and groups.

    An older lock may lack an extra or a group that the project has today, which uv would refuse.
    """
    local = _members(lock)
    chosen = [each for each in projects if each.named and each.name in local]
    options = [f"--no-emit-package={each.name}" for each in projects]
    options += ["--no-default-groups"] if chosen else []
    # A member may use the groups of its workspace's root.
    roots = filter(_is_root, local.values())
    shared = {*lock.get("manifest", {}).get("dependency-groups", ())}
    shared.update(*(root.get("dev-dependencies", ()) for root in roots))
    for project in chosen:
        locked = local[project.name]
        groups = {*shared, *locked.get("dev-dependencies", ())}.intersection(project.groups)
        extras = project.extras.intersection(locked.get("optional-dependencies", ()))
        options.append(f"--package={project.name}")
        options += [f"--group={name}" for name in sorted(groups)]
        options += [f"--extra={name}" for name in sorted(extras)]
    return options


def _poetry_lines(
    packages: Sequence[Mapping[str, Any]], path: Path, python: str, projects: Sequence[ProjectNeeds]
) -> Lines:
    """Read all the groups of a Poetry or PDM lock, as their `install` commands do.

    Before Poetry 2 a package had no marker. It is then left out if no dependant needs it here.
    """
    extras = {"", *(extra for project in projects for extra in project.extras)}

    def holds(markers: Collection[str], where: str) -> bool:
        here = ({"extra": extra} for extra in extras)
        return any(not m or _holds(m, each, python, where) for each in here for m in markers)

    required: dict[str, list[str]] = {}
    for package in packages:
        needs = package.get("dependencies", {})
        for name, given in needs.items() if isinstance(needs, dict) else ():
            for need in given if isinstance(given, list) else [given]:
                marker = need.get("markers", "") if isinstance(need, dict) else ""
                required.setdefault(name.lower(), []).append("" if "extra" in marker else marker)
    for package in packages:
        name, source = package["name"], package.get("source", {})
        where, own = f"{path}, package {name}", package.get("markers") or package.get("marker")
        if own:
            groups = package.get("groups", ())
            markers = [own] if isinstance(own, str) else [own.get(group, "") for group in groups]
        elif package.get("optional") and extras == {""}:
            continue
        else:
            markers = [""] if "groups" in package else required.get(name.lower(), [""])
        if holds(markers, where):
            local = source.get("type") not in {None, "legacy"}
            yield (
                where,
                f"-e {name} @ {source['url']}" if local else f"{name}=={package['version']}",
            )


def _pylock_lines(document: dict[str, Any], path: Path, python: str) -> Lines:
    """Read a pylock.toml with its default groups, or with all groups if it names no default."""
    lock = _pylock(document, path)
    groups = lock.default_groups or lock.dependency_groups or ()
    chosen = {"dependency_groups": frozenset(groups)}
    for package in lock.packages:
        where = f"{path}, package {package.name}"
        source = package.directory or package.vcs or package.archive
        if package.marker and not _holds(str(package.marker), chosen, python, where):
            continue
        if source and source.path != _ON_INDEX:
            yield where, f"-e {package.name} @ {getattr(source, 'url', None) or source.path}"
        else:
            yield where, f"{package.name}=={package.version}"


def _holds(marker: str, chosen: Mapping[str, Any], python: str, where: str) -> bool:
    """Evaluate a lock's marker on this machine, with the `chosen` extras and groups."""
    try:
        here = {"python_version": python, "python_full_version": f"{python}.0"}
        unchosen = {"extras": frozenset[str](), "dependency_groups": frozenset[str]()}
        return Marker(marker).evaluate({**unchosen, **chosen, **here}, context="lock_file")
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
