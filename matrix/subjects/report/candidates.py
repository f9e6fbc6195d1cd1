"""Group a report's pieces of code into candidate scripts.

The report's prose may raise a doubt about a script, but never chooses one.
"""

import ast
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from matrix.core import ecosystem
from matrix.core.utils import names, syntax
from matrix.subjects.report.pieces import Piece, is_about_versions
from matrix.subjects.report.saved import writes_input_of

_ALTERNATIVE = re.compile(
    r"(?i)work(s|ed|around)|instead|\bfix|alternativ|compar|whereas|avoid"
    r"|\b(as usual|as expected|fine)\b"
)


@dataclass
class Candidate:
    """One script of a report, made of one or more pieces of code."""

    pieces: list[Piece]
    preparation: "Candidate | None" = None
    """An earlier script that writes a file which this one reads."""
    repeats: list[Piece] = field(default_factory=list)
    """The later pieces that only show its code again."""

    @property
    def shown(self) -> str:
        """The output that it gave the reporter, unless they show another for another release."""
        own = "\n".join(piece.shown for piece in self.pieces)
        return own if all(each.shown in own for each in self.repeats) else ""

    @property
    def broken(self) -> str:
        return self.pieces[0].broken

    @property
    def code(self) -> str:
        return _code(self.pieces)

    @property
    def last_line(self) -> str:
        return self.code.strip().rpartition("\n")[2]

    @property
    def is_active(self) -> bool:
        """Whether it does more than import modules and print versions, or fails in doing that."""
        fails = self.pieces[-1].before_error is not None
        return bool(self.broken) or fails or _does_something(self.code)

    @property
    def is_alternative(self) -> bool:
        """Whether it is introduced as something that works."""
        return _is_alternative(self.pieces[-1])

    @property
    def place(self) -> str:
        return " and ".join(dict.fromkeys(piece.block.place for piece in self.pieces))


class Candidates:
    """The scripts that a report holds, and the code that belongs to none of them."""

    def __init__(self, pieces: Sequence[Piece], installed: Container[str]) -> None:
        """Group the pieces. `installed` holds the modules that the report's commands install."""
        self._installed = installed
        self._candidates: list[Candidate] = []
        self.loose: list[Piece] = []
        """Code that is part of no script, such as an excerpt of the package or a printed value."""
        for piece in [each for each in pieces if each.code]:
            if piece.broken:
                self._candidates.append(Candidate([piece]))
            elif repeated := [each for each in self._candidates if _repeats(piece, each)]:
                repeated[0].repeats.append(piece)
            else:
                self._assign(piece)
        active = [each for each in self._candidates if each.is_active]
        self.scripts = active or self._candidates[:1]
        for earlier, later in combinations([each for each in active if not each.broken], 2):
            if writes_input_of(earlier.code, later.code):
                later.preparation = earlier

    def may_be_a_workaround(self, script: Candidate) -> bool:
        """Tell whether a script is introduced as a workaround, and loose code may be the bug."""
        return bool(self.loose) and script.is_alternative

    def continuations(self, script: Candidate) -> list[Piece]:
        """Return the loose pieces that use names which the script defines.

        Such pieces cannot be run, so the script may be only the setup for the bug.
        """
        own = _own_names(script.code)
        return [piece for piece in self.loose if own & _needs(piece.code)]

    def _assign(self, piece: Piece) -> None:
        """Add a piece to the script whose names it uses, to a new script, or to `loose`."""
        helpers = [each for each in self.loose if _needs(piece.code) & _defines(each.code)]
        added = [*helpers, piece]
        needs = _needs(_code(added))
        earlier = self._continued_script(piece, needs)
        unknown = needs - _provides(earlier, piece, needs) if earlier else needs
        modules = {name for name in unknown if is_module(name, _code(added), self._installed)}
        # The reporter did run a transcript, so its other names may be the package's own.
        was_run = piece.shown or piece.before_error is not None
        is_complete = unknown == modules or (was_run and (modules or earlier))
        runnable = is_complete and (earlier or modules) and not _only_defines(piece.code)
        if not (runnable or piece.imports or piece.block.language == "cell"):
            self.loose.append(piece)
            return
        self.loose = [each for each in self.loose if each not in helpers]
        if not earlier:
            self._candidates.append(Candidate(added))
        elif (code := earlier.pieces[-1].before_error) is not None:
            without_error = replace(earlier.pieces[-1], code=code, before_error=None)
            self._candidates.append(Candidate([*earlier.pieces[:-1], without_error, *added]))
        elif _is_separate_script(piece, earlier, needs):
            setup = earlier.pieces[:-1]
            enough = _is_alternative(piece) and setup and needs - unknown <= _defines(_code(setup))
            self._candidates.append(Candidate([*(setup if enough else earlier.pieces), *added]))
        else:
            earlier.pieces += added

    def _continued_script(self, piece: Piece, needs: set[str]) -> Candidate | None:
        """Return the latest valid script that the piece continues, if there is one."""
        valid = [script for script in reversed(self._candidates) if not script.broken]
        if piece.block.language == "cell":  # All the cells of a notebook make one script.
            return next(
                (script for script in valid if script.pieces[0].block.language == "cell"), None
            )
        return next((script for script in valid if _provides(script, piece, needs)), None)


