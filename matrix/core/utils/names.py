"""Find the names that a script defines, leaves undefined, and uses from its imports."""

import ast
import builtins
from collections.abc import Iterator

from matrix.core.utils import syntax

_PREDEFINED = {*dir(builtins), "__file__"}
_SCOPES = syntax.Function | ast.ClassDef | ast.Lambda | ast.comprehension
_SIMPLE = ast.Assign | ast.AugAssign | ast.Expr


def defined(tree: ast.Module) -> set[str]:
    """Return the names that a module defines at its top level."""
    return _declared_global(tree).union(*(_bound(node, deep=False) for node in tree.body))


def undefined(tree: ast.Module) -> set[str]:
    """Return the names that a module uses before defining them, or never defines."""
    if any(alias.name == "*" for node in syntax.imports(tree) for alias in node.names):
        return set()
    missing = set[str]()
    defined_so_far = _PREDEFINED | _declared_global(tree)
    defined_anywhere = _PREDEFINED | defined(tree)
    for node in tree.body:
        used = {
            n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)
        }
        if isinstance(node, _SIMPLE):
            if isinstance(node, ast.AugAssign):
                used |= set(_bound(node.target, deep=False))
            missing |= used - defined_so_far - set(_bound(node.value, deep=True))
        else:
            missing |= used - defined_anywhere - set(_bound(node, deep=True))
        defined_so_far.update(_bound(node, deep=False))
    return missing


def _declared_global(tree: ast.Module) -> set[str]:
    return {name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names}


def _bound(node: ast.AST, *, deep: bool) -> Iterator[str]:
    """Yield the names that a node binds. `deep` includes those inside functions and classes."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif isinstance(node, ast.alias):
        yield syntax.root(node.asname or node.name)
    elif isinstance(node, ast.arg):
        yield node.arg
    elif isinstance(name := getattr(node, "name", None), str):
        yield name
    if deep or not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _bound(child, deep=deep)


def dotted_uses(tree: ast.Module) -> Iterator[tuple[str, ast.stmt]]:
    """Yield the full dotted name of each use of an import, with its top-level statement."""
    aliases = {}
    for statement in syntax.imports(tree):
        for alias, name in zip(statement.names, syntax.imported_names(statement), strict=False):
            whole = alias.asname or isinstance(statement, ast.ImportFrom)
            aliases[alias.asname or syntax.root(alias.name)] = name if whole else syntax.root(name)
    for top in tree.body:
        for node in ast.walk(top):
            if isinstance(node, syntax.Import):
                yield from ((name, top) for name in syntax.imported_names(node))
            parts = []
            while isinstance(node, ast.Attribute):
                parts.append(node.attr)
                node = node.value
            if parts and isinstance(node, ast.Name) and node.id in aliases:
                yield ".".join([aliases[node.id], *reversed(parts)]), top
