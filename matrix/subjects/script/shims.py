"""Add shims that let an old script run on releases where a name that it uses was renamed."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from matrix.core import ecosystem
from matrix.core.utils import names, syntax
from matrix.core.utils.files import read_text
from matrix.errors import InputError

_HELPER = "_stand_ins"
OWN_SHIM = "_shim"
"""The prefix of the names under which the files from --shim are saved."""


@dataclass(frozen=True, kw_only=True)
class Shims:
    """The shims to add: the built-in ones if `ours`, and the `files` from --shim."""

    ours: bool
    files: Sequence[Path] = ()


@dataclass(kw_only=True)
class Draft:
    """A script that is being prepared to run, with notes on what was changed."""

    code: str
    files: dict[str, str] = field(default_factory=dict)
    """The text of the files to save next to the script, by name."""
    notes: list[str] = field(default_factory=list)

    def prepend(self, lines: Iterable[str], before: ast.stmt | None = None) -> None:
        """Insert lines above `before`, or else after the docstring and `__future__` imports."""
        body = syntax.parse(self.code).body
        documented = ast.get_docstring(syntax.parse(self.code)) is not None
        statements = [n for n in body[documented:] if getattr(n, "module", "") != "__future__"]
        node = before or next(iter(statements), None)
        first = (
            min(n.lineno for n in (node, *getattr(node, "decorator_list", ()))) if node else 10**9
        )
        text = self.code.split("\n")
        text[first - 1 : first - 1] = lines
        self.code = "\n".join(text)


def add_shims(draft: Draft, shims: Shims, quoted: str = "") -> None:
    """Add the user's shims and the built-in ones to a draft, with a note for every shim.

    A name that the `quoted` error mentions gets no shim, since its absence is the bug.
    """
    for path in shims.files:
        if fault := syntax.error_message(text := read_text(path)):
            raise InputError(f"--shim {path} is not valid Python ({fault}); correct it")
        draft.notes.append(f"the shims in {path.name} were run before the script")
        draft.files[f"{OWN_SHIM}{len(draft.files)}.py"] = text
    user_shims = [name.removesuffix(".py") for name in draft.files if name.startswith(OWN_SHIM)]
    uses: dict[str, ast.stmt] = {}
    for name, statement in names.dotted_uses(syntax.parse(draft.code)) if shims.ours else ():
        for old in [old for old in ecosystem.RENAMED if f"{name}.".startswith(f"{old}.")]:
            if not any(re.search(rf"['`.]{part}['`]", quoted) for part in old.split(".")[1:]):
                uses.setdefault(old, statement)
    if uses:
        calls = [f'stand_in("{old}", "{ecosystem.RENAMED[old]}")' for old in sorted(uses)]
        # The shims go just before their first use, so the script's imports keep their order.
        draft.prepend([f"from {_HELPER} import stand_in", *calls], next(iter(uses.values())))
        draft.files[f"{_HELPER}.py"] = read_text(
            Path(__file__).with_name("beside") / f"{_HELPER}.py"
        )
        draft.notes += [
            f"shim: {ecosystem.RENAMED[old]} for {old}, where that is missing" for old in uses
        ]
    if user_shims:
        draft.prepend(f"import {name}" for name in user_shims)
