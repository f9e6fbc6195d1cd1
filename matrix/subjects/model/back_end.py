"""Read a back end: one small file that says how a runtime loads, builds and runs a model.

The file runs only in the environments under test. docs/runtimes.md describes its functions.
"""

import ast
import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from matrix.core import ecosystem
from matrix.core.utils import syntax
from matrix.core.utils.files import read_text, shipped
from matrix.core.versions import names_of
from matrix.engine.session import Session, texts
from matrix.errors import InputError
from matrix.subjects.script.header import parse_header
from matrix.subjects.script.side_files import parse_script

MODULE = "_back_end.py"
"""The name under which a generated script imports the file."""
_PARAMETERS = {
    "load": ("model", "shapes"),
    "load_file": ("path", "shapes"),
    "load_program": ("program",),
    "build": ("loaded",),
    "run": ("built", "inputs"),
    "accepts": ("value",),
}


@dataclass(frozen=True, kw_only=True)
class BackEnd:
    path: Path
    package: str
    dependencies: tuple[str, ...]
    unsupported: tuple[str, ...]
    """Patterns of the errors with which it declines a model."""
    tree: ast.Module

    @cached_property
    def functions(self) -> dict[str, ast.FunctionDef]:
        defined = (node for node in self.tree.body if isinstance(node, ast.FunctionDef))
        return {node.name: node for node in defined if node.name in _PARAMETERS}

    def inlined(
        self, calls: Sequence[tuple[str, str, Sequence[str]]]
    ) -> tuple[list[str], list[str]]:
        """Write calls of its functions as plain statements, for a script that must stand alone.

        Each call is (the variable to assign, the function, its arguments). Return the lines for the
        top of the script, and those for the calls. Only what the calls need is kept.
        """
        body = [node for call in calls for node in self._statements(*call)]
        others = [node for node in self.tree.body if node not in self.functions.values()]
        local_imports = [node for node in body if isinstance(node, syntax.Import)]
        body = [node for node in body if node not in local_imports]
        top = [*_needed(others, body), *local_imports]
        return list(map(ast.unparse, top)), list(map(ast.unparse, body))

    def _statements(self, target: str, name: str, arguments: Sequence[str]) -> list[ast.stmt]:
        function = copy.deepcopy(self.functions[name])
        *steps, last = function.body[bool(ast.get_docstring(function)) :]
        returns = [node for node in ast.walk(function) if isinstance(node, ast.Return)]
        parameters = [each.arg for each in function.args.args]
        # Its own names must not clash with the script's.
        clashes = (_names([function]) - {*parameters}) & {"model", "inputs", "shapes", *arguments}
        if returns != [last] or clashes:
            return [function, *ast.parse(f"{target} = {name}({', '.join(arguments)})").body]
        bound = dict(zip(parameters, arguments, strict=False))
        for node in ast.walk(function):
            if isinstance(node, ast.Name):
                node.id = bound.get(node.id, node.id)
        return [
            *steps,
            *ast.parse(f"{target} = {ast.unparse(returns[0].value or ast.Constant(None))}").body,
        ]


def read_back_end(path: Path) -> BackEnd:
    text = read_text(path)
    header = parse_header(text, str(path))
    if not (dependencies := header.get("dependencies")):
        raise InputError(
            f"{path} names no runtime; list it under `dependencies` in a PEP 723 header"
        )
    back_end = BackEnd(
        path=path,
        package=header.get("package") or names_of(dependencies)[0],
        dependencies=tuple(dependencies),
        unsupported=(*header.get("unsupported", ()), ecosystem.UNSUPPORTED),
        tree=parse_script(text, str(path)),
    )
    for name, parameters in _PARAMETERS.items():
        function = back_end.functions.get(name)
        if len(function.args.args) != len(parameters) if function else name in {"load", "run"}:
            raise InputError(f"{path} is no back end; define {name}({', '.join(parameters)})")
    return back_end


class BackEnds:
    """The back ends that one command knows: the user's own, and the shipped ones."""

    def __init__(self, session: Session) -> None:
        own = [read_back_end(Path(path)) for path in texts(session.options.get("backend"))]
        self.own: Mapping[str, BackEnd] = {each.package: each for each in own}
        self.packages = list(dict.fromkeys([*self.own, *ecosystem.BACK_ENDS]))

    def of(self, package: str) -> BackEnd:
        if package not in self.packages:
            raise InputError(
                f"{package} runs no model; choose one of {', '.join(self.packages)}, "
                "or describe it with --backend FILE"
            )
        return self.own.get(package) or read_back_end(
            shipped("repros") / "suites" / ecosystem.BACK_ENDS[package]
        )

    def among(self, packages: Iterable[str]) -> list[BackEnd]:
        return [self.of(name) for name in dict.fromkeys(packages) if name in self.packages]


def _needed(statements: Sequence[ast.stmt], users: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Drop the docstring, and the imports and definitions that nothing uses."""
    kept = [node for node in statements if not list(_defined(node)) and not _is_docstring(node)]
    while more := [
        node
        for node in statements
        if node not in kept and not _names([*users, *kept]).isdisjoint(_defined(node))
    ]:
        kept += more
    return [node for node in statements if node in kept]


def _defined(node: ast.stmt) -> Iterator[str]:
    if isinstance(node, syntax.Import):
        yield from (syntax.root(alias.asname or alias.name) for alias in node.names)
    elif isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.Assign):
        yield from (target.id for target in node.targets if isinstance(target, ast.Name))


def _names(nodes: Iterable[ast.AST]) -> set[str]:
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
