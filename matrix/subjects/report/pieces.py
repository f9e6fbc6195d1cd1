"""What each block holds: code, what that printed, commands for the shell, or only text."""

import ast
import doctest
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from matrix.core.utils import syntax
from matrix.core.utils.text import plain
from matrix.subjects.report import shell
from matrix.subjects.report.blocks import PROSE, Block
from matrix.subjects.report.symptoms import errors_in

_SHELLS = {"sh", "bash", "zsh", "shell", "console", "shell-session", "powershell", "cmd"}
_PYTHON = {"py", "python", "python3", "py3", "ipython", "ipython3", "pycon", "cell"}
_UNSAID = {"", "text", "txt", "plaintext", "none", "log", *_SHELLS}
_OPENING = re.compile(r"^(import [\w.]+( as \w+)?\s*([,;#]|$)|from [\w.]+ import )", re.MULTILINE)
_LOG = re.compile(
    r'^\s*(Traceback \(most|File ["~/<]|diff --git|@@ |Cell In)|^-+> \d', re.MULTILINE
)
_MAGIC = re.compile(
    r"^( *)(?:%%?(?:time|timeit|capture)(?: -\w ?\d+)* ?|([!%]+[a-z].*))", re.MULTILINE
)
_ABOUT_VERSIONS = re.compile(
    r"__version__|\bversion\(|sys\.version|show_(runtime|versions|config)|collect_env|platform\.\w+\("
)
_PRINTS = re.compile(
    r"#\s*(?:(?:it |this )?(?:prints|outputs?|gives|returns|result|got)\b:?|[-=]>)\s*(\S.*)", re.I
)


@dataclass(frozen=True, kw_only=True)
class Piece:
    block: Block
    code: str = ""
    broken: str = ""
    """Why its code is not valid Python."""
    said: str = ""
    """All that is not code, where an error or a version may be quoted."""
    shown: str = ""
    """What the code printed for the reporter."""
    ran: bool = False
    """It is shown with what it gave, as at a prompt."""
    file: tuple[str, str] | None = None
    installs: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    changes: tuple[str, ...] = ()
    """How the code differs from what was posted."""

    @property
    def imports(self) -> bool:
        return bool(self.broken) or any(syntax.imports(syntax.parse(self.code)))


def pieces_of(block: Block) -> Iterator[Piece]:
    text = textwrap.dedent(block.text).strip("\n") + "\n"
    if block.language == PROSE:
        yield Piece(block=block, said=block.text)
    elif saved := re.match(r"%%(?:writefile|file) +(\S+)\n", text):
        yield Piece(block=block, file=(saved[1], text[saved.end() :]))
    elif prompt := re.search(r"^(>>> |In \[\d*\]: )", text, re.MULTILINE):
        yield from _commands(block, text[: prompt.start()])
        yield _transcript(block, text[prompt.start() :])
    elif block.language in _UNSAID | _PYTHON and shell.is_shell(text) and not _is_cell(text):
        yield from _commands(block, text)
    elif block.language in _UNSAID | _PYTHON:
        yield from _python(block, text)
    else:
        yield Piece(block=block, said=text)


