"""Work out which modules a fork server may import in advance for a script. Pure.

A server imports only what all of its scripts import first, and keeps the order of the packages. So
no script finds a module that it did not ask for, and native libraries load in its own order.
"""

import ast
from collections.abc import Sequence
from itertools import accumulate, takewhile

from matrix.core import ecosystem
from matrix.core.job import Files, Preload
from matrix.core.repro import Repro
from matrix.core.utils import syntax


def preload_of(repro: Repro, files: Files) -> Preload | None:
    """Return the imports that the script starts with, or None if it needs a fresh process."""
    if files.linked:  # Only the script's own sandbox may see a model's files.
        return None
    tree = syntax.parse(repro.text)
    body = tree.body[1:] if ast.get_docstring(tree) is not None else tree.body
    local = {syntax.root(name.partition("/")[0]) for name in files.beside}
    if any(map(syntax.is_standard, local)):
        return None

    leading = list(takewhile(lambda node: _is_plain_import(node, local), body))
    modules = []
    for name in _third_party(leading):
        modules += [
            m for m in ecosystem.IMPLICIT_IMPORTS.get(syntax.root(name), ()) if m in repro.packages
        ]
        modules += accumulate(name.removesuffix(".*").split("."), "{}.{}".format)
    later = set(map(syntax.root, _third_party(body[len(leading) :])))
    if not modules or later - local - set(modules):
        return None  # The script sets something up before its imports.
    warm = [
        module
        for use, lazy in ecosystem.WARM_IMPORTS.items()
        if use in repro.text and syntax.root(use) in modules
        for module in lazy
    ]
    return Preload(modules=tuple(dict.fromkeys(modules)), warm=tuple(warm))


def _is_plain_import(node: ast.stmt, local: set[str]) -> bool:
    names = syntax.imported_names(node) if isinstance(node, syntax.Import) else []
    return bool(names) and local.isdisjoint(map(syntax.root, names))


def _third_party(statements: Sequence[ast.stmt]) -> list[str]:
    return [
        name
        for node in statements
        if isinstance(node, syntax.Import)
        for name in syntax.imported_names(node)
        if not syntax.is_standard(name)
    ]
