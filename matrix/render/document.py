"""A document of a few kinds of block, which renders for the terminal and as Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.text import Text

from matrix.core.utils.text import plural
from matrix.render.logs import excerpt, printable
from matrix.render.markdown import fence, fold, span, table
from matrix.render.terminal import STYLES
from matrix.render.wording import HistoryRow


class Fact(NamedTuple):
    label: str
    """Empty to continue the fact before it."""
    text: str
    quoted: bool = True
    """The text may hold a user's words or a run's output, so Markdown must show it as code."""


@dataclass(frozen=True)
class Section:
    """A heading and its facts. Either may be missing."""

    heading: Fact | None = None
    facts: Sequence[Fact] = ()
    level: int = 4
    """That of the heading in Markdown. Level 0 is a bold paragraph."""


@dataclass(frozen=True)
class History:
    package: str
    rows: Sequence[HistoryRow]


@dataclass(frozen=True)
class Listing:
    """Text in a fixed width, such as a traceback, a diff or a lock."""

    text: str
    language: str = "text"
    folded_under: str = ""
    """A title. Markdown shows the text only when that is clicked."""
    terminal_lines: int = 0
    """How many lines the terminal shows. By default it shows none."""


@dataclass(frozen=True)
class Aside:
    """A paragraph of Markdown for a reader who did not run the command. The terminal omits it."""

    markdown: str


_LONGEST_LISTING = 20_000

Block = Section | History | Listing | Aside


def as_text(blocks: Iterable[Block]) -> Text:
    lines: list[Text] = []
    for block in blocks:
        if lines and isinstance(block, Section | History):
            lines.append(Text())
        lines += _lines(block)
    return Text("\n").join(lines)


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, (text for block in blocks for text in _paragraphs(block))))


def labelled(label: str, text: str) -> Text:
    return Text.assemble((f"{label:<12}", "dim"), printable(text))


def _lines(block: Block) -> Iterator[Text]:
    match block:
        case Section(heading, facts):
            if heading:
                yield Text(printable(heading.text), "bold")
            indent = "  " if heading else ""
            yield from (labelled(indent + each.label, each.text) for each in facts)
        case History(rows=rows):
            width = max(len(row.releases) for row in rows)
            yield from (_history_row(row, width) for row in rows)
        case Listing(text, language, terminal_lines=count) if count:
            lines = [n for n in text.split("\n") if language != "diff" or n.startswith(("+", "-"))]
            for line in lines[:count]:
                if language == "diff":
                    yield Text(f"  {printable(line[:160])}", "red" if line[0] == "-" else "green")
                else:
                    yield Text(f"  {printable(line)}")
            if more := len(lines[count:]):
                yield Text(f"  and {plural(more, 'more line')}, which --json holds", "dim")


def _history_row(row: HistoryRow, width: int) -> Text:
    """Lay a row out by hand, since importing rich's tables would slow a repeated search by half."""
    verdict = f"{row.verdict:<10}  " if row.detail else row.verdict
    detail = row.detail, "dim" if row.verdict == "untested" else ""
    return Text.assemble(f"  {row.releases:<{width}}  ", (verdict, STYLES[row.verdict]), detail)


def _paragraphs(block: Block) -> Iterator[str]:
    match block:
        case Section(heading, facts, level):
            if heading:
                yield f"{'#' * level} {_inline(heading)}" if level else f"**{_inline(heading)}**"
            yield "\n".join(
                f"- {each.label}: {_inline(each)}" if each.label else f"  - {_inline(each)}"
                for each in facts
            )
        case History(package, rows):
            cells = ([row.releases, row.verdict, span(row.detail)] for row in rows)
            yield table([package, "verdict", ""], cells)
        case Listing(text, language, title):
            code = fence(excerpt(text, _LONGEST_LISTING), language)
            yield fold(title, code) if title else code
        case Aside(markdown):
            yield markdown


def _inline(fact: Fact) -> str:
    return span(fact.text) if fact.quoted else fact.text
