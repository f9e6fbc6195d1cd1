"""Split a report into blocks of code and prose: from Markdown, mail, plain text or a notebook."""

import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from matrix.core.utils import syntax
from matrix.core.utils.mail import read_mail
from matrix.errors import InputError
from matrix.subjects.report.unfenced import Scanner

PROSE = "prose"
MOST_LINES = 20_000
_LONGEST_PROSE = 2_000

_QUOTING = re.compile(r"^ {0,3}(>(?!>> |>>$) ?){1,8}")
_TAGS = r"(</?(details|summary|pre|code|br|p)( [^<>\n]{0,80})?/?>){1,4}"
_OUTER_TAGS = re.compile(rf"^ *{_TAGS}|{_TAGS} *$")
"""HTML around a line. Inside one, it may be part of the code or its output."""
_LISTED_COMMAND = re.compile(r"^ *(?:\d+[.)]|[-*]) +(`?)((?:python[\d.]* -|pip3? install ).*)\1$")
_EDITING_MODE = re.compile(r"^\((ins|cmd)\) ?(?=>>>|\.\.\.)")
"""What readline shows before a prompt in vi mode."""
_GLUED_FENCE = re.compile(r"(.*[^\s`*+.-]) ?(```\w*)")
_HEADING = re.compile(
    r"\s*(?:#{1,6} +(.+)|\*\*([^*]{1,80})\*\*:?"
    r"|((?:Expected|Actual|Environment|Versions?|Steps to|Workaround)[\w ]{0,30}):?)\s*"
)


@dataclass(frozen=True, kw_only=True)
class Block:
    place: str
    """The block's position, such as `lines 3 to 9` or `cell 2`."""
    text: str
    language: str = ""
    """The language that the code fence names, or `PROSE` for one line of running text."""
    heading: str = ""
    intro: str = ""
    """The line of prose just before the block."""
    output: str = ""
    """The saved output of a notebook cell."""

    @property
    def is_under_expected(self) -> bool:
        """Whether its heading asks for what should happen, or for a workaround."""
        asks = re.match(r"(?i)\W*(expect|workaround|(what|describe)\b.*\bexpect)", self.heading)
        return bool(asks) and not re.search(r"(?i)actual|instead|happened", self.heading)


class Document(NamedTuple):
    subject: str
    blocks: list[Block]


def read_document(text: str, where: str) -> Document:
    """Return a report's blocks, and its subject if it is a mail. `where` names it in errors."""
    if where.lower().endswith(".ipynb") or re.match(r'\s*\{\s*"(cells|metadata|nbformat)"', text):
        return Document("", list(_with_context(_notebook_blocks(text, where))))
    subject, text = read_mail(text, where)
    return Document(subject, list(_with_context(_markdown_blocks(text, where))))


def _notebook_blocks(text: str, where: str) -> Iterator[Block]:
    import nbformat

    try:
        with warnings.catch_warnings(action="ignore"):
            notebook = nbformat.convert(nbformat.reader.reads(text), 4)
        for number, cell in enumerate(notebook.cells, start=1):
            place = f"cell {number}"
            if cell.cell_type == "code":
                output = "\n".join(map(_cell_output, cell.get("outputs", ())))
                yield Block(place=place, text=cell.source + "\n", language="cell", output=output)
            else:
                yield from (
                    replace(block, place=place) for block in _markdown_blocks(cell.source, where)
                )
    except (ValueError, LookupError, AttributeError, TypeError, nbformat.ValidationError) as error:
        raise InputError(
            f"{where} is no notebook that can be read ({error}); save it again"
        ) from None


def _cell_output(output: Any) -> str:
    if output.output_type == "error":
        return f"{output.ename}: {output.evalue}"
    return str(output.get("text") or output.get("data", {}).get("text/plain", ""))


