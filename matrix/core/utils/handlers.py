"""Classify a script's `except` clauses by what they do with the error, from syntax alone."""

import ast
import builtins
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from matrix.core.utils import syntax

_EXITS = {"exit", "quit", "_exit", "fail"}
_REPORTS = {"append", "format", "fail", "error", "exception", "warning", "info"}
"""Names of methods that only log or record an error."""


class Handler(NamedTuple):
    lines: range
    gives_up: bool
    """True if the clause always raises or exits, and tries nothing else first."""
    swallows: bool
    """True if the clause gives up, or catches every exception and only reports it."""


@lru_cache(maxsize=64)
def handlers(tree: ast.Module) -> list[Handler]:
    """Classify every `except` clause in a module."""
    return list(_handlers(tree))


def _handlers(tree: ast.Module) -> Iterator[Handler]:
    harmless = {*dir(builtins), *_standard_names(tree)}
    for node in [n for n in ast.walk(tree) if isinstance(n, ast.Try)]:
        for handler in node.handlers:
            reports = all(
                _only_reports(statement, {*harmless, handler.name or ""})
                for statement in handler.body
            )
            gives_up = reports and any(map(_raises_or_exits, handler.body))
            broad = not handler.type or ast.unparse(handler.type) in {"Exception", "BaseException"}
            optional = isinstance(node.body[0], syntax.Import) and len(node.body) < 3
            silent = all(
                isinstance(statement, ast.Pass | ast.Continue) for statement in handler.body
            )
            lines = range(handler.lineno, (handler.end_lineno or 0) + 1)
            yield Handler(
                lines, gives_up, gives_up or (broad and reports and not optional and not silent)
            )


def _standard_names(tree: ast.Module) -> Iterator[str]:
    """Yield the names that the module imports from the standard library."""
    for statement in syntax.imports(tree):
        for dotted, alias in zip(syntax.imported_names(statement), statement.names, strict=False):
            if syntax.is_standard(dotted):
                yield syntax.root(alias.asname or alias.name)


def _only_reports(statement: ast.stmt, harmless: set[str]) -> bool:
    """Tell whether a statement runs none of the code under test.

    Examples are a call of print or a logger, and setting or returning a flag.
    """
    if isinstance(statement, ast.Assign | ast.AugAssign | ast.Return):
        value = statement.value
        names = {node.id for node in ast.walk(value or ast.Pass()) if isinstance(node, ast.Name)}
        flag = value is None or (isinstance(value, ast.Constant) and isinstance(value.value, int))
        return flag or (bool(names) and names <= harmless)
    if not isinstance(statement, ast.Expr | ast.Raise | ast.Assert | ast.Pass | ast.Continue):
        return False
    calls = [node.func for node in ast.walk(statement) if isinstance(node, ast.Call)]
    return all(
        syntax.root(ast.unparse(call)) in harmless or getattr(call, "attr", "") in _REPORTS
        for call in calls
    )


def _raises_or_exits(statement: ast.stmt) -> bool:
    match statement:
        case ast.Raise() | ast.Assert(test=ast.Constant(value=False | 0)):
            return True
        case ast.Expr(value=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name))):
            return name in _EXITS
    return False
