"""Let an old script run where a name that it uses has been renamed, and say so."""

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
"""How the names of the files from --shim start."""


@dataclass(frozen=True, kw_only=True)
class Shims:
    ours: bool
    files: Sequence[Path] = ()


@dataclass(kw_only=True)
class Draft:
    """A script on its way to being run."""

    code: str
    files: dict[str, str] = field(default_factory=dict)
    """To be saved beside it."""
    notes: list[str] = field(default_factory=list)

    def prepend(self, lines: Iterable[str], before: ast.stmt | None = None) -> None:
        """Before that statement, or else before the first that may follow another."""
        body = syntax.parse(self.code).body
        documented = ast.get_docstring(syntax.parse(self.code)) is not None
        free = [n for n in body[documented:] if getattr(n, "module", "") != "__future__"]
        node = before or next(iter(free), None)
        first = (
            min(n.lineno for n in (node, *getattr(node, "decorator_list", ()))) if node else 10**9
        )
        text = self.code.split("\n")
        text[first - 1 : first - 1] = lines
        self.code = "\n".join(text)


def add_shims(draft: Draft, shims: Shims, quoted: str = "") -> None:
    """A name that the `quoted` error misses gets none: there its absence is the bug."""
    for path in shims.files:
        if fault := syntax.fault(text := read_text(path)):
            raise InputError(f"--shim {path} is not valid Python ({fault}); correct it")
        draft.notes.append(f"the stand-ins of {path.name} were run before the script")
        draft.files[f"{OWN_SHIM}{len(draft.files)}.py"] = text
    own = [name.removesuffix(".py") for name in draft.files if name.startswith(OWN_SHIM)]
    uses: dict[str, ast.stmt] = {}
    for name, statement in names.dotted_uses(syntax.parse(draft.code)) if shims.ours else ():
        for old in [old for old in ecosystem.RENAMED if f"{name}.".startswith(f"{old}.")]:
            if not any(re.search(rf"['`.]{part}['`]", quoted) for part in old.split(".")[1:]):
                uses.setdefault(old, statement)
    if uses:
        calls = [f'stand_in("{old}", "{ecosystem.RENAMED[old]}")' for old in sorted(uses)]
        # As late as can be, so that the script's own imports and settings keep their order.
        draft.prepend([f"from {_HELPER} import stand_in", *calls], next(iter(uses.values())))
        draft.files[f"{_HELPER}.py"] = read_text(
            Path(__file__).with_name("beside") / f"{_HELPER}.py"
        )
        draft.notes += [
            f"stand-in: {ecosystem.RENAMED[old]} for {old}, where that is missing" for old in uses
        ]
    if own:
        draft.prepend(f"import {name}" for name in own)
