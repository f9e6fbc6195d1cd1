"""Find the script in a bug report as it was posted: Markdown or mail, with logs around it."""

import ast
import builtins
import re
import textwrap

from matrix.errors import InputError
from matrix.intake.header import has_header
from matrix.plumbing import syntax

_PYTHON = {"", "py", "python", "python3", "pycon", "text"}
_OPENING = re.compile(r"(\s*#.*\n)*\s*(import [\w.]+|from [\w.]+ import )")


def script_in(text: str, where: str) -> tuple[str, list[str]]:
    """The one code block that is Python and imports something, and notes on what was not run.
    Never a guess between two."""
    blocks = list(dict.fromkeys(_blocks(text)))
    parsed = [block for block in blocks if _parses(block)]
    broken = [block for block in blocks if block not in parsed and _OPENING.match(block)]
    scripts = [block for block in parsed if any(syntax.imports(syntax.parse(block)))]
    # A block that only imports, or prints a version, describes the reporter's environment.
    scripts = [block for block in scripts if _does_something(block)] or scripts
    scripts = [block for block in scripts if has_header(block)] or scripts
    if len(scripts) > 1:
        starts = " and ".join(repr(block.partition("\n")[0][:40]) for block in scripts[:3])
        raise InputError(
            f"{where} holds {len(scripts)} scripts, which start {starts}; "
            "save the one that shows the bug as a .py file"
        )
    # A report shows the bug first, so what follows a broken script may be its workaround.
    if broken and not (scripts and blocks.index(scripts[0]) < blocks.index(broken[0])):
        raise InputError(f"{where}: its script is not valid Python; save the script as a .py file")
    if not scripts:
        raise InputError(f"{where}: no code block holds a script; save the script as a .py file")
    script = scripts[0]
    later = parsed[parsed.index(script) + 1 :]
    continued = any(_uses(block, script) for block in later)
    if continued and _only_defines(script):
        raise InputError(
            f"{where}: the script goes on in a later code block; join them in one .py file"
        )
    notes = ["a later code block uses the script's names, and was not run"] if continued else []
    if broken:
        notes.append("a later script is not valid Python, and was not run")
    return script, notes


def _blocks(text: str) -> list[str]:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").disable("html_block")
    tokens = parser.parse(_set_off(text))
    return [
        _without_prompts(textwrap.dedent(token.content.replace("\xa0", " ")).strip("\n")) + "\n"
        for token in tokens
        if token.type == "code_block"
        or (token.type == "fence" and token.info.lower().strip().partition(" ")[0] in _PYTHON)
    ]


def _set_off(text: str) -> str:
    """In mail, indented code may follow its sentence at once; Markdown wants an empty line."""
    if re.search(r"^[> ]*(```|~~~)", text, re.MULTILINE):
        return text
    start = r"^([^\s>].*)\n(?=(?: {4}|\t)\s*(?:import |from |# /// ))"
    return re.sub(start, r"\1\n\n", text, flags=re.MULTILINE)


def _without_prompts(block: str) -> str:
    """Nor a notebook's lines for the shell, such as `!pip install onnx`."""
    if not block.startswith(">>> "):
        return block if _parses(block) else re.sub(r"(?m)^(!|%%?)[a-z].*\n", "", block)
    return "\n".join(line[4:] for line in block.split("\n") if line.startswith((">>>", "...")))


def _parses(block: str) -> bool:
    try:
        syntax.parse(block)
    except (SyntaxError, ValueError):
        return False
    return True


def _does_something(block: str) -> bool:
    return any(
        not isinstance(node, syntax.Import)
        and not re.match(r"print\(.*__version__", ast.unparse(node))
        for node in syntax.parse(block).body
    )


def _only_defines(block: str) -> bool:
    kinds = syntax.Import | ast.FunctionDef | ast.ClassDef | ast.Assign
    return all(isinstance(node, kinds) for node in syntax.parse(block).body)


def _uses(block: str, script: str) -> bool:
    names = {node.id for node in ast.walk(syntax.parse(block)) if isinstance(node, ast.Name)}
    return any(re.search(rf"(?<![\w.]){name}\b", script) for name in names - set(dir(builtins)))
