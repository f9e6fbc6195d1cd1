"""A small document model, whose blocks render both for the terminal and as Markdown."""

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
    """A labelled line of text."""

    label: str
    """The label, or "" to continue the previous fact."""
    text: str
    quoted: bool = True
    """Whether Markdown must show the text as code, as it may hold user input or a run's output."""


@dataclass(frozen=True)
class Section:
    """A heading and its facts. Either may be missing."""

    heading: Fact | None = None
    facts: Sequence[Fact] = ()
    level: int = 4
    """The heading's level in Markdown. Level 0 is a bold paragraph."""


@dataclass(frozen=True)
class History:
    """A table of a package's releases and their verdicts."""

    package: str
    rows: Sequence[HistoryRow]


@dataclass(frozen=True)
class Listing:
    """Fixed-width text, such as a traceback, a diff or a lock."""

    text: str
    language: str = "text"
    folded_under: str = ""
    """The title of a collapsed section that holds the text in Markdown, if there is to be one."""
    terminal_lines: int = 0
    """The number of lines that the terminal shows. By default it shows none."""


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
    """Return a terminal line with a dim label in a fixed-width column."""
    return Text.assemble((f"{label:<12}", "dim"), printable(text))


def _lines(block: Block) -> Iterator[Text]:
    match block:
        case Section(heading, facts):
            if heading:
                yield Text(printable(heading.text), "bold")
            indent = "  " if heading else ""
            yield from (labelled(indent + fact.label, fact.text) for fact in facts)
        case History(rows=rows):
            width = max(len(row.releases) for row in rows)
            yield from (_history_row(row, width) for row in rows)
        case Listing(text, language, terminal_lines=count) if count:
            lines = [
                line
                for line in text.split("\n")
                if language != "diff" or line.startswith(("+", "-"))
            ]
            for line in lines[:count]:
                if language == "diff":
                    yield Text(f"  {printable(line[:160])}", "red" if line[0] == "-" else "green")
                else:
                    yield Text(f"  {printable(line)}")
            if more := len(lines[count:]):
                yield Text(f"  and {plural(more, 'more line')}, which --json holds", "dim")


def _history_row(row: HistoryRow, width: int) -> Text:
    """Lay out one row of a history by hand.

    Importing rich's tables would make a repeated search take half as long again.
    """
    verdict = f"{row.verdict:<10}  " if row.detail else row.verdict
    detail = row.detail, "dim" if row.verdict == "untested" else ""
    return Text.assemble(f"  {row.releases:<{width}}  ", (verdict, STYLES[row.verdict]), detail)


def _paragraphs(block: Block) -> Iterator[str]:
    match block:
        case Section(heading, facts, level):
            if heading:
                yield f"{'#' * level} {_inline(heading)}" if level else f"**{_inline(heading)}**"
            yield "\n".join(
                f"- {fact.label}: {_inline(fact)}" if fact.label else f"  - {_inline(fact)}"
                for fact in facts
            )
        case History(package, rows):
            cells = ([row.releases, row.verdict, span(row.detail)] for row in rows)
            yield table([package, "verdict", "detail"], cells)
        case Listing(text, language, title):
            code = fence(excerpt(text, _LONGEST_LISTING), language)
            yield fold(title, code) if title else code
        case Aside(markdown):
            yield markdown


def _inline(fact: Fact) -> str:
    return span(fact.text) if fact.quoted else fact.text
