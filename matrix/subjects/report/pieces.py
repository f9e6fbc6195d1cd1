"""Classify what a block holds: Python code, its output, shell commands, or only text."""

import ast
import doctest
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import filterfalse

from matrix.core import ecosystem
from matrix.core.utils import syntax
from matrix.core.utils.text import plain
from matrix.subjects.report import shell
from matrix.subjects.report.blocks import PROSE, Block
from matrix.subjects.report.pasted import LOG, with_output_as_comments
from matrix.subjects.report.symptoms import errors_in
from matrix.subjects.script.header import plain_dependencies, without_header

INLINE = "inline"
"""The language of a block for code that stands inside a sentence or a traceback."""

_CLOSED = "added a last parenthesis"
_SHELLS = {"sh", "bash", "zsh", "shell", "console", "shell-session", "powershell", "cmd"}
_PYTHON = {"py", "python", "python3", "py3", "ipython", "ipython3", "pycon", "cell"}
_UNSPECIFIED = {"", "text", "txt", "plaintext", "none", "log", *_SHELLS}
_IMPORT_LINE = re.compile(
    r"^(import [\w.]+( as \w+)?\s*([,;#]|$)|from [\w.]+ import )", re.MULTILINE
)
_MAGIC = re.compile(
    r"^( *)(?:%%?(?:time|timeit|capture)(?: -\w ?\d+)* ?|([!%]+[a-z].*))", re.MULTILINE
)
_VERSION_CHECK = re.compile(
    r"""(?m)^assert (?P<name>\w+)\.__version__ *== *['"](?P<version>[\w.]+)['"][^(\\\n]*$"""
)
_INLINE = re.compile(
    r"(?:`([^`]*\w\([^`]*\)[^`]*)`|(?<!\S)([\w.]+\([^`()]*\)) ) ?(?:\w+ )?"
    r"(?:should|gives|returns|raises|throws|fails|crashes|produces|results|yields|prints|outputs)\b"
)
_ONE_LINER = re.compile(r"`((?:import|from) [^`;]+;[^`]*\([^`]*)`")
_ABOUT_VERSIONS = re.compile(
    r"__version__|\bversion\(|sys\.version|show_(runtime|versions|config)|collect_env|platform\.\w+\("
)


@dataclass(frozen=True, kw_only=True)
class Piece:
    """A classified part of a block. A shell session gives one piece for every command."""

    block: Block
    code: str = ""
    broken: str = ""
    """The syntax error in the code, or an empty string."""
    non_code: str = ""
    """All the text that is not code, where an error or a version may be quoted."""
    shown: str = ""
    """The output that the code printed for the reporter."""
    before_error: str | None = None
    """For a transcript that ends in an error, its code without the statement that failed."""
    file: tuple[str, str] | None = None
    """The name and text of a file that the piece writes or shows."""
    installs: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    changes: tuple[str, ...] = ()
    """Notes on how the code differs from what was posted."""

    @property
    def imports(self) -> bool:
        return bool(self.broken) or any(syntax.imports(syntax.parse(self.code)))


def pieces_of(block: Block) -> Iterator[Piece]:
    text = textwrap.dedent(block.text).strip("\n") + "\n"
    text = _first_valid(text, _as_typed(text))
    if (closed := _first_valid(text, _closed(text))) != text:
        pieces = pieces_of(replace(block, text=closed))
        yield from (replace(piece, changes=(*piece.changes, _CLOSED)) for piece in pieces)
        return
    if not re.search(r"(?m)^In ?\[", text):  # PyCharm's console copies `Out[4]:` but no prompts.
        text = re.sub(r"(?s)\A.+?(?=^Out\[\d+\]:)", _with_prompts, text, flags=re.MULTILINE)
    if block.language == PROSE:
        yield Piece(block=block, non_code=block.text)
    elif saved := re.match(r"%%(?:writefile|file) +(\S+)\n", text):
        yield Piece(block=block, file=(saved[1], text[saved.end() :]))
    elif _may_be_code(block, text) and (commented := with_output_as_comments(text)):
        change = "took the values that were pasted into the code for its output"
        yield from (
            replace(p, changes=(*p.changes, change)) for p in _python_pieces(block, commented)
        )
    elif prompt := _first_prompt(text):
        yield from _shell_pieces(block, text[: prompt.start()])
        yield _transcript(block, text[prompt.start() :])
    elif block.language in _UNSPECIFIED | _PYTHON and shell.is_shell(text) and not _is_cell(text):
        yield from _shell_pieces(block, text)
    elif block.language in _UNSPECIFIED | _PYTHON or _is_a_script(text):
        yield from _python_pieces(block, text)
    else:
        yield Piece(block=block, non_code=text)


