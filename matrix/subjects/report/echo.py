"""Make a script show its bare expressions, as they were shown at the reporter's prompt. Pure."""

import ast
import re

from matrix.core.utils import syntax
from matrix.subjects.script.shims import Draft

_DUMPS_VERSIONS = re.compile(r"[\w.]*(show_(runtime|versions|config)|collect_env\.main)\(.*\)")
_SHOWS_A_VERSION = re.compile(r"(print\()?[\w.]+\.__version__\)?")


def echo_values(draft: Draft, *, calls: bool, none: bool) -> None:
    """Print the value of each top-level expression, or without `calls`, of all but calls.

    With `none`, a last value of None is printed too, which a prompt would not do.
    A line that shows the environment's versions is left out, since it differs on every release.
    """
    if calls and (name := _unseen_result(draft.code)):
        draft.code = f"{draft.code.rstrip()}\n{name}\n"
    source, echoed = draft.code.encode(), False
    starts = [0, *(match.end() for match in re.finditer(b"\n", source))]
    body = syntax.parse(draft.code).body
    for node in reversed(body):
        if not isinstance(node, ast.Expr) or isinstance(node.value, ast.Constant):
            continue
        first = starts[node.lineno - 1] + node.col_offset
        last = starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
        text = source[first:last].decode(errors="replace")
        if _DUMPS_VERSIONS.fullmatch(text) or (calls and _SHOWS_A_VERSION.fullmatch(text)):
            source = source[:first] + b"pass" + source[last:]
        elif not text.startswith("print(") and (calls or not isinstance(node.value, ast.Call)):
            value = f"({text})" if isinstance(node.value, ast.Tuple) else text
            as_repr = none and node is body[-1]
            shown = f"print(repr({value}))" if as_repr else f"displayhook({value})"
            source, echoed = source[:first] + shown.encode() + source[last:], echoed or not as_repr
    if not syntax.error_message(code := source.decode(errors="replace")):
        draft.code = code
        if echoed:
            draft.prepend(["from sys import displayhook"])
            draft.notes.append("added displayhook(...), which prints a value as a prompt does")


def without_echo(statement: str) -> str:
    """Return a statement without the `displayhook(...)` that `echo_values` put around it."""
    return re.sub(r"(?s)^displayhook\((.*)\)$", r"\1", statement)


def _unseen_result(code: str) -> str:
    """Return the name that the last statement assigns, if the script prints and checks nothing."""
    match syntax.parse(code).body[-1:]:
        case [ast.Assign(targets=[ast.Name(id=name)])] if not re.search(r"print|assert", code):
            return name
    return ""