def _markdown_blocks(text: str, where: str) -> Iterator[Block]:
    from markdown_it import MarkdownIt

    if text.count("\n") > MOST_LINES:
        raise InputError(f"{where} has over {MOST_LINES:,} lines; cut its logs")
    numbers, cleaned = zip(*_cleaned_lines(text), strict=True)
    lines = _without_unclosed_fences(cleaned)
    parser = MarkdownIt("commonmark").disable(["html_block", "code", "reference", "inline"])
    fences = [t for t in parser.parse("\n".join(lines)) if t.type == "fence" and t.map]
    scanner, done = Scanner(where), 0

    def between(start: int, end: int) -> Iterator[Block]:
        untagged = [_OUTER_TAGS.sub("", line) for line in lines[start:end]]
        for first, last, language, content in scanner.scan(untagged):
            place = _format_range(numbers[start + first], numbers[start + last])
            if language is None:
                yield Block(place=place, text=content[:_LONGEST_PROSE], language=PROSE)
            else:
                yield Block(place=place, text=content, language=language)

    for fence in fences:
        assert fence.map
        yield from between(done, fence.map[0])
        last = min(fence.map[0] + max(1, len(fence.content.splitlines())), len(lines) - 1)
        place = _format_range(numbers[min(fence.map[0] + 1, last)], numbers[last])
        language, _, rest = fence.info.strip().partition(" ")
        yield Block(place=place, text=fence.content, language=language.lower(), intro=rest)
        done = fence.map[1]
    yield from between(done, len(lines))


def _cleaned_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield numbered lines without a reply's `>` quoting, with every fence on its own line."""
    lines = _without_comments(text.replace("\xa0", " ")).split("\n")
    in_plain_fence = False  # There a line may really start with `>`, as in ONNX's text format.
    for number, posted in enumerate(lines, start=1):
        line = posted if in_plain_fence else _QUOTING.sub("", posted)
        line = _LISTED_COMMAND.sub(r"\2", _EDITING_MODE.sub("", line))
        bare = line.strip()
        in_plain_fence ^= line == posted and bare.count("```") == 1
        if bare.count("```") != 1 or "````" in bare:
            yield number, line
        elif re.match(r"```(import|from|>>>) ", bare):
            yield from ((number, "```"), (number, bare[3:]))
        elif len(line) < 2000 and (glued := _GLUED_FENCE.fullmatch(line.rstrip())):
            yield from ((number, glued[1]), (number, glued[2]))
        else:
            yield number, line


def _without_unclosed_fences(lines: Sequence[str]) -> list[str]:
    """Blank out each fence that is never closed, so that its code is found like unfenced code."""
    if any("````" in line for line in lines):  # A longer fence may hold shorter ones as text.
        return list(lines)
    fences = [n for n, line in enumerate(lines) if re.fullmatch(r" *```[^`]*", line)]
    unclosed, opening = set(), None
    for place, number in enumerate(fences):
        if opening is None:
            opening = number
            continue
        ran_into_prose = (len(fences) - place) % 2 == 0 and syntax.error_message(
            textwrap.dedent("\n".join(lines[opening + 1 : number]))
        )
        if lines[number].strip() != "```" or (ran_into_prose and "```py" in lines[opening]):
            unclosed.add(opening)
            opening = number
        else:
            opening = None
    if opening is not None and syntax.error_message(
        textwrap.dedent("\n".join(lines[opening + 1 :]))
    ):
        unclosed.add(opening)
    return ["" if number in unclosed else line for number, line in enumerate(lines)]


def _without_comments(text: str) -> str:
    """Blank out HTML comments, keeping the line numbers.

    An issue template's comments hold examples, which are not part of the report.
    """
    first, *parts = text.split("<!--")
    kept, fences = [first], first.count("```")
    for part in parts:
        comment, closed, after = part.partition("-->")
        inside_code = fences % 2 or kept[-1].endswith(("'", '"'))
        kept.append(
            "\n" * comment.count("\n") + after if closed and not inside_code else f"<!--{part}"
        )
        fences += kept[-1].count("```")
    return "".join(kept)


def _format_range(first: int, last: int) -> str:
    return f"line {first}" if first == last else f"lines {first} to {last}"


def _with_context(blocks: Iterator[Block]) -> Iterator[Block]:
    """Yield the blocks with their `heading` and `intro` filled in."""
    heading = intro = ""
    for block in blocks:
        if block.language == PROSE and (match := _HEADING.fullmatch(block.text)):
            heading = match[match.lastindex or 0].strip()
        yield replace(block, heading=heading, intro=f"{intro} {block.intro}".strip())
        intro = block.text if block.language == PROSE else ""