def inline_pieces(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Yield the code in sentences: a call with its import, or as in "`f(1)` returns 2"."""
    for block in (piece.block for piece in pieces if piece.block.language == PROSE):
        for code in _ONE_LINER.findall(block.text) or map("".join, _INLINE.findall(block.text)):
            if not syntax.error_message(code):
                yield Piece(block=replace(block, language=INLINE), code=f"{code}\n")


def comments_in(code: str) -> list[str]:
    return [line.partition("#")[2].strip() for line in code.split("\n") if "#" in line]


def is_about_versions(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and bool(_ABOUT_VERSIONS.search(ast.unparse(node)))


def _first_valid(text: str, *mended: str) -> str:
    """Return the first of these that is valid Python, or else the text as it is."""
    return next(filterfalse(syntax.error_message, (text, *mended)), text)


def _closed(text: str) -> str:
    """Add the last of several closing brackets, which is easily lost in copying."""
    return re.sub(r"(?<=[)\]}])\s*\Z", ")\n", text)


def _as_typed(text: str) -> str:
    """Remove a margin that only some lines have, and Markdown's escape before a comment."""
    margin = len(text) - len(text.lstrip(" "))
    return re.sub(r"(?m)^( *)\\#", r"\1#", re.sub(rf"(?m)^ {{0,{margin}}}", "", text))


def _may_be_code(block: Block, text: str) -> bool:
    calls_a_module = re.match(r"[a-z]\w*\.[\w.]+\(", text)
    return block.language in _UNSPECIFIED | _PYTHON - {"cell"} and bool(
        _IMPORT_LINE.search(text) or calls_a_module
    )


def _first_prompt(text: str) -> re.Match[str] | None:
    """Find the prompt that starts a transcript. In valid Python, `>>>` is inside a string."""
    prompts = r">>>[ \w]|In \[\d*\]: " if syntax.error_message(text) else r"In \[\d*\]: "
    return re.search(rf"^({prompts})", text, re.MULTILINE)


def _with_prompts(typed: re.Match[str]) -> str:
    lines = filter(str.strip, typed[0].splitlines(keepends=True))
    return "".join(("... " if line[0] in " )]}" else ">>> ") + line for line in lines)


def _is_a_script(text: str) -> bool:
    """Tell whether the text is Python, whatever language its fence names."""
    return bool(_IMPORT_LINE.search(text)) and not syntax.error_message(text)


def _is_cell(text: str) -> bool:
    """Tell whether the text is Python that starts with a shell line, as a notebook cell may."""
    return text.lstrip()[:1] in "!%" or not syntax.error_message(
        re.sub(r"(?m)^pip3? install .*", "", text) or "?"
    )


def _shell_pieces(block: Block, text: str) -> Iterator[Piece]:
    scripts: dict[str, str] = {}
    for command in shell.commands(text):
        if command.file and command.file[0].endswith(".py"):
            scripts[command.file[0]] = command.file[1]
        code = textwrap.dedent(command.code(scripts)).strip("\n")
        code += "\n" if code else ""
        yield Piece(
            block=block,
            code=code,
            broken=syntax.error_message(code),
            non_code="" if command.file else command.output,
            shown=command.output if command.runs_python and "-m" not in command.words else "",
            file=command.file,
            installs=tuple(command.installs),
            variables=command.variables if command.runs_python or not command.words else {},
        )


def _python_pieces(block: Block, text: str) -> Iterator[Piece]:
    """Yield the pieces of a block that may be Python, splitting off magics and pasted logs."""
    code = re.sub(r"(?m)^i?python[\d.]* *\n", "", text)  # The command that opened the prompt.
    changes, output = list[str](), plain(block.output)
    if syntax.error_message(code):
        code = re.sub(r"(?m)^(?=pip3? install )", "!", code)
        lines = [magic[2] for magic in _MAGIC.finditer(code) if magic[2]]
        yield from _shell_pieces(
            block, "\n".join(re.sub("^%env ", "export ", line) for line in lines)
        )
        code = _MAGIC.sub(lambda magic: magic[1] + ("pass" if magic[1] and magic[2] else ""), code)
        changes += ["left out the notebook's lines for the shell"] if lines else []
        code = code.strip("\n") + "\n"
    if (
        syntax.error_message(code)
        and (log := LOG.search(code))
        and not syntax.error_message(code[: log.start()] or "?")
    ):
        # The code was pasted together with its error.
        code, output = code[: log.start()].rstrip() + "\n", code[log.start() :]
    if broken := syntax.error_message(code):
        is_script = _IMPORT_LINE.search(code) and not LOG.search(code)
        yield Piece(
            block=block,
            code=code if is_script else "",
            broken=broken if is_script else "",
            non_code=text,
        )
        return
    body = syntax.parse(code).body
    if not any(isinstance(node, _ACTIVE_NODES) for top in body for node in ast.walk(top)):
        # This is a printed value that happens to be valid Python.
        yield Piece(block=block, non_code=output if block.language == "cell" else text)
        return
    comments = comments_in(code)
    if (installs := plain_dependencies(code, block.place)) is not None:
        code = without_header(code)
    stated = [f"{_package(m['name'], code)} {m['version']}" for m in _VERSION_CHECK.finditer(code)]
    if stated:  # Every other release would fail it.
        code = _VERSION_CHECK.sub("pass", code)
        changes.append("left out the assertion of a version")
    non_code = "\n".join([*comments, *stated, output])
    one_value = len(body) == 1 and isinstance(body[0], ast.Expr) and block.language != "cell"
    if one_value or (block.language not in _PYTHON and not _IMPORT_LINE.search(code)):
        non_code = text  # It may be output, such as `ValueError: f(x)` or `tensor([1.])`.
    yield Piece(
        block=block,
        code=code,
        non_code=non_code,
        shown=output,
        installs=installs or (),
        changes=tuple(changes),
    )


_ACTIVE_NODES = (
    ast.Call
    | ast.Assign
    | ast.AugAssign
    | ast.Assert
    | ast.Attribute
    | syntax.Import
    | syntax.Function
    | ast.ClassDef
)


def _transcript(block: Block, text: str) -> Piece:
    """Turn a session at a Python or IPython prompt into a script.

    The script ends at the first error, since what follows is the reporter's workaround.
    """
    try:
        examples = doctest.DocTestParser().get_examples(_as_doctest(text))
    except ValueError as error:
        return Piece(block=block, code=text, broken=str(error), non_code=text)
    code, shown, non_code, before_error, changes = "", [], [], None, []
    for example in examples:
        source, errors = _MAGIC.sub(r"\1", example.source), errors_in(example.want)
        if errors and errors[-1].kind in {"NameError", "SyntaxError", "IndentationError"}:
            continue  # The reporter made a typo.
        if (closed := _first_valid(source, _closed(source))) != source:
            source, changes = closed, [_CLOSED]
        if broken := syntax.error_message(source):
            return Piece(block=block, code=code + source, broken=broken, non_code=text)
        failed = errors or "Traceback (most" in example.want
        if any(map(is_about_versions, syntax.parse(source).body)):
            modules = re.findall(r"(\w+)\.__version__", source)[:1]
            non_code += [f"{_package(module, text)} {example.want}" for module in modules]
        elif example.want.strip():
            non_code.append(example.want)
            if not failed:
                shown.append(example.want)
        before_error, code = code if failed else None, code + source
        if failed:
            break
    typed = "\n".join(example.source for example in examples)
    installs = [word for command in shell.commands(typed) for word in command.installs]
    return Piece(
        block=block,
        code=code.strip("\n") + "\n",
        non_code="".join(non_code),
        shown="".join(shown),
        before_error=before_error,
        installs=tuple(installs),
        changes=tuple(changes),
    )


def _package(name: str, code: str) -> str:
    """Return the package behind a module's name or alias, such as numpy for `np`."""
    imports = f"{code}\n{ecosystem.CONVENTIONAL.get(name, '')}"
    module = next(iter(re.findall(rf"import (\w+) as {name}\b", imports)), name)
    return ecosystem.IMPORTS.get(module, [module])[0]


def _as_doctest(text: str) -> str:
    """Convert IPython's prompts to Python's, and drop blank lines, which would end an output."""
    text = re.sub(r"(?m)^In \[\d*\]: *", ">>> ", text)
    text = re.sub(r"(?m)^ *\.\.\.: ?", "... ", text)
    text = re.sub(r"(?m)^Out ?\[\d*\]: ?", "", text).replace("# doctest:", "#")
    text = re.sub(r"(?m)^\.\.\.(?=[/\\])", "", text)  # A shortened path is no prompt.
    lines = (re.sub(r"^(>>>|\.\.\.)(?=[^\s.])", r"\1 ", line) for line in text.split("\n"))
    return "\n".join(_continued(filter(str.strip, lines))) + "\n"


def _continued(lines: Iterable[str]) -> Iterator[str]:
    """Add `...` to the lines that continue a statement without it, as pasted ones do."""
    typed, pasted = "", False
    for line in lines:
        if line.startswith((">>>", "...")):
            typed, pasted = ("" if line[0] == ">" else typed) + f"{line[4:]}\n", False
        elif line[0] in " )]}" and typed and (pasted or syntax.error_message(typed)):
            typed, pasted = f"{typed}{line}\n", True
            yield f"... {line}"
            continue
        else:
            typed = ""
        yield line
