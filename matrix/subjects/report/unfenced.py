"""Find the blocks in text that has no fences: code is as much as Python's own parser accepts."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from matrix.core.utils import syntax
from matrix.errors import InputError

_BUDGET = 10 * 10**6
"""Characters that may be handed to the parser, over all tries."""

_IMPORT = r"import [\w.]+( as \w+)?\s*([,;#]|$)|from [\w.]+ import "
_CODE = re.compile(
    rf"{_IMPORT}|(async )?(def|class) \w+ ?[(:]|(for|if|elif|while|with|except) .*:\s*(#.*)?$"
    r"|(try|else|except|finally):|@[\w.]+(\(|$)|(assert|return|raise) |[)\]}]"
    r"|[\w.]+(\[[^\]]*\])?(, ?[\w.]+){0,20}(: [\w.\[\]]+)? ?[-+*/|]?=[^=]|[a-zA-Z_][\w.]*\("
)
_PROMPT = re.compile(r">>> |In \[\d*\]: |\$ |[!%]?(uv )?pip3? install |python[\d.]* -")
_SESSION = re.compile(r">>>|\.\.\.|In \[\d*\]:|Out ?\[\d*\]:|\$ ")
_QUOTES = re.compile(
    r"(['\"\u00b4\u2018\u2019\u201c\u201d]{3}|`{1,2})(\w*$|(?=import |from \S+ import ))"
)
_ECHOES = re.compile(r'\s*File ["~/<].*\d|.*:\d+: \w*Warning:')
"""The line after one of these is quoted by a traceback or a warning."""


class Found(NamedTuple):
    first: int
    last: int
    language: str | None
    """None for a line of prose."""
    text: str


def looks_like_code(line: str) -> bool:
    return bool(_CODE.match(line.strip()[:500]))


class Scanner:
    def __init__(self, where: str) -> None:
        self._where, self._budget = where, _BUDGET

    def scan(self, lines: Sequence[str]) -> Iterator[Found]:
        at = free = 0
        while at < len(lines):
            line = lines[at].strip()
            found = self._block_at(lines, at, free) if line else None
            if found:
                yield found
                at = free = found.last + 1
                continue
            if line and not _leads_code(lines, at):
                yield Found(at, at, None, line)
                free = at + 1
            at += 1

    def _block_at(self, lines: Sequence[str], at: int, free: int) -> Found | None:
        line, before = lines[at].strip(), lines[at - 1] if at else ""
        if opening := _QUOTES.match(line):
            return self._quoted(lines, at, opening)
        if _PROMPT.match(line):
            return _block(lines, at, _session_end(lines, at), "")
        if looks_like_code(line) and not _ECHOES.match(before[:500]):
            comments = takewhile(lambda n: lines[n].strip(), range(at - 1, free - 1, -1))
            if found := self._code(lines, min(comments, default=at), at):
                return found
        if _indent(lines[at]) >= 2 and not before.strip() and not re.match(r"[-*\u2022] |#", line):
            inside = takewhile(lambda n: _indent(lines[n]) >= 2, range(at, len(lines)))
            if _indent(lines[at]) > min(
                map(_indent, filter(str.strip, lines[:at][-50:])), default=9
            ):
                return _block(lines, at, max(inside), "text")
        return None

    def _quoted(self, lines: Sequence[str], at: int, opening: re.Match[str]) -> Found | None:
        """Quotes that were typed for a fence."""
        rest = lines[at].strip()[opening.end() :]
        self._spend(len(lines) - at)
        for last in range(at + (not rest), len(lines)):
            inside = (
                [rest, *lines[at + 1 : last + 1]]
                if lines[last].rstrip().endswith(opening[1])
                else []
            )
            if inside:
                text = "\n".join(inside).rstrip().removesuffix(opening[1])
                if (
                    "`" in opening[1] or text.count(opening[1]) % 2 == 0
                ):  # and so not the end of a string in the code
                    return Found(
                        at, last, opening[2].lower(), textwrap.dedent(text).strip("\n") + "\n"
                    )
        return None

    def _code(self, lines: Sequence[str], first: int, at: int) -> Found | None:
        """If code goes on where the parser stops, it is broken: its start must not run alone."""
        margin = _indent(lines[at])
        rest = [line[margin:] if not line[:margin].strip() else line for line in lines[first:]]
        if margin:
            rest = rest[: _end_of_margin(lines, first, margin) - first]
        end = self._parsed_lines(rest)
        following = next((n for n in range(end, len(rest)) if _is_statement(rest[n])), None)
        broken = (
            following is not None
            and looks_like_code(rest[following])
            and not _is_prose(rest[following])
        )
        if broken and (end or re.match(_IMPORT, lines[at].strip())):
            assert following is not None
            end = next(
                (n for n in range(following, len(rest)) if _ends_broken_code(rest, n)), len(rest)
            )
        elif not end:
            return None
        while end < len(rest) and re.match(r"\s*#( |$)", rest[end]):
            end += 1
        return Found(first, first + end - 1, "python", "\n".join(rest[:end]).strip("\n") + "\n")

    def _parsed_lines(self, lines: Sequence[str]) -> int:
        """How many of them are Python, up to the first statement that is only words."""
        end = len(lines)
        while end:
            self._spend(len(text := "\n".join(lines[:end])))
            try:
                body = syntax.parse_once(text).body
            except SyntaxError as error:
                end = min(end, error.lineno or end) - 1
            else:
                code = list(takewhile(lambda node: not _is_words(node), body))
                return code[-1].end_lineno or 0 if code else 0
        return 0

    def _spend(self, amount: int) -> None:
        self._budget -= amount + 100
        if self._budget < 0:
            raise InputError(
                f"{self._where} is too long to search for code; put fences around the script"
            )


def _block(lines: Sequence[str], first: int, last: int, language: str) -> Found:
    return Found(first, last, language, textwrap.dedent("\n".join(lines[first : last + 1])) + "\n")


def _session_end(lines: Sequence[str], at: int) -> int:
    """A session at a prompt goes on over an empty line only if another prompt follows."""
    last = at
    for number in range(at + 1, len(lines)):
        line = lines[number].strip()
        if line and number > last + 1 and not _SESSION.match(line):
            break
        if (
            line
            and not _SESSION.match(lines[at].strip())
            and re.match(_IMPORT, line)
            and "install" in lines[last]
        ):
            break
        last = number if line else last
    return last


def _leads_code(lines: Sequence[str], at: int) -> bool:
    """A comment, with nothing but comments between it and code."""
    following = (line.strip() for line in lines[at : at + 60])
    after = next((line for line in following if not re.match(r"#( |!|$)", line)), "")
    return looks_like_code(after) and lines[at].strip().startswith("#")


def _end_of_margin(lines: Sequence[str], first: int, margin: int) -> int:
    """A line that is less indented ends the block, unless it is inside a long string."""
    quotes = 0
    for number in range(first, len(lines)):
        if lines[number].strip() and _indent(lines[number]) < margin and not quotes % 2:
            return number
        quotes += lines[number].count('"' * 3) + lines[number].count("'" * 3)
    return len(lines)


def _ends_broken_code(lines: Sequence[str], number: int) -> bool:
    line = lines[number]
    return bool(line[:1].strip()) and not lines[number - 1].strip() and not looks_like_code(line)


def _is_statement(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _is_prose(line: str) -> bool:
    """Such as `f() then fails`, which only starts like code."""
    return bool(re.search(r"\) [a-z]+ [a-z]+", line[:500])) and not re.search(
        r" (if|for|as|and|or|in|is) ", line
    )


def _is_words(node: ast.stmt) -> bool:
    """`Triage`, `cc @someone` and `Output: none` are all valid Python."""
    if isinstance(node, ast.AnnAssign):
        return node.value is None
    if not isinstance(node, ast.Expr) or isinstance(node.value, ast.Constant | ast.JoinedStr):
        return isinstance(node, ast.Expr) and not isinstance(getattr(node.value, "value", ""), str)
    return not any(
        isinstance(each, ast.Call | ast.Attribute | ast.Subscript) for each in ast.walk(node)
    )


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
