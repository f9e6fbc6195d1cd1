"""Which scripts may share a fork server, and what it may import for them. Pure.

A server imports only what every one of its scripts would import first, in the same order. So no
script finds a module that it did not ask for, and native libraries load in the order it chose.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from matrix import known, syntax
from matrix.repro import Runnable


@dataclass(frozen=True, kw_only=True)
class Preload:
    statements: tuple[str, ...] = ()
    warm: tuple[str, ...] = ()
    suite: str = ""
    """The code of the suite to load whole."""

    @property
    def packages(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(syntax.root(each.split()[1]) for each in self.statements))

    @property
    def family(self) -> tuple[object, ...]:
        """Equal for scripts that are worth one server: the same packages, in the same order."""
        return self.packages, self.warm, self.suite


def preload_of(runnable: Runnable) -> Preload | None:
    """None where the script must have a fresh process."""
    repro = runnable.repro
    if runnable.command or repro.pytest or not repro.fork:
        return None
    if repro.suite:
        return Preload(suite=repro.code)
    tree = syntax.parse(repro.text)
    body = tree.body[1:] if ast.get_docstring(tree) is not None else tree.body
    local = {syntax.root(name.partition("/")[0]) for name in runnable.side_files}
    if any(map(syntax.is_standard, local)):
        return None

    leading = list(takewhile(lambda node: _is_plain_import(node, local), body))
    preload = Preload(statements=tuple(each for node in leading for each in _third_party(node)))
    roots = set(preload.packages)
    later = {
        syntax.root(name)
        for node in body[len(leading) :]
        if isinstance(node, syntax.Import)
        for name in syntax.imported_names(node)
    }
    if not roots or any(not syntax.is_standard(name) for name in later - roots - local):
        return None  # it sets something up before its imports
    warm = [
        module
        for use, modules in known.WARM_IMPORTS.items()
        if use in repro.text and syntax.root(use) in roots
        for module in modules
    ]
    return replace(preload, warm=tuple(warm))


def shared(preloads: Sequence[Preload]) -> Preload:
    """The longest start that these, all of one family, have in common."""
    columns = zip(*(preload.statements for preload in preloads), strict=False)
    common = [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
    start = replace(preloads[0], statements=tuple(common))
    return start if start.packages == preloads[0].packages else replace(start, warm=())


def _is_plain_import(node: ast.stmt, local: set[str]) -> bool:
    names = syntax.imported_names(node) if isinstance(node, syntax.Import) else []
    return bool(names) and local.isdisjoint(map(syntax.root, names))


def _third_party(node: ast.stmt) -> list[str]:
    """One statement for each name, without aliases."""
    assert isinstance(node, syntax.Import)
    names = [name for name in syntax.imported_names(node) if not syntax.is_standard(name)]
    if isinstance(node, ast.Import):
        return [f"import {name}" for name in names]
    return ["from {0} import {2}".format(*name.rpartition(".")) for name in names]
