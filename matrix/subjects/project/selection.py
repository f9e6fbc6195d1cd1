"""Collect the files and pytest settings that a folder of tests or a pytest node id needs."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

import msgspec

from matrix.core.utils import syntax
from matrix.core.utils.files import read_text
from matrix.core.utils.toml_tables import parse_toml
from matrix.errors import InputError, suggest
from matrix.subjects.project.project import Project, files_at
from matrix.subjects.script.side_files import MAX_BYTES, MAX_FILES

PYPROJECT = "pyproject.toml"
_SETTINGS_FILES = (
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "tox.ini",
    "setup.cfg",
)
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")


class SelectedTests(NamedTuple):
    target: str
    """The path or node id to pass to pytest, relative to the root of `files`."""
    files: dict[str, Path]
    settings: str
    """The part of pyproject.toml that pytest reads, so that an edit to the rest causes no rerun."""


def is_test_target(name: str, *, with_project: bool) -> bool:
    """Tell whether a `--repro` argument names tests for pytest, and not a script.

    A single test file is treated as a script, unless a project was given.
    """
    path, node, _ = name.partition("::")
    if os.path.isfile(name):
        return with_project and bool(_TEST_FILE.fullmatch(Path(name).name))
    return bool(node) or os.path.isdir(path)


def read_tests(
    name: str, projects: Iterable[Project], installed: Collection[str], store: Path
) -> SelectedTests:
    """Return the tests that `name` selects, with the files that they need.

    `installed` names the modules that come from the projects' wheels.
    """
    given, colons, node = name.partition("::")
    path = Path(given).resolve()
    if not path.exists():
        near = suggest(
            path.name, (each.name for each in path.parent.glob("*.py")), "check the path"
        )
        raise InputError(f"no such tests: {given}; {near}")
    project = next((each for each in projects if path.is_relative_to(each.folder)), None)
    root = project.folder if project else _root(path)
    relative = path.relative_to(root)
    if project and path == root:
        files = dict(project.sources)
    else:
        own = relative.parts[:1] or [p.name for p in root.iterdir() if not p.name.startswith(".")]
        files = _needed_files(
            root, own, {"conftest.py", ".coveragerc", *_in_settings(root)}, installed, store
        )
    if not any(file.suffix == ".py" and file.is_relative_to(path) for file in files.values()):
        raise InputError(f"{given} holds no tests; name a folder with files like test_*.py")
    if len(files) > MAX_FILES or sum(file.stat().st_size for file in files.values()) > MAX_BYTES:
        raise InputError(
            f"{given} needs over {MAX_FILES:,} files or {MAX_BYTES // 10**9} GB beside it; "
            "move what its tests do not read"
        )
    return SelectedTests(relative.as_posix() + colons + node, files, _settings(root))


def flat_layout_files(project: Project, store: Path) -> dict[str, Path]:
    """Return the importable modules of a project with no wheel, and the files that they name."""
    tops = {name.partition("/")[0] for name in project.sources if name.endswith(".py")}
    return _needed_files(
        project.folder, tops - {"tests", "test", "docs", "conftest.py"}, (), (), store
    )


def _root(path: Path) -> Path:
    """Return the nearest folder with project settings at or above `path`, or else its parent."""
    markers = (PYPROJECT, "setup.py", *_SETTINGS_FILES)
    folders = [path, *path.parents] if path.is_dir() else path.parents
    return next(
        (f for f in folders if any((f / marker).is_file() for marker in markers)), path.parent
    )


def _in_settings(root: Path) -> set[str]:
    """Return the names of pytest's settings files, and the top-level entries that they name."""
    texts = [read_text(root / name) for name in _SETTINGS_FILES if (root / name).is_file()]
    sections = re.findall(r"(?ms)^\[(?:tool:)?pytest\].*?(?=^\[|\Z)", "\n".join(texts))
    words = re.findall(r"[^\s\"',=\[\]]+", "\n".join([*sections, _settings(root)]))
    return {*_SETTINGS_FILES, *_mentioned(words, os.listdir(root))}


def _needed_files(
    root: Path, own: Collection[str], also: Collection[str], installed: Collection[str], store: Path
) -> dict[str, Path]:
    """Return the files under the top-level entries `own` and `also`, and all that they depend on.

    A Python file depends on each other top-level entry that it imports or names in a string.
    Installed modules are not followed, unless they are in `own`.
    """
    entries, pending, store = set(os.listdir(root)), {*own, *also}, store.resolve()
    files: dict[str, Path] = {}
    while pending := pending & entries:
        entry = pending.pop()
        entries.remove(entry)
        for file in files_at(root / entry, root, store):
            files[file.relative_to(root).as_posix()] = file
            if file.suffix == ".py" and (entry in own or entry not in installed):
                pending.update(_used_by(file, entries, installed))
    return dict(sorted(files.items()))


def _used_by(file: Path, entries: Collection[str], installed: Collection[str]) -> Iterator[str]:
    """Yield the top-level entries that a Python file may import or name in a string."""
    try:
        tree = syntax.parse_uncached(file.read_text(encoding="utf-8-sig", errors="replace"))
    except SyntaxError:  # pytest will report this, if it imports the file at all.
        return
    texts = set(syntax.strings(tree))
    imported = (name for each in syntax.imports(tree) for name in syntax.imported_names(each))
    for module in {*map(syntax.root, (*imported, *texts))}.difference(installed):
        yield from (module, f"{module}.py")
    yield from _mentioned(texts, set(entries).difference(installed))


def _mentioned(texts: Iterable[str], entries: Collection[str]) -> set[str]:
    """Return the entries that the texts name: `data` for "../data/a.csv", `a.onnx` for "*.onnx"."""
    parts = {part for text in texts if len(text) < 300 for part in re.split(r"[/\\]", text)}
    patterns = [part for part in parts if re.fullmatch(r"[\w*-]*\*[\w*-]*\.\w+", part)]
    return {name for name in entries if name in parts or any(fnmatch(name, p) for p in patterns)}


def _settings(root: Path) -> str:
    """Return the pytest and coverage tables of the folder's pyproject.toml, as TOML."""
    path = root / PYPROJECT
    tools = parse_toml(read_text(path), str(path)).get("tool", {}) if path.is_file() else {}
    read = {name: table for name, table in tools.items() if name.startswith(("pytest", "coverage"))}
    return msgspec.toml.encode({"tool": read} if read else {}).decode()
