"""Find the data files that a script needs. They are copied for every run, and part of its key."""

import ast
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from matrix.core import ecosystem
from matrix.core.utils import syntax
from matrix.core.utils.files import existing_paths, read_text
from matrix.core.versions import PYTHON
from matrix.errors import InputError

MAX_FILES = 10_000
MAX_BYTES = 10 * 10**9


def side_files(
    script: Path, tree: ast.Module, header: Mapping[str, Any], packages: Iterable[str]
) -> dict[str, Path]:
    """Return the script's local modules, the files its strings or cases name, and its `files`.

    Nothing above the script's folder is taken, and no hidden file unless `files` names it. A source
    checkout of one of the `packages` is left out, since it would shadow the wheel. An untrusted
    script gets only the files that it names in full, since its patterns could match the user's
    files.
    """
    wheels = {*ecosystem.IMPORTS, *(name.replace("-", "_") for name in packages)}
    folder = script.parent
    files: dict[str, Path] = {}
    trees = [tree]

    def add(paths: Iterable[Path], *, follow: bool = False) -> None:
        for path in paths:
            name = path.relative_to(folder).as_posix()
            if name in files or path == script:
                continue
            files[name] = path
            if len(files) > MAX_FILES:
                raise InputError(
                    f"{script} names over {MAX_FILES} files beside it; give it a folder of its own"
                )
            if follow and path.suffix == ".py":
                trees.append(parse_script(read_text(path), str(path)))

    for pattern in header.get("files", ()):
        if not (matches := list(_matching(folder, pattern))):
            raise InputError(f"{script}: files: nothing beside it matches {pattern!r}; correct it")
        add(matches)
    if syntax.is_pytest_file(tree):
        add(_matching(folder, "conftest.py"), follow=True)
    arguments = [w.rpartition("=")[2] for case in header.get("cases", {}).values() for w in case]
    while trees:
        current = trees.pop()
        for statement in syntax.imports(current):
            for name in map(syntax.root, syntax.imported_names(statement)):
                add(_module_files(folder, name) if name not in wheels else (), follow=True)
        texts = {*syntax.strings(current), *arguments}
        for text in {*texts, *_joined_names(texts)} - wheels:
            named = _named_by(script, text)
            add(p for p in named if not header.get("sandbox") or _is_named_in_full(p, text))
    if sum(path.stat().st_size for path in files.values()) > MAX_BYTES:
        raise InputError(f"{script}: its side files are over {MAX_BYTES // 10**9} GB; shrink them")
    return dict(sorted(files.items()))


def outside_paths(trees: Iterable[ast.Module]) -> tuple[Path, ...]:
    """Return the existing files and folders that the code names by absolute path."""
    return existing_paths(text for tree in trees for text in syntax.strings(tree))


def _is_named_in_full(file: Path, text: str) -> bool:
    return file.name in {Path(text).name + end for end in ("", *ecosystem.COMPANION_ENDINGS)}


def parse_script(text: str, where: str) -> ast.Module:
    try:
        return syntax.parse(text)
    except SyntaxError as error:
        line = f", line {error.lineno}," if error.lineno else ""
        raise InputError(
            f"{where}{line} is not valid Python {PYTHON}: {error.msg}; correct it, or for newer "
            "syntax install stackmatrix on a newer Python"
        ) from None


def _module_files(folder: Path, name: str) -> list[Path]:
    package = list(_matching(folder, name))
    if syntax.is_standard(name) or not any(path.suffix == ".py" for path in package):
        package = []
    return [*_matching(folder, f"{name}.py"), *package]


def _joined_names(texts: set[str]) -> Iterator[str]:
    """Yield the file names that `name + ".onnx"` or `"%s.onnx" % name` may evaluate to."""
    suffixes = [match[1] for text in texts if (match := re.fullmatch(r"(?:%s)?(\.\w+)", text))]
    return (stem + suffix for suffix in suffixes for stem in texts if re.fullmatch(r"\w\S*", stem))


def _named_by(script: Path, text: str) -> Iterator[Path]:
    """Yield the files next to the script that a string literal may refer to.

    Examples are `model.onnx`, `data`, `part_*.npy`, and `.json` for the script's name with that
    suffix.
    """
    if not text.strip("*./ ") or len(text) > 200 or not text.isprintable():
        return
    pattern = text.removeprefix("*/").removeprefix("./").replace("{}", "*")
    if pattern.startswith("."):
        pattern = script.stem + pattern
    if "*" in pattern and Path(pattern).suffix.strip(".*") in {"", "py"}:
        return  # It would match the other scripts in the folder, and add their imports.
    for path in _matching(script.parent, pattern):
        if not any(part.startswith(".") for part in path.relative_to(script.parent).parts):
            companions = (path.with_name(path.name + end) for end in ecosystem.COMPANION_ENDINGS)
            yield from [path, *filter(os.path.isfile, companions)]


def _matching(folder: Path, pattern: str) -> Iterator[Path]:
    """Yield the files that match a pattern, and the files under the folders that match it."""
    if pattern.startswith("/") or ".." in Path(pattern).parts:
        return
    wild = "*" in pattern
    if not wild and not os.path.exists(f"{folder}/{pattern}"):
        return
    try:
        matches = sorted(folder.glob(pattern)) if wild else [folder / pattern]
        for match in matches:
            for path in match.rglob("*") if match.is_dir() else [match]:
                if path.is_file() and "__pycache__" not in path.parts:
                    yield path
    except (OSError, ValueError):  # The string is not a path at all.
        return
