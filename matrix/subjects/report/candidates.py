"""Which pieces make one script, and which scripts a report offers. Words never choose one."""

import ast
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from matrix.core import ecosystem
from matrix.core.utils import names, syntax
from matrix.subjects.report.pieces import Piece, is_about_versions

_ALTERNATIVE = re.compile(r"(?i)work(s|ed|around)|instead|\bfix|alternativ|compar|whereas|avoid")


@dataclass
class Candidate:
    pieces: list[Piece]
    repeats: list[Piece] = field(default_factory=list)
    """Where the same script is given again."""

    @property
    def broken(self) -> str:
        return self.pieces[0].broken

    @property
    def code(self) -> str:
        return _code(self.pieces)

    @property
    def place(self) -> str:
        return " and ".join(dict.fromkeys(piece.block.place for piece in self.pieces))


class Candidates:
    def __init__(self, pieces: Sequence[Piece], installed: Container[str]) -> None:
        """`installed` are the modules that the report's own install lines bring."""
        self._installed = installed
        self._found: list[Candidate] = []
        self.loose: list[Piece] = []
        """Code that is part of no script: an excerpt of the package, or a printed value."""
        for piece in [each for each in pieces if each.code]:
            if piece.broken:
                self._found.append(Candidate([piece]))
            elif twin := next((each for each in self._found if _repeats(piece, each)), None):
                twin.repeats.append(piece)
            else:
                self._place(piece)
        doing = [each for each in self._found if each.broken or _does_something(each.code)]
        self.scripts = doing or self._found[:1]

    def may_be_a_workaround(self, script: Candidate) -> bool:
        """It is introduced as one, and other code may have been the bug."""
        return bool(self.loose) and _is_alternative(script.pieces[-1])

    def going_on(self, script: Candidate) -> list[Piece]:
        """Code that cannot be run and uses what it defines, so that it may be a mere setup."""
        own = _own_names(script.code)
        return [piece for piece in self.loose if own & _needs(piece.code)]

    def _place(self, piece: Piece) -> None:
        """A block that needs the names of an earlier one goes on from it."""
        helpers = [each for each in self.loose if _needs(piece.code) & _defines(each.code)]
        added = [*helpers, piece]
        needs = _needs(_code(added))
        earlier = self._earlier(piece, needs)
        unknown = needs - _defines(earlier.code) if earlier else needs
        modules = {name for name in unknown if is_module(name, _code(added), self._installed)}
        subject = unknown == modules and (earlier or modules) and not _only_defines(piece.code)
        if not (subject or piece.imports or piece.block.language == "cell"):
            self.loose.append(piece)
            return
        self.loose = [each for each in self.loose if each not in helpers]
        if not earlier:
            self._found.append(Candidate(added))
        elif _stands_beside(piece, earlier, needs):
            setup = earlier.pieces[:-1]
            enough = _is_alternative(piece) and setup and needs - unknown <= _defines(_code(setup))
            self._found.append(Candidate([*(setup if enough else earlier.pieces), *added]))
        else:
            earlier.pieces += added

    def _earlier(self, piece: Piece, needs: set[str]) -> Candidate | None:
        sound = [each for each in reversed(self._found) if not each.broken]
        if piece.block.language == "cell":  # a notebook is one script
            return next((each for each in sound if each.pieces[0].block.language == "cell"), None)
        return next((each for each in sound if needs & _defines(each.code)), None)


def is_module(name: str, code: str, installed: Container[str]) -> bool:
    """Whether a name that is never defined is one whose import people leave out."""
    dotted = re.search(rf"(?<![\w.]){name}\.\w", code)
    known = name in ecosystem.IMPORTS or name in installed or syntax.is_standard(name)
    return name in ecosystem.CONVENTIONAL or bool(dotted and known)


def _stands_beside(piece: Piece, earlier: Candidate, needs: set[str]) -> bool:
    """The earlier script may be whole without it: it is offered instead, or shares only imports."""
    if piece.block.language == "cell" or not _does_something(earlier.code):
        return False
    ends = isinstance(syntax.parse(earlier.code).body[-1], ast.Expr | ast.Assert)
    return _is_alternative(piece) or (ends and not needs & _own_names(earlier.code))


def _is_alternative(piece: Piece) -> bool:
    return bool(_ALTERNATIVE.search(f"{piece.block.heading} {piece.block.intro}"))


def _repeats(piece: Piece, candidate: Candidate) -> bool:
    """The piece is that script again, or lines that are quoted from it."""
    if candidate.broken or piece.block.language == "cell":
        return False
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
    """Those that it defines other than by an import."""
    body = [node for node in syntax.parse(code).body if not isinstance(node, syntax.Import)]
    return names.defined(ast.Module(body, []))


def _only_defines(code: str) -> bool:
    tree = syntax.parse(code)
    defining = all(isinstance(node, syntax.Function | ast.ClassDef) for node in tree.body)
    return defining and not syntax.is_pytest_file(tree)


def _does_something(code: str) -> bool:
    """More than to import, and to print versions."""
    body = syntax.parse(code).body
    return not all(isinstance(node, syntax.Import) or is_about_versions(node) for node in body)
