"""Apply or revert a repository's commits on the Python files of a wheel."""

import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from matrix.builds.clone import Clone
from matrix.core.utils.processes import capture

_NATIVE = re.compile(r"\.(c|cc|cpp|cxx|cu|cuh|h|hpp|inc|m|mm|pxd|pyx|rs|proto|cmake)$|CMakeLists")
_NOT_SHIPPED = re.compile(r"(tests?|testing|docs?|examples?|apps|benchmarks?|3rdparty|third_party)")


class ConflictError(Exception):
    pass


def is_native(path: str) -> bool:
    """Tell whether a path is source that must be compiled to get into a wheel."""
    return bool(_NATIVE.search(path)) and is_shipped(path)


def is_shipped(path: str) -> bool:
    """Tell whether a repository's file may end up in a wheel, as it is or compiled."""
    return not path.endswith((".md", ".rst")) and not _NOT_SHIPPED.fullmatch(path.partition("/")[0])


def wheel_paths(paths: Iterable[str], wheel: Mapping[str, str]) -> dict[str, str]:
    """Map the repository paths of the package's Python files to their paths in the wheel.

    >>> paths = ["python/tvm/a.py", "python/tvm/new.py", "tests/tvm/a.py", "x.py"]
    >>> wheel_paths(paths, {"tvm/a.py": ""})
    {'python/tvm/a.py': 'tvm/a.py', 'python/tvm/new.py': 'tvm/new.py'}
    """
    top_level = {name.partition("/")[0] for name in wheel}
    mapping = {}
    for path in paths:
        parts = PurePosixPath(path).parts
        suffixes = [
            "/".join(parts[n:])
            for n in range(len(parts))
            if parts[n] in top_level and not any(map(_NOT_SHIPPED.fullmatch, parts[:n]))
        ]
        if suffixes and path.endswith(".py") and ".." not in parts:
            mapping[path] = next((suffix for suffix in suffixes if suffix in wheel), suffixes[0])
    return mapping


class CherryPick(NamedTuple):
    """Two overlays for a wheel that differ only in the commits under test.

    An overlay maps a path in the wheel to its new text, or to None if the file is deleted.
    """

    changed: dict[str, str | None]
    control: dict[str, str | None]
    """The overlay to compare with. It is normally empty, which leaves the wheel as released.

    If other commits have rewritten the commit's lines, both overlays restore those lines as they
    were at that commit: one with the commit, and one without.
    """


def cherry_pick(
    clone: Clone, commits: Sequence[str], wheel: Mapping[str, str], *, undo: bool
) -> CherryPick:
    """Apply the commits to the wheel's files in order, or revert them if `undo` is true.

    A conflict raises `ConflictError`, unless there is a single commit whose lines can be restored.
    """
    overlays = CherryPick({}, {})
    for commit in commits:
        revisions = [commit, f"{commit}^"] if undo else [f"{commit}^", commit]
        for path, name in wheel_paths(clone.paths(commit), wheel).items():
            ours = overlays.changed.get(name, wheel.get(name))
            base, theirs = (clone.text(revision, path) for revision in revisions)
            try:
                changed = _merged(ours, base, theirs)
            except ConflictError:
                if commits[1:]:
                    raise
                changed = _merged(ours, base, theirs, "--theirs")
                overlays.control[name] = _merged(changed, theirs, base)
            if changed != ours:
                overlays.changed[name] = changed
    return overlays


def _merged(ours: str | None, base: str | None, theirs: str | None, *options: str) -> str | None:
    """Return the three-way merge of a file. None stands for a file that does not exist."""
    if ours in (base, theirs):
        return theirs
    if ours is None or base is None or theirs is None:
        raise ConflictError
    with tempfile.TemporaryDirectory(prefix="stackmatrix-") as folder:
        for name, text in {"ours": ours, "base": base, "theirs": theirs}.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        done = capture(
            ["git", "merge-file", "-p", *options, "ours", "base", "theirs"], folder=Path(folder)
        )
    if done.returncode:
        raise ConflictError
    return done.stdout
