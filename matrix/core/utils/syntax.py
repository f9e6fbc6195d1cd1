"""What a script's syntax says: its imports, and whether it is a pytest file."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import TypeGuard

Import = ast.Import | ast.ImportFrom
Function = ast.FunctionDef | ast.AsyncFunctionDef

_DEEPEST = 200
_TOO_DEEP = "it is nested too deeply"
_TEST_RUNNERS = r"\b((pytest|unittest|testing|test|absltest)\.main|run_tests)$"


def parse_once(text: str) -> ast.Module:
    """Whatever is wrong with the text, it raises SyntaxError."""
    try:
        with warnings.catch_warnings(
            action="ignore"
        ):  # such as of invalid escapes: not ours to print
            tree = ast.parse(text)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) if isinstance(error, ValueError) else _TOO_DEEP) from None
    return tree


parse = lru_cache(maxsize=256)(parse_once)


def fault(text: str) -> str:
    """Why it is not valid Python, or is nested too deeply to be read."""
    try:
        level: list[ast.AST] = [parse(text)]
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}" if error.lineno else error.msg
    for _ in range(_DEEPEST):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return ""
    return _TOO_DEEP


def imported_names(statement: Import) -> list[str]:
    """Dotted names, where `from a import b` gives `a.b`. Relative imports give none."""
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    if statement.level:
        return []
    return [f"{statement.module}.{alias.name}" for alias in statement.names]


def root(dotted: str) -> str:
    return dotted.partition(".")[0]


def is_standard(dotted: str) -> bool:
    return root(dotted) in sys.stdlib_module_names


def imports(tree: ast.AST, *, guarded: bool = True) -> Iterator[Import]:
    """Import statements at any depth. `guarded` takes those in a `try` or an `if` too."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, Import):
            yield node
        elif isinstance(node, ast.expr):
            continue
        elif guarded or not isinstance(node, ast.Try | ast.If):
            yield from imports(node, guarded=guarded)


def is_import_line(tree: ast.Module, line: int) -> bool:
    return any(node.lineno <= line <= (node.end_lineno or 0) for node in imports(tree))


def strings(tree: ast.Module) -> Iterator[str]:
    """String literals, with `*` for what an f-string fills in."""
    pending: list[object] = [tree]
    while pending:  # ast.walk would take a tenth of a finished run's time
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, ast.Constant):
            yield from [node.value] if isinstance(node.value, str) else ()
        elif isinstance(node, ast.AST):
            pending += [part for part in vars(node).values() if type(part) is not int]
            if isinstance(node, ast.JoinedStr):
                parts = (p.value if isinstance(p, ast.Constant) else "*" for p in node.values)
                yield "".join(map(str, parts))


def is_pytest_file(tree: ast.Module) -> bool:
    """Whether it has no way to run its tests, or one that would not fail when they do."""
    if _ignores_results(tree):
        return any(map(_is_test_class, tree.body))
    return bool(uncalled_tests(tree)) and not _has_own_main(tree)


def uncalled_tests(tree: ast.Module) -> list[str]:
    tests = [node for node in tree.body if _is_test(node) or _is_test_class(node)]
    return [test.name for test in tests if not _is_used(test, tree)]


def _ignores_results(tree: ast.Module) -> bool:
    text = ast.unparse(tree)
    return "TextTestRunner(" in text and not re.search(r"\.(wasSuccessful|failures|errors)\b", text)


def _has_own_main(tree: ast.Module) -> bool:
    """A `__main__` block that hands over to no test runner, itself or through a function."""
    guarded = any("__main__" in ast.unparse(n.test) for n in tree.body if isinstance(n, ast.If))
    called = (ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call))
    main = (name for node in imports(tree) for name in imported_names(node))
    return guarded and not any(re.search(_TEST_RUNNERS, name) for name in (*called, *main))


def _is_used(test: Function | ast.ClassDef, tree: ast.Module) -> bool:
    """Outside its own definition, which may well hold `super(TestX, self)`."""
    elsewhere = (node for top in tree.body if top is not test for node in ast.walk(top))
    return any(isinstance(node, ast.Name) and node.id == test.name for node in elsewhere)


def _is_test_class(node: ast.stmt) -> TypeGuard[ast.ClassDef]:
    return (
        isinstance(node, ast.ClassDef)
        and any(map(_is_test, node.body))
        and (node.name.startswith("Test") or "TestCase" in " ".join(map(ast.unparse, node.bases)))
    )


def _is_test(node: ast.stmt) -> TypeGuard[Function]:
    return isinstance(node, Function) and node.name.startswith("test")


def docstring(text: str) -> str:
    """As source, whatever quotes it holds."""
    return '"""{}"""'.format(re.sub(r'["\\]', r"\\\g<0>", text))