def is_module(name: str, code: str, installed: Container[str]) -> bool:
    """Tell whether an undefined name is a module whose import was left out, such as `np`."""
    dotted = re.search(rf"(?<![\w.]){name}\.\w", code)
    known = name in ecosystem.IMPORTS or name in installed or syntax.is_standard(name)
    return bool(dotted) and (known or name in ecosystem.CONVENTIONAL)


def _provides(script: Candidate, piece: Piece, needs: set[str]) -> set[str]:
    """Return the names that a script has for a later piece. With `import *` it may have them all.

    That does not hold for bare expressions, which may as well be its output.
    """
    is_code = piece.shown or re.search(r"(?m)^(\w+ = |print\()", piece.code)
    return needs if is_code and "import *" in script.code else needs & _defines(script.code)


def _is_separate_script(piece: Piece, earlier: Candidate, needs: set[str]) -> bool:
    """Tell whether a piece starts a script of its own, as the earlier one may be complete.

    That is so if the piece is offered as an alternative, or shares only imports with that script.
    """
    if piece.block.language == "cell" or not _does_something(earlier.code):
        return False
    ends_like_a_script = isinstance(syntax.parse(earlier.code).body[-1], ast.Expr | ast.Assert)
    return _is_alternative(piece) or (ends_like_a_script and not needs & _own_names(earlier.code))


def _is_alternative(piece: Piece) -> bool:
    return bool(_ALTERNATIVE.search(f"{piece.block.heading} {piece.block.intro}"))


def _repeats(piece: Piece, candidate: Candidate) -> bool:
    """Tell whether a piece is the candidate's script again, or lines quoted from it."""
    if candidate.broken or piece.block.language == "cell":
        return False
    if candidate.pieces[0].block.is_under_expected and not piece.block.is_under_expected:
        return False  # The report first shows what its code should do.
    if piece.imports and _does_something(piece.code):
        return ast.dump(syntax.parse(piece.code)) == ast.dump(syntax.parse(candidate.code))
    return all(line.strip() in candidate.code for line in piece.code.split("\n"))


def _code(pieces: Sequence[Piece]) -> str:
    return "\n".join(piece.code for piece in pieces)


def _needs(code: str) -> set[str]:
    return names.undefined(syntax.parse(code))


def _defines(code: str) -> set[str]:
    return names.defined(syntax.parse(code))


def _own_names(code: str) -> set[str]:
    """Return the names that the code defines other than by an import."""
    body = [node for node in syntax.parse(code).body if not isinstance(node, syntax.Import)]
    return names.defined(ast.Module(body, []))


def _only_defines(code: str) -> bool:
    tree = syntax.parse(code)
    defining = all(isinstance(node, syntax.Function | ast.ClassDef) for node in tree.body)
    return defining and not syntax.is_pytest_file(tree)


def _does_something(code: str) -> bool:
    """Tell whether the code does more than import modules and print versions."""
    body = syntax.parse(code).body
    return not all(isinstance(node, syntax.Import) or is_about_versions(node) for node in body)
