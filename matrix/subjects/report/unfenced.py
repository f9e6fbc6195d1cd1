"""Find code blocks in text without fences. Code extends as far as Python's parser accepts it."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from matrix.core.utils import syntax
from matrix.errors import InputError

_BUDGET = 10 * 10**6
"""The number of characters that may be parsed for one report, over all attempts."""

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
_QUOTES_SOURCE = re.compile(r'\s*File ["~/<].*\d|.*:\d+: \w*Warning:')
"""A traceback or warning line, after which the next line is quoted source and not a script."""


class RawBlock(NamedTuple):
    """A block, with the indices of its first and last lines."""

    first: int
    last: int
    language: str | None
    """The block's language, or None for a line of prose."""
    text: str


def looks_like_code(line: str) -> bool:
    return bool(_CODE.match(line.strip()[:500]))


class Scanner:
    """A splitter of unfenced text into blocks, with a limit on the total parsing work."""

    def __init__(self, where: str) -> None:
        self._where, self._budget = where, _BUDGET

    def scan(self, lines: Sequence[str]) -> Iterator[RawBlock]:
        at = free = 0
        while at < len(lines):
            line = lines[at].strip()
            block = self._block_at(lines, at, free) if line else None
            if block:
                yield block
                at = free = block.last + 1
                continue
            if line and not _leads_code(lines, at):
                yield RawBlock(at, at, None, line)
                free = at + 1
            at += 1

    def _block_at(self, lines: Sequence[str], at: int, free: int) -> RawBlock | None:
        """Return the block at line `at`, if any. It may take in comments from line `free` on."""
        line, before = lines[at].strip(), lines[at - 1] if at else ""
        if opening := _QUOTES.match(line):
            return self._quoted_block(lines, at, opening)
        if _PROMPT.match(line):
            return _block(lines, at, _session_end(lines, at), "")
        if looks_like_code(line) and not _QUOTES_SOURCE.match(before[:500]):
            comments = takewhile(lambda n: lines[n].strip(), range(at - 1, free - 1, -1))
            if block := self._code_block(lines, min(comments, default=at), at):
                return block
        if _indent(lines[at]) >= 2 and not before.strip() and not re.match(r"[-*\u2022] |#", line):
            inside = takewhile(lambda n: _indent(lines[n]) >= 2, range(at, len(lines)))
            earlier = filter(str.strip, lines[:at][-50:])
            if _indent(lines[at]) > min(map(_indent, earlier), default=9):
                return _block(lines, at, max(inside), "text")
        return None

    def _quoted_block(
        self, lines: Sequence[str], at: int, opening: re.Match[str]
    ) -> RawBlock | None:
        """Return a block between quotes or backticks that were typed in place of a fence."""
        rest = lines[at].strip()[opening.end() :]
        self._spend(len(lines) - at)
        for last in range(at + (not rest), len(lines)):
            if not lines[last].rstrip().endswith(opening[1]):
                continue
            text = "\n".join([rest, *lines[at + 1 : last + 1]]).rstrip().removesuffix(opening[1])
            # After an odd number of quotes, these close a string in the code and not the block.
            if "`" in opening[1] or text.count(opening[1]) % 2 == 0:
                return RawBlock(
                    at, last, opening[2].lower(), textwrap.dedent(text).strip("\n") + "\n"
                )
        return None

    def _code_block(self, lines: Sequence[str], first: int, at: int) -> RawBlock | None:
        """Return the Python block that starts at line `first`, whose first statement is at `at`.

        If code continues where the parser stops, the block takes in that broken code too, so that
        its valid start is not run alone.
        """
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
        return RawBlock(first, first + end - 1, "python", "\n".join(rest[:end]).strip("\n") + "\n")

    def _parsed_lines(self, lines: Sequence[str]) -> int:
        """Return how many leading lines are Python, up to the first statement that is prose."""
        end = len(lines)
        while end:
            self._spend(len(text := "\n".join(lines[:end])))
            try:
                body = syntax.parse_uncached(text).body
            except SyntaxError as error:
                end = min(end, error.lineno or end) - 1
            else:
                code = list(takewhile(lambda node: not _is_prose_statement(node), body))
                return (code[-1].end_lineno or 0) if code else 0
        return 0

    def _spend(self, amount: int) -> None:
        self._budget -= amount + 100
        if self._budget < 0:
            raise InputError(
                f"{self._where} is too long to search for code; put fences around the script"
            )


def _block(lines: Sequence[str], first: int, last: int, language: str) -> RawBlock:
    return RawBlock(
        first, last, language, textwrap.dedent("\n".join(lines[first : last + 1])) + "\n"
    )


def _session_end(lines: Sequence[str], at: int) -> int:
    """Return a prompt session's last line. It passes a blank line only if a prompt follows."""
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
    """Tell whether a line is a comment with only other comments between it and code."""
    following = (line.strip() for line in lines[at : at + 60])
    after = next((line for line in following if not re.match(r"#( |!|$)", line)), "")
    return looks_like_code(after) and lines[at].strip().startswith("#")


def _end_of_margin(lines: Sequence[str], first: int, margin: int) -> int:
    """Return the first line that is indented less than `margin`, outside a triple-quoted string."""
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
    """Tell whether a line only starts like code, as `f() then fails` does."""
    return bool(re.search(r"\) [a-z]+ [a-z]+", line[:500])) and not re.search(
        r" (if|for|as|and|or|in|is) ", line
    )


def _is_prose_statement(node: ast.stmt) -> bool:
    """Tell whether a statement is prose that parses: `Triage`, `cc @someone`, `Output: none`."""
    if isinstance(node, ast.AnnAssign):
        return node.value is None
    if not isinstance(node, ast.Expr) or isinstance(node.value, ast.Constant | ast.JoinedStr):
        return isinstance(node, ast.Expr) and not isinstance(getattr(node.value, "value", ""), str)
    return not any(
        isinstance(child, ast.Call | ast.Attribute | ast.Subscript) for child in ast.walk(node)
    )


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
