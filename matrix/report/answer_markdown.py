"""A search's answer as a comment for the upstream issue."""

from collections.abc import Iterable, Iterator

from matrix.judge.trial import Trial
from matrix.model.versions import as_pins
from matrix.plumbing.text import one_line, plural
from matrix.report import wording
from matrix.report.logs import error_text, excerpt, output_text
from matrix.report.markdown import fence, fold, span, table
from matrix.report.remarks import remarks
from matrix.search.answer import Answer, Transition

_MAX_SOURCE = 20_000


def answer_markdown(answer: Answer, command: str, side_files: Iterable[str]) -> str:
    beside = span(one_line(", ".join(side_files)))
    needs = f"stackmatrix and {beside} beside the repro" if beside else "stackmatrix"
    return "\n\n".join(
        [*_blocks(answer), f"To run this again, with {needs}:", fence(command, "sh")]
    )


def _blocks(answer: Answer) -> Iterator[str]:
    yield f"**{span(wording.headline(answer))}**"
    for part in answer.parts:
        yield f"### {span(wording.finding(part))}"
        yield fold(plural(len(part.tests), "test"), fence("\n".join(part.tests[:100]), "text"))
        yield from _body(part)
    if answer.trials or not answer.repro.tests:
        yield from _body(answer)
    else:
        yield "\n".join(_remarks(answer))


def _remarks(answer: Answer) -> list[str]:
    return [
        f"- {label}: {span(text)}" if label else f"  {span(text)}"
        for label, text in remarks(answer)
    ]


def _body(answer: Answer) -> Iterator[str]:
    if rows := list(wording.history_rows(answer)):
        cells = ([row.releases, row.verdict, span(row.detail)] for row in rows)
        yield table([str(answer.package), "verdict", ""], cells)
    for transition in answer.transitions:
        yield from _transition(transition)
    for change in answer.output_changes:
        yield f"#### Output changes {wording.output_change(change)}"
        yield fence(excerpt(change.diff, 3000), "diff")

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
    facts = _remarks(answer)
    facts.append(
        f"- platform: {request.platform}, Python {request.python}, on the CPU; wheels {mode}"
    )
    yield "\n".join(facts)
    if answer.repro.text:
        yield fold("The repro", fence(excerpt(answer.repro.redacted().text, _MAX_SOURCE), "python"))


def _transition(transition: Transition) -> Iterator[str]:
    yield f"#### {transition.kind.capitalize()} {wording.span(transition)}"
    yield from _error(transition.failing)
    facts = [f"- {wording.what_fails(transition).capitalize()}."] if transition.ratio else []
    facts += [f"- Blame is {wording.blame_sentence(transition)}."]
    if transition.passed_over:
        facts.append(f"- {wording.passed_over(transition)}.")
    facts.append(f"- The locks differ in: {span(wording.lock_changes(transition))}")
    if transition.compare_link:
        facts.append(f"- Commits: {transition.compare_link}")
    if transition.nightly:
        facts.append("- Nightly builds: between {} and {}".format(*transition.nightly))
    facts += [f"- No {what}: {span(why)}" for what, why in transition.unnarrowed]
    if commit := transition.commit:
        sha = f"[{commit.sha[:10]}]({commit.link})" if commit.link else commit.sha[:10]
        facts.append(f"- **Commit {sha}** {span(commit.subject)}: {commit.evidence}.")
    elif transition.suspects and transition.suspects.ranked:
        facts.append("- Suspects, ranked by names and files:")
        facts += [
            f"  1. {s.commit[:10]} {span(s.subject)} ({s.status})"
            for s in transition.suspects.ranked
        ]
    yield "\n".join(facts)
    yield _lock(f"{transition.package} {transition.before}", transition.old)
    yield _lock(f"{transition.package} {transition.after}", transition.new)


def _error(trial: Trial) -> Iterator[str]:
    run = trial.judgement.observation
    if run and trial.judgement.verdict != "pass":
        yield fence(error_text(run, frames=6, limit=1500) or output_text(run, 1500), "text")


def _lock(what: str, trial: Trial) -> str:
    return fold(f"Lock of {what}", fence("\n".join(as_pins(trial.labelled)), "text"))
