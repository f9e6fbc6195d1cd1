"""A search's answer in the terminal. The first line is the answer; detail follows it."""

from collections.abc import Iterator

from rich.text import Text

from matrix.plumbing.text import one_line, plural
from matrix.report import wording
from matrix.report.logs import error_text, printable
from matrix.report.remarks import remarks
from matrix.report.terminal import STYLES
from matrix.search.answer import Answer, Transition

_TESTS_SHOWN = 5
_DIFF_SHOWN = 8


def answer_lines(answer: Answer) -> Iterator[Text]:
    yield Text(printable(wording.headline(answer)), "bold")
    for part in answer.parts:
        yield Text()
        cause = f": {wording.finding(part)}" if answer.parts[1:] else ""
        yield Text(plural(len(part.tests), "test") + cause, "bold")
        yield from (Text(f"  {printable(name)}") for name in part.tests[:_TESTS_SHOWN])
        if more := part.tests[_TESTS_SHOWN:]:
            yield Text(f"  and {len(more):,} more, which --json lists", "dim")
        yield from _body(part)
    yield from _body(answer)


def _body(answer: Answer) -> Iterator[Text]:
    if rows := list(wording.history_rows(answer)):
        yield Text()
        width = max(len(row.releases) for row in rows)
        yield from (_history_row(row, width) for row in rows)
    for transition in answer.transitions:
        yield Text()
        yield Text(f"{transition.kind} {wording.span(transition)}", "bold")
        yield from (labelled(f"  {label}", text) for label, text in _details(transition))
    for change in answer.output_changes:
        yield from (Text(), Text(f"output changes {wording.output_change(change)}", "bold"))
        lines = [line for line in change.diff.splitlines() if line[:1] in "+-"]
        for line in lines[:_DIFF_SHOWN]:
            yield Text(f"  {printable(line[:160])}", "red" if line[0] == "-" else "green")
        if more := lines[_DIFF_SHOWN:]:
            yield Text(f"  and {plural(len(more), 'more line')}, which --json holds", "dim")
    if not answer.transitions:
        yield from _error(answer)
    if closing := list(remarks(answer)):
        yield Text()
        yield from (labelled(label, text) for label, text in closing)


def _history_row(row: wording.HistoryRow, width: int) -> Text:
    """Not a rich table, whose import would add half to the time of a repeated search."""
    verdict = f"{row.verdict:<10}  " if row.detail else row.verdict
    detail = row.detail, "dim" if row.verdict == "untested" else ""
    return Text.assemble(f"  {row.releases:<{width}}  ", (verdict, STYLES[row.verdict]), detail)


def labelled(label: str, text: str) -> Text:
    return Text.assemble((f"{label:<12}", "dim"), printable(text))


def _details(transition: Transition) -> Iterator[tuple[str, str]]:
    if transition.kind == "changed":
        sides = wording.contrast(transition.old.judgement, transition.new.judgement)
        yield from zip(("from", "to"), sides, strict=True)
    else:
        yield "ratio" if transition.ratio else "failure", wording.what_fails(transition)
    if transition.between:
        yield "between", f"{', '.join(transition.between)} cannot tell, so the range is wider"
    if transition.passed_over:
        yield "between", wording.passed_over(transition)
    yield "blame", wording.blame_sentence(transition)
    yield "locks", wording.lock_changes(transition)
    if transition.compare_link:
        yield "compare", transition.compare_link
    if transition.nightly:
        yield "nightly", "between {} and {}".format(*transition.nightly)
    if commit := transition.commit:
        yield "commit", f"{commit.sha[:10]} {one_line(commit.subject)}"
        yield from (("", line) for line in (f"proven: {commit.evidence}", commit.link) if line)
    yield from transition.unnarrowed
    if not commit and (suspects := transition.suspects) and suspects.ranked:
        yield "suspects", f"of {plural(suspects.commits, 'commit')}, ranked by names and files"
        for each in suspects.ranked:
            yield "", f"{each.commit[:10]} {one_line(each.subject)}  ({each.status})"


def _error(answer: Answer) -> Iterator[Text]:
    """With no transition to describe, show the newest failure whole."""
    for version in reversed(answer.versions):
        judgement = answer.trials[version].judgement if version in answer.trials else None
        if judgement and judgement.verdict in {"bug", "other"} and judgement.observation:
            if text := error_text(judgement.observation, frames=4, limit=800):
                yield Text()
                yield Text(f"on {answer.package} {version}", "bold")
                yield Text("\n".join(f"  {line}" for line in text.split("\n")))
            return
