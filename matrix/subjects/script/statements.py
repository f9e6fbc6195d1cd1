"""Cut a script's statements, and leave the rest of its text as it was written. Pure."""

import ast
from collections.abc import Callable, Iterator, Sequence

from matrix.core.utils import names, syntax
from matrix.search.reduce import reduce_fully


def shrink_statements(text: str, fails: Callable[[str], bool | None]) -> str:
    """The outer statements first, and all again until none can go. `text` has no header."""
    while True:
        before, depth = text, 0
        while spans := list(_spans(syntax.parse(text), text.split("\n"), depth)):
            text, depth = _shrunk(text, spans, fails), depth + 1
        if text == before:
            return text


def _shrunk(text: str, spans: Sequence[range], fails: Callable[[str], bool | None]) -> str:
    lines, lacking = text.split("\n"), names.undefined(syntax.parse(text))

    def keeping(kept: Sequence[range]) -> str:
        gone = {number for span in set(spans) - set(kept) for number in span}
        return "\n".join(line for number, line in enumerate(lines) if number not in gone)

    def flips(kept: Sequence[range]) -> bool | None:
        """What cannot even start takes no run."""
        left = keeping(kept)
        if (
            syntax.fault(left)
            or not syntax.parse(left).body
            or names.undefined(syntax.parse(left)) - lacking
        ):
            return False
        return fails(left)

    return keeping(reduce_fully(spans, flips))


def _spans(node: ast.AST, lines: Sequence[str], depth: int) -> Iterator[range]:
    """The lines of each statement at this depth, with the comments above it."""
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


def feeding(text: str, line: int) -> list[str]:
    """The top statements that the one at this line may depend on, by the names that they share."""
    tree = syntax.parse(text)
    imports = [each for each in tree.body if isinstance(each, syntax.Import)]
    shared = names.defined(tree) - names.defined(ast.Module(list(imports), []))
    *earlier, last = [each for each in tree.body if each.lineno <= line] or tree.body
    found, wanted = [last], shared & _mentioned(last)
    while more := [
        each
        for each in earlier
        if each not in found
        and wanted & _mentioned(each)
        and not ast.unparse(each).startswith("print(")
    ]:
        found += more
        wanted |= shared & set().union(*map(_mentioned, more))
    return [ast.get_source_segment(text, each) or "" for each in found]


def _mentioned(statement: ast.stmt) -> set[str]:
    used = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    return used | names.defined(ast.Module([statement], []))
