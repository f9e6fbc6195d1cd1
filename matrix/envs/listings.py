"""Convert pip and conda listings, collect_env output and lock files to requirements lines."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from matrix.core import ecosystem
from matrix.core.lock import ProjectNeeds
from matrix.core.utils.git import read_versioned
from matrix.envs.lock_files import Lines, lock_lines
from matrix.errors import InputError

_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(.+)")
_MAX_NESTING = 20
_COLLECT_ENV = re.compile(r"^\[(pip3?|conda)\] ", re.MULTILINE)
_PIP_LIST = re.compile(r"^(Package +Version.*)\n[- ]+$", re.MULTILINE)
_CONDA_LIST = re.compile(r"^# (packages in environment|Name +Version)", re.MULTILINE)
_ROW = re.compile(r"([\w.-]+) +(\d\S*)(?: +(.*))?")
_PASTED = re.compile(r"```|(\(\S+\) )?(\S*\$|PS .*>) |\[notice\]|WARNING:|DEPRECATION:")
"""Matches the prompts, warnings and fences that get copied from a terminal or an issue."""
_INSTALLERS = {"pip", "wheel"}


def requirement_lines(path: Path, python: str, projects: Sequence[ProjectNeeds] = ()) -> Lines:
    """Detect a file's format, and return its contents as requirements lines."""
    text = read_versioned(path)
    if path.suffix.lower() in {".toml", ".lock"} or re.search(r"(?m)^\[\[packages?\]\]", text):
        return lock_lines(text, path, python, projects)
    if _COLLECT_ENV.search(text):
        return _collect_env_lines(text, path)
    if _CONDA_LIST.search(text):
        return (pin for where, line in _numbered(text, path) for pin in _conda_line(where, line))
    if table := _PIP_LIST.search(text):
        return _pip_list_lines(text, table, path)
    if text.lstrip().startswith("[{"):
        return _json_lines(text, path)
    return _requirements_file_lines(path)


def is_from_conda(path: Path) -> bool:
    """Tell whether a listing may have conda's names for packages, which an index may not know."""
    text = read_versioned(path)
    return bool(_CONDA_LIST.search(text)) or "[conda] " in text


def _numbered(text: str, path: Path) -> Lines:
    for number, line in enumerate(text.replace("\xa0", " ").split("\n"), start=1):
        if line.strip() and not line.startswith("#") and not _PASTED.match(line):
            yield f"{path}, line {number}", line.strip()


def _pip_list_lines(text: str, table: re.Match[str], path: Path) -> Lines:
    """Read the table of `pip list`. An editable has a path, besides the location that -v adds."""
    start, locations = table.end(), table[1].endswith("Installer")
    for where, line in _numbered("\n" * text.count("\n", 0, start) + text[start:], path):
        if not (row := _ROW.fullmatch(line)):
            raise InputError(f"{where}: `{line}` is no row of `pip list`; remove it")
        if len(re.findall(r"(?i)(?:^| )(?:/|[a-z]:\\)", row[3] or "")) > locations:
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
