"""Lay a search's answer out as a document. The first line is the answer, and detail follows it."""

from collections.abc import Iterator

from matrix.core.repro import Repro
from matrix.core.utils.text import one_line, plural, some_of
from matrix.core.versions import as_pins
from matrix.judge.trial import Trial
from matrix.render import wording
from matrix.render.document import Aside, Block, Fact, History, Listing, Section
from matrix.render.logs import error_text, output_text
from matrix.render.markdown import span
from matrix.render.remarks import remarks
from matrix.search.answer import Answer, Transition

_MODES = {"dated": "each resolved as of its release date", "today": "resolved as of today"}


def answer_document(answer: Answer) -> Iterator[Block]:
    yield Section(Fact("", wording.headline(answer)), level=0)
    for part in answer.parts:
        count = plural(len(part.tests), "test")
        cause = f": {wording.finding(part)}" if answer.parts[1:] else ""
        yield Section(Fact("", count + cause), level=3)
        yield Listing("\n".join(part.tests), folded_under=count, terminal_lines=5)
        yield from _body(part)
    yield from _body(answer)


def how_to_repeat(answer: Answer, script: Repro, command: str) -> Iterator[Block]:
    """Yield what a reader of the Markdown needs in order to run the search again."""
    if script.text:
        yield Listing(script.redacted().text, "python", folded_under="The repro")
    data_files = span(one_line(", ".join(answer.side_files)))
    needs = f"stackmatrix and {data_files} beside the repro" if data_files else "stackmatrix"
    yield Aside(f"To run this again, save the repro at the path in this command. It needs {needs}.")
    yield Listing(command, "sh")


def _body(answer: Answer) -> Iterator[Block]:
    """Yield the blocks below a headline: the history, each transition, and the remarks."""
    if rows := list(wording.history_rows(answer)):
        yield History(str(answer.package), rows)
    for transition in answer.transitions:
        heading = Fact("", f"{transition.kind} {wording.span(transition)}", quoted=False)
        yield Section(heading, list(_facts(transition)))
        yield from _error(transition.failing)
        yield _lock(f"{transition.package} {transition.before}", transition.old)
        yield _lock(f"{transition.package} {transition.after}", transition.new)
    for change in answer.output_changes:
        yield Section(Fact("", f"output changes {wording.output_change(change)}", quoted=False))
        yield Listing(change.diff, "diff", terminal_lines=8)
    trials = [answer.trials[version] for version in answer.versions if version in answer.trials]
    if not answer.transitions:
        yield from _without_transition(answer, trials)
    if closing := [Fact(label, text) for label, text in remarks(answer)]:
        yield Section(facts=closing)
    if not trials and answer.culprits:
        trials = [answer.culprits.good]
    if trials:
        trial = trials[0]
        request = trial.resolution.request
        mode = _MODES.get(trial.resolution.mode, "between two given environments")
        cpu = next(iter(trial.judgement.cpus), "the CPU")
        yield Aside(f"Run on {request.platform}, Python {request.python}, on {cpu}; wheels {mode}.")


def _without_transition(answer: Answer, trials: list[Trial]) -> Iterator[Block]:
    """Yield the newest failure in full and the last lock, for an answer with no transition."""
    if (culprits := answer.culprits) and not answer.parts:
        yield from _error(culprits.bad)
        yield _lock("the good environment", culprits.good)
        yield _lock("the bad environment", culprits.bad)
        return
    if failed := [trial for trial in trials if trial.judgement.verdict in {"bug", "other"}]:
        trial = failed[-1]
        run = trial.judgement.observation
        if run and (text := error_text(run, frames=4, limit=800)):
            version = trial.labelled.get(str(answer.package), "")
            yield Section(Fact("", f"on {answer.package} {version}"))
            yield Listing(text, terminal_lines=len(text))
        else:
            yield from _error(trial)
    if resolved := [trial for trial in trials if trial.packages]:
        yield _lock("the last environment", resolved[-1])


def _facts(transition: Transition) -> Iterator[Fact]:
    if transition.kind == "changed":
        before, after = wording.contrast(transition.old.judgement, transition.new.judgement)
        yield from (Fact("from", before), Fact("to", after))
    else:
        yield Fact("ratio" if transition.ratio else "failure", wording.what_fails(transition))
    if between := some_of(transition.between, 6):
        yield Fact("between", f"{between} cannot tell, so the range is wider", quoted=False)
    if transition.passed_over:
        yield Fact("between", wording.passed_over(transition), quoted=False)
    yield Fact("blame", wording.blame_sentence(transition), quoted=False)
    yield Fact("locks", wording.lock_changes(transition))
    if transition.compare_link:
        yield Fact("compare", transition.compare_link, quoted=False)
    if transition.nightly:
        yield Fact("nightly", "between {} and {}".format(*transition.nightly), quoted=False)
    if commit := transition.commit:
        yield Fact("commit", f"{commit.sha[:10]} {one_line(commit.subject)}")
        yield Fact("", f"proven: {commit.evidence}", quoted=False)
        if commit.link:
            yield Fact("", commit.link, quoted=False)
    yield from (Fact(what, why) for what, why in transition.unnarrowed)
    if not commit and (suspects := transition.suspects) and suspects.ranked:
        count = plural(suspects.commits, "commit")
        yield Fact("suspects", f"of {count}, ranked by names and files", quoted=False)
        for suspect in suspects.ranked:
            yield Fact("", f"{suspect.commit[:10]} {one_line(suspect.subject)}  ({suspect.status})")


def _error(trial: Trial) -> Iterator[Listing]:
    run = trial.judgement.observation
    if run and trial.judgement.verdict != "pass":
        yield Listing(error_text(run, frames=6, limit=1500) or output_text(run, 1500))


def _lock(what: str, trial: Trial) -> Listing:
    return Listing("\n".join(as_pins(trial.labelled)), folded_under=f"Lock of {what}")
