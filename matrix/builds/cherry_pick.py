"""Carry a change in a repository over to the Python files of a wheel."""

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
    """Source that only a build can bring into a wheel."""
    return bool(_NATIVE.search(path)) and is_shipped(path)


def is_shipped(path: str) -> bool:
    """What may be in a wheel, or be built into one."""
    return not path.endswith((".md", ".rst")) and not _NOT_SHIPPED.fullmatch(path.partition("/")[0])


def places(paths: Iterable[str], wheel: Mapping[str, str]) -> dict[str, str]:
    """Where the wheel has each of a repository's files that is the package's Python.

    >>> places(["python/tvm/a.py", "python/tvm/new.py", "tests/tvm/a.py", "x.py"], {"tvm/a.py": ""})
    {'python/tvm/a.py': 'tvm/a.py', 'python/tvm/new.py': 'tvm/new.py'}
    """
    tops, found = {name.partition("/")[0] for name in wheel}, {}
    for path in paths:
        parts = PurePosixPath(path).parts
        tails = [
            "/".join(parts[n:])
            for n in range(len(parts))
            if parts[n] in tops and not any(map(_NOT_SHIPPED.fullmatch, parts[:n]))
        ]
        if tails and path.endswith(".py") and ".." not in parts:
            found[path] = next((tail for tail in tails if tail in wheel), tails[0])
    return found


class CherryPick(NamedTuple):
    """Two sets of changed files, which differ in one commit and nothing else."""

    changed: dict[str, str | None]
    control: dict[str, str | None]
    """Empty, so the wheel as it is, unless other commits have rewritten the commit's own lines.
    Then both sets take those lines back to its day, one with the commit and one without."""


def cherry_pick(
    clone: Clone, commits: Sequence[str], wheel: Mapping[str, str], *, undo: bool
) -> CherryPick:
    """The commits applied to the wheel in turn, or undone on it."""
    found = CherryPick({}, {})
    for commit in commits:
        ends = [commit, f"{commit}^"] if undo else [f"{commit}^", commit]
        for path, name in places(clone.paths(commit), wheel).items():
            ours = found.changed.get(name, wheel.get(name))
            base, theirs = (clone.text(end, path) for end in ends)
            try:
                changed = _merged(ours, base, theirs)
            except ConflictError:
                if commits[1:]:
                    raise
                changed = _merged(ours, base, theirs, "--theirs")
                found.control[name] = _merged(changed, theirs, base)
            if changed != ours:
                found.changed[name] = changed
    return found


def _merged(ours: str | None, base: str | None, theirs: str | None, *options: str) -> str | None:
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
