"""Remove statements from a script, and leave the rest of its text as it was written. Pure."""

import ast
from collections.abc import Callable, Iterator, Sequence

from matrix.core.utils import names, syntax
from matrix.search.reduce import reduce_fully


def shrink_statements(text: str, fails: Callable[[str], bool | None]) -> str:
    """Return `text`, which has no header, with only the statements that `fails` needs.

    Outer statements are tried first, and the passes repeat until nothing more can be removed.
    """
    while True:
        before, depth = text, 0
        while spans := list(_spans(syntax.parse(text), text.split("\n"), depth)):
            text, depth = _shrunk(text, spans, fails), depth + 1
        if text == before:
            return text


def _shrunk(text: str, spans: Sequence[range], fails: Callable[[str], bool | None]) -> str:
    """Return the text without the spans that the failure does not need."""
    lines, undefined = text.split("\n"), names.undefined(syntax.parse(text))

    def text_with(kept: Sequence[range]) -> str:
        removed = {number for span in set(spans) - set(kept) for number in span}
        return "\n".join(line for number, line in enumerate(lines) if number not in removed)

    def still_fails(kept: Sequence[range]) -> bool | None:
        """Tell whether the rest still fails. Code that cannot even start is not run."""
        left = text_with(kept)
        if (
            syntax.error_message(left)
            or not syntax.parse(left).body
            or names.undefined(syntax.parse(left)) - undefined
        ):
            return False
        return fails(left)

    return text_with(reduce_fully(spans, still_fails))


def _spans(node: ast.AST, lines: Sequence[str], depth: int) -> Iterator[range]:
    """Yield the line range of every statement at this depth, with the comments above it."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.excepthandler | ast.match_case):
            yield from _spans(child, lines, depth)
        elif isinstance(child, ast.stmt) and depth:
            yield from _spans(child, lines, depth - 1)
        elif (
            isinstance(child, ast.stmt) and not lines[child.lineno - 1][: child.col_offset].strip()
        ):
            start = min(each.lineno for each in [child, *getattr(child, "decorator_list", ())]) - 1
            while start and lines[start - 1].strip()[:1] == "#":
                start -= 1
            yield range(start, child.end_lineno or 0)


def statements_feeding(text: str, line: int) -> list[str]:
    """Return the top-level statements that the one at `line` may depend on, by shared names."""
    tree = syntax.parse(text)
    imports = [node for node in tree.body if isinstance(node, syntax.Import)]
    shared = names.defined(tree) - names.defined(ast.Module(list(imports), []))
    *earlier, last = [node for node in tree.body if node.lineno <= line] or tree.body
    needed, wanted = [last], shared & _mentioned(last)
    while more := [
        node
        for node in earlier
        if node not in needed
        and wanted & _mentioned(node)
        and not ast.unparse(node).startswith("print(")
    ]:
        needed += more
        wanted |= shared & set().union(*map(_mentioned, more))
    return [ast.get_source_segment(text, node) or "" for node in needed]


def _mentioned(statement: ast.stmt) -> set[str]:
    used = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    return used | names.defined(ast.Module([statement], []))
