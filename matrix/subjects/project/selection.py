"""Work out which tests a `--repro` argument names, and the folder that pytest starts in."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from matrix.errors import InputError, suggest
from matrix.subjects.project.tree import Tree

_SETTINGS_FILES = (
    *("pyproject.toml", "setup.py", "setup.cfg", "tox.ini"),
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
)
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")


class SelectedTests(NamedTuple):
    tree: Tree
    files: dict[str, Path]
    """The tree's files, and those among the tests that git ignores."""
    start: str
    """The folder to start pytest in, from the tree's root."""
    target: str
    """The path or node id of the tests, from the tree's root."""


def is_test_target(name: str, *, with_project: bool) -> bool:
    """Tell whether a `--repro` argument names tests for pytest, and not a script.

    A single test file is treated as a script, unless a project was given.
    """
    path, node, _ = name.partition("::")
    if os.path.isfile(name):
        return with_project and bool(_TEST_FILE.fullmatch(Path(name).name))
    return bool(node) or os.path.isdir(path)


def select_tests(
    name: str, projects: Iterable[tuple[Path, Tree]], trees: Callable[[Path], Tree]
) -> SelectedTests:
    """Return the tests that `name` selects, given the folder and the tree of each project.

    pytest starts in the working folder if that is in the tree, and else in the tests' project.
    """
    given, colons, node = name.partition("::")
    path = Path(given).resolve()
    if not path.exists():
        near = suggest(
            path.name, (each.name for each in path.parent.glob("*.py")), "check the path"
        )
        raise InputError(f"no such tests: {given}; {near}")
    holding = (each for each in projects if path.is_relative_to(each[0]))
    home, tree = next(holding, None) or (home := _home(path), trees(home))
    own = [home / top for top in path.relative_to(home).parts[:1]]
    files = tree.files | tree.on_disk(own)
    if not any(file.suffix == ".py" and file.is_relative_to(path) for file in files.values()):
        raise InputError(f"{given} holds no tests; name a folder with files like test_*.py")
    here = Path.cwd().resolve()
    start = here if any(file.is_relative_to(here) for file in tree.files.values()) else home
    start = start if start.is_relative_to(tree.root) else home
    return SelectedTests(tree, files, tree.relative(start), tree.relative(path) + colons + node)


def _home(path: Path) -> Path:
    """Return the nearest folder with project settings at or above `path`, or else its parent."""
    folders = [path, *path.parents] if path.is_dir() else path.parents
    marked = (f for f in folders if any((f / name).is_file() for name in _SETTINGS_FILES))
    return next(marked, path.parent)
