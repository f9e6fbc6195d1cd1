"""A search's answer as a comment for the upstream issue.

A repro's text and errors appear only in code spans and fences that are longer than any run of
backticks in them, so they cannot add markup, close a fold or mention anyone.
"""

import re
from collections.abc import Iterable, Iterator

from matrix.judge.trial import Trial
from matrix.model.versions import as_pins
from matrix.plumbing.text import one_line
from matrix.report import wording
from matrix.report.logs import error_text, excerpt, output_text, printable
from matrix.report.remarks import remarks
from matrix.search.answer import Answer, Transition

_MAX_SOURCE = 20_000


def answer_markdown(answer: Answer, command: str, side_files: Iterable[str]) -> str:
    beside = _span(one_line(", ".join(side_files)))
    needs = f"stackmatrix and {beside} beside the repro" if beside else "stackmatrix"
    return "\n\n".join(
        [*_blocks(answer), f"To run this again, with {needs}:", _fence(command, "sh")]
    )


def _blocks(answer: Answer) -> Iterator[str]:
    yield f"**{_span(wording.headline(answer))}**"
    if rows := list(wording.history_rows(answer)):
        lines = [f"| {answer.package} | verdict | |", "| --- | --- | --- |"]
        for row in rows:
            detail = _span(row.detail).replace("|", "\\|")
            lines.append(f"| {row.releases} | {row.verdict} | {detail} |")
        yield "\n".join(lines)
    for transition in answer.transitions:
        yield from _transition(transition)

    trials = [answer.trials[v] for v in answer.versions if v in answer.trials]
    if answer.culprits and not answer.transitions:
        trials = [answer.culprits.good, answer.culprits.bad]
        yield _lock("the good environment", answer.culprits.good)
    if not answer.transitions:
        last = next((each for each in reversed(trials) if each.packages), trials[-1])
        yield from _error(last)
        yield _lock("the last environment", last)

    request = trials[0].resolution.request
    modes = {"dated": "each resolved as of its release date", "today": "resolved as of today"}
    mode = modes.get(trials[0].resolution.mode, "between two given environments")
    facts = [f"- {label}: {_span(text)}" for label, text in remarks(answer)]
    facts.append(
        f"- platform: {request.platform}, Python {request.python}, on the CPU; wheels {mode}"
    )
    yield "\n".join(facts)
    if answer.repro.text:
        yield _fold(
            "The repro", _fence(excerpt(answer.repro.redacted().text, _MAX_SOURCE), "python")
        )


def _transition(transition: Transition) -> Iterator[str]:
    yield f"#### {transition.kind.capitalize()} {wording.span(transition)}"
    yield from _error(transition.failing)
    facts = [f"- Blame is {wording.blame_sentence(transition)}."]
    if transition.passed_over:
        facts.append(f"- {wording.passed_over(transition)}.")
    facts.append(f"- The locks differ in: {_span(wording.lock_changes(transition))}")
    if transition.compare_link:
        facts.append(f"- Commits: {transition.compare_link}")
    if transition.nightly:
        facts.append("- Nightly builds: between {} and {}".format(*transition.nightly))
    facts += [f"- No {what}: {_span(why)}" for what, why in transition.unnarrowed]
    if commit := transition.commit:
        sha = f"[{commit.sha[:10]}]({commit.link})" if commit.link else commit.sha[:10]
        facts.append(f"- **Commit {sha}** {_span(commit.subject)}: {commit.evidence}.")
    elif transition.suspects and transition.suspects.ranked:
        facts.append("- Suspects, ranked by names and files:")
        facts += [
            f"  1. {s.commit[:10]} {_span(s.subject)} ({s.status})"
            for s in transition.suspects.ranked
        ]
    yield "\n".join(facts)
    yield _lock(f"{transition.package} {transition.before}", transition.old)
    yield _lock(f"{transition.package} {transition.after}", transition.new)


def _error(trial: Trial) -> Iterator[str]:
    run = trial.judgement.observation
    if run and trial.judgement.verdict != "pass":
        yield _fence(error_text(run, frames=6, limit=1500) or output_text(run, 1500), "text")


def _lock(what: str, trial: Trial) -> str:
    return _fold(f"Lock of {what}", _fence("\n".join(as_pins(trial.labelled)), "text"))


def _fold(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _span(text: str) -> str:
    text = " ".join(printable(text).split())
    pad = " " if "`" in text else ""
    return f"{_ticks(text, 1)}{pad}{text}{pad}{_ticks(text, 1)}" if text else ""


def _fence(text: str, language: str) -> str:
    return f"{_ticks(text, 3)}{language}\n{printable(text)}\n{_ticks(text, 3)}"
