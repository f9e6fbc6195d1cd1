"""Tell a script's code from the output that was pasted between its lines. Pure."""

import ast
import contextlib
import re
from itertools import pairwise

from matrix.core.utils import names, syntax
from matrix.subjects.report.unfenced import looks_like_code

LOG = re.compile(
    r'^\s*(Traceback \(most|File ["~/<]|diff --git|@@ |Cell In)|^-+> \d|^(?i:output|result)s?: *$'
    r"|^\S+:\d+: \w*Warning:",
    re.MULTILINE,
)
"""The start of a log or an output, after which there is no more code."""
_MOST_LINES = 50
_CLASS = re.compile(r"[A-Z]\w*|array|tensor")


def with_output_as_comments(text: str) -> str:
    """Return code with the output below its statements commented out, or "" if it has none."""
    lines = _without_invalid_lines(text.split("\n"))
    body = syntax.parse("\n".join(lines)).body
    undefined = names.undefined(ast.Module(body, []))
    for above, node in pairwise(body):
        alone = node.lineno > (above.end_lineno or 0)
        if alone and isinstance(above, ast.Expr) and _is_a_repr(node, undefined):
            for number in range(node.lineno - 1, node.end_lineno or 0):
                lines[number] = f"# {lines[number]}"
    return "" if lines == text.split("\n") else "\n".join(lines)


def _without_invalid_lines(lines: list[str]) -> list[str]:
    """Comment out each line that follows an expression and is not code. [] if that is no cure."""
    for _ in range(_MOST_LINES):
        if not (problem := syntax.error_message("\n".join(lines))):
            return lines
        number = min(int(m[1]) if (m := re.match(r"line (\d+)", problem)) else 1, len(lines)) - 1
        above, line = "\n".join(lines[:number]), re.sub(r"^(>+|[-=]+>) ?", "", lines[number])
        last = [] if syntax.error_message(above) else syntax.parse(above).body[-1:]
        follows_a_value = any(isinstance(n, ast.Expr) for top in last for n in ast.walk(top))
        is_magic = re.match(r" *[!%]+[a-z]", line)
        if not follows_a_value or looks_like_code(line) or LOG.match(line) or is_magic:
            break
        lines[number] = f"# {line}"
    return []


def _is_a_repr(node: ast.stmt, undefined: set[str]) -> bool:
    """Tell whether a statement is a literal, or builds an undefined class and drops the result."""
    match node:
        case ast.Expr(value=ast.Call(func=ast.Name(id=name))):
            return bool(_CLASS.fullmatch(name)) and name in undefined
        case ast.Expr(value=value):
            with contextlib.suppress(ValueError, TypeError):
                return ast.literal_eval(value) is not Ellipsis
    return False