def is_about_versions(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and bool(_ABOUT_VERSIONS.search(ast.unparse(node)))


def _is_cell(text: str) -> bool:
    """Python that starts with a line for the shell."""
    return text.lstrip()[:1] in "!%" or not syntax.fault(
        re.sub(r"(?m)^pip3? install .*", "", text) or "?"
    )


def _commands(block: Block, text: str) -> Iterator[Piece]:
    for command in shell.commands(text):
        code = textwrap.dedent(command.code).strip("\n") + "\n" if command.code else ""
        yield Piece(
            block=block,
            code=code,
            broken=syntax.fault(code),
            said="" if command.file else command.output,
            shown=command.output if command.runs_python and "-m" not in command.words else "",
            ran=True,
            file=command.file,
            installs=tuple(command.installs),
            variables=command.variables if command.runs_python or not command.words else {},
        )


def _python(block: Block, text: str) -> Iterator[Piece]:
    code, changes, output = text, list[str](), plain(block.output)
    if syntax.fault(code):
        code = re.sub(r"(?m)^(?=pip3? install )", "!", code)
        lines = [found[2] for found in _MAGIC.finditer(code) if found[2]]
        yield from _commands(block, "\n".join(re.sub("^%env ", "export ", line) for line in lines))
        code = _MAGIC.sub(lambda found: found[1] + ("pass" if found[1] and found[2] else ""), code)
        changes += ["left out the notebook's lines for the shell"] if lines else []
        code = code.strip("\n") + "\n"
    if (
        syntax.fault(code)
        and (log := _LOG.search(code))
        and not syntax.fault(code[: log.start()] or "?")
    ):
        code, output = (
            code[: log.start()].rstrip() + "\n",
            code[log.start() :],
        )  # pasted with its error
    if broken := syntax.fault(code):
        meant = _OPENING.search(code) and not _LOG.search(code)
        yield Piece(
            block=block, code=code if meant else "", broken=broken if meant else "", said=text
        )
        return
    body = syntax.parse(code).body
    if not any(isinstance(node, _DOING) for top in body for node in ast.walk(top)):
        yield Piece(
            block=block, said=output if block.language == "cell" else text
        )  # a value that was printed
        return
    comments = [line.partition("#")[2].strip() for line in code.split("\n") if "#" in line]
    shown = output or "\n".join(_PRINTS.findall(code) if "print" in code else ())
    if output and block.language == "cell" and not errors_in(output):
        code = _echoing(code)
    said = "\n".join([*comments, output])
    if block.language not in _PYTHON and not _OPENING.search(code):
        said = text  # such as `ValueError: f(x)`, or `tensor([1.])`
    yield Piece(
        block=block, code=code, said=said, shown=shown, ran=bool(output), changes=tuple(changes)
    )


_DOING = (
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
    """It ends with its first error: what follows that is the reporter's way around it."""
    try:
        examples = doctest.DocTestParser().get_examples(_as_doctest(text))
    except ValueError as error:
        return Piece(block=block, code=text, broken=str(error), said=text)
    code, shown, said, echoed = "", [], [], False
    for example in examples:
        source, errors = _MAGIC.sub(r"\1", example.source), errors_in(example.want)
        if errors and errors[-1].kind in {"NameError", "SyntaxError", "IndentationError"}:
            continue  # a slip of the reporter's
        if broken := syntax.fault(source):
            return Piece(block=block, code=code + source, broken=broken, said=text)
        failed = errors or "Traceback (most" in example.want
        if any(map(is_about_versions, syntax.parse(source).body)):
            said += [
                f"{name} {example.want}" for name in re.findall(r"(\w+)\.__version__", source)[:1]
            ]
        elif example.want.strip():
            said.append(example.want)
            if not failed:
                shown.append(example.want)
                echoed |= source != (source := _echoing(source))
        code += source
        if failed:
            break
    installs = [
        w for each in shell.commands("\n".join(e.source for e in examples)) for w in each.installs
    ]
    return Piece(
        block=block,
        code=code.strip("\n") + "\n",
        said="".join(said),
        shown="".join(shown),
        ran=True,
        installs=tuple(installs),
        changes=("added print(repr(...)) where the transcript shows a value",) if echoed else (),
    )


def _as_doctest(text: str) -> str:
    """IPython's prompts become Python's. An empty line would end an output, so it goes."""
    text = re.sub(r"(?m)^In \[\d*\]: ?", ">>> ", text)
    text = re.sub(r"(?m)^ *\.\.\.: ?", "... ", text)
    text = re.sub(r"(?m)^Out ?\[\d*\]: ?", "", text).replace("# doctest:", "#")
    lines = (re.sub(r"^(>>>|\.\.\.)(?=[^\s.])", r"\1 ", line) for line in text.split("\n"))
    return "\n".join(filter(str.strip, lines)) + "\n"


def _echoing(source: str) -> str:
    """A prompt shows the value of a last expression, and a script must print it."""
    last = next(reversed(syntax.parse(source).body), None)
    if not isinstance(last, ast.Expr):
        return source
    text = ast.get_source_segment(source, last) or "print("
    before, _, after = source.rpartition(text)
    value = f"({text})" if isinstance(last.value, ast.Tuple) else text
    echoed = f"{before}print(repr({value})){after}"
    return source if text.startswith("print(") or syntax.fault(echoed) else echoed


def with_outputs(pieces: Sequence[Piece]) -> list[Piece]:
    """A block that is introduced as output is what the code before it printed."""
    found = list(pieces)
    last = None
    for number, piece in enumerate(pieces):
        block = piece.block
        told = re.search(
            r"(?i)\b(outputs?|print(s|ed)?|results?|gives|get|got|actual)\b", block.intro
        )
        if piece.code and piece.said != textwrap.dedent(block.text).strip("\n") + "\n":
            last = number
        elif last is not None and block.language != PROSE and not found[last].shown:
            hoped = re.search(
                r"(?i)expect|should|correct\b|before|workaround", f"{block.heading} {block.intro}"
            )
            if "print" in found[last].code and (piece.shown or told) and not hoped:
                found[last] = replace(found[last], shown=piece.said)
    return found
