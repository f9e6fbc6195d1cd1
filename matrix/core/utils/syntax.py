"""Inspect a script's syntax: its validity, its imports, and whether it is a pytest file."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import TypeGuard

Import = ast.Import | ast.ImportFrom
Function = ast.FunctionDef | ast.AsyncFunctionDef

_MAX_DEPTH = 200
_TOO_DEEP = "it is nested too deeply"
_TEST_RUNNERS = r"\b((pytest|unittest|testing|test|absltest)\.main|run_tests)$"


def parse_uncached(text: str) -> ast.Module:
    """Parse without caching. Whatever is wrong with the text, the error is a SyntaxError."""
    try:
        # Warnings about the user's code, such as for invalid escapes, are not ours to print.
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) if isinstance(error, ValueError) else _TOO_DEEP) from None
    return tree


parse = lru_cache(maxsize=256)(parse_uncached)


def error_message(text: str) -> str:
    """Return why the text is invalid Python or is nested too deeply, or "" if it is fine."""
    try:
        level: list[ast.AST] = [parse(text)]
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}" if error.lineno else error.msg
    for _ in range(_MAX_DEPTH):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return ""
    return _TOO_DEEP


def imported_names(statement: Import) -> list[str]:
    """Return the dotted names imported: `a.b` for `from a import b`, none for a relative import."""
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
    """Yield import statements at any depth. `guarded` includes those in a `try` or an `if`."""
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
    """Yield the string literals, with `*` in place of an f-string's fields."""
    pending: list[object] = [tree]
    while pending:  # ast.walk is slower, and would take a tenth of the time of a fully cached run.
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
    """Tell whether a file needs pytest: it never runs its tests, or ignores their failures."""
    if _ignores_results(tree):
        return any(map(_is_test_class, tree.body))
    return bool(uncalled_tests(tree)) and not _has_own_main(tree)


def uncalled_tests(tree: ast.Module) -> list[str]:
    """Return the names of the tests and test classes that nothing else in the module uses."""
    tests = [node for node in tree.body if _is_test(node) or _is_test_class(node)]
    return [t.name for t in tests if not _is_used(t, tree) and not _is_registered(t, tree)]


def _ignores_results(tree: ast.Module) -> bool:
    text = ast.unparse(tree)
    return "TextTestRunner(" in text and not re.search(r"\.(wasSuccessful|failures|errors)\b", text)


def _has_own_main(tree: ast.Module) -> bool:
    """Tell whether there is a `__main__` block and no test runner is called or imported."""
    guarded = any("__main__" in ast.unparse(n.test) for n in tree.body if isinstance(n, ast.If))
    called = (ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call))
    imported = (name for node in imports(tree) for name in imported_names(node))
    return guarded and not any(re.search(_TEST_RUNNERS, name) for name in (*called, *imported))


def _is_used(test: Function | ast.ClassDef, tree: ast.Module) -> bool:
    """Tell whether a test is named outside its own body, which may hold `super(TestX, self)`."""
    elsewhere = (node for top in tree.body if top is not test for node in ast.walk(top))
    return any(isinstance(node, ast.Name) and node.id == test.name for node in elsewhere)


def _is_registered(test: Function | ast.ClassDef, tree: ast.Module) -> bool:
    """Tell whether a decorator hands it to an object of the script, as `@app.route("/")` does."""
    own = {node.name for node in tree.body if isinstance(node, Function)}
    for node in tree.body:
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
            own.update(() if "pytest" in ast.unparse(node) else map(ast.unparse, node.targets))
    methods = (re.match(r"(\w+)\.", ast.unparse(each)) for each in test.decorator_list)
    return any(method and method[1] in own for method in methods)


def _is_test_class(node: ast.stmt) -> TypeGuard[ast.ClassDef]:
    return (
        isinstance(node, ast.ClassDef)
        and any(map(_is_test, node.body))
        and (node.name.startswith("Test") or "TestCase" in " ".join(map(ast.unparse, node.bases)))
    )


def _is_test(node: ast.stmt) -> TypeGuard[Function]:
    return isinstance(node, Function) and node.name.startswith("test")


def docstring(text: str) -> str:
    """Return the source of a docstring with this text, escaping quotes and backslashes."""
    return '"""{}"""'.format(re.sub(r'["\\]', r"\\\g<0>", text))
