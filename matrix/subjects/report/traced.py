"""Read the reporter's own code out of a traceback. Pure."""

import ast
import re
import textwrap

from matrix.core.utils import names, syntax
from matrix.core.utils.text import plain
from matrix.subjects.report.blocks import Block
from matrix.subjects.report.pieces import INLINE, Piece

_LINK = re.compile(r"\[([^\[\]]+)\]\((?:vscode|https?:)\S+\)")
"""What a line number becomes when a traceback is copied from an editor."""
_CELL = re.compile(
    r"(?m)^(?:Cell In|Input In|.*in <module>).*\n"
    r"(?P<above>(?: +\d+(?: .*)?\n)*)-+> \d+ (?P<last>.*)"
)
_SCRIPT = re.compile(r"(?m)^ *File .* in <module>\n(?P<above>) +(?!File )(?P<last>.*)")


def traced_code(text: str) -> str:
    """Return the top-level code that the first traceback shows, up to the line that failed.

    Return an empty string if that is not valid Python, as when the excerpt starts in a statement.

    >>> traced_code("Cell In[3], line 2\\n      1 a = f()\\n----> 2 a.g()\\n      3 h()")
    'a = f()\\na.g()\\n'
    """
    text = _LINK.sub(r"\1", plain(text))
    frame = _CELL.search(text) or _SCRIPT.search(text)
    if not frame:
        return ""
    above = re.sub(r"(?m)^ +\d+ ?", "", frame["above"])
    excerpts = (textwrap.dedent(f"{start}{frame['last']}\n") for start in (above, ""))
    return next((code for code in excerpts if not syntax.error_message(code)), "")


def traced_pieces(traced: str) -> list[Piece]:
    """Return the `traced` code as the pieces of a report that has no other code."""
    block = Block(place="the code in the traceback", text=traced, language=INLINE)
    return [Piece(block=block, code=traced)] if traced else []


def missing_step(script: str, traced: str) -> str:
    """Return the last statement of the `traced` code, if the script only sets up for it.

    It must use the script's names, and an attribute that the script never does.
    """
    tree, last = syntax.parse(script), syntax.parse(traced).body[-1:]
    step = ast.Module(last, [])
    needs = names.undefined(step)
    fits = needs and needs <= names.defined(tree) and _attributes(step) - _attributes(tree)
    return ast.unparse(step) if fits else ""


def _attributes(tree: ast.Module) -> set[str]:
    return {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
