"""Write the sentences of an answer, for every output format. None claims more than was observed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, pairwise, takewhile

from matrix.core.measure import Series
from matrix.core.utils.text import joined, one_line, plain, plural
from matrix.core.versions import PLATFORM, version_key
from matrix.judge.verdict import Judgement
from matrix.render import measures
from matrix.search.answer import Answer, Culprits, OutputChange, Transition

Move = tuple[str | None, str | None]
"""A package's old and new version. None means that the package is absent."""

_MOST_EQUAL_ROWS = 5


def headline(answer: Answer) -> str:
    """Return the first line of an answer: the subject's name and what was found."""
    subject = f"{answer.repro.name} ({answer.case})" if answer.case else answer.repro.name
    if answer.parts[1:]:
        findings = (f"{finding(part)} ({plural(len(part.tests), 'test')})" for part in answer.parts)
        return f"{subject}: {'; '.join(findings)}"
    return f"{subject}: {finding(answer.parts[0] if answer.parts else answer)}"


def finding(answer: Answer) -> str:
    """Return what the search found, in one line."""
    if answer.by_test and not answer.tests and not answer.trials:
        return "cannot tell: no test that failed does so steadily"
    if answer.culprits:
        return _culprit_line(answer, answer.culprits)
    if len(answer.output_changes) == 1 and not _notable(answer):
        return _only_change(answer, *answer.output_changes)
    first, more = answer.output_changes[:3], answer.output_changes[3:]
    changes = ", and ".join(
        [*map(output_change, first), *([f"{len(more)} more times"] if more else [])]
    )
    return joined(_history_line(answer), changes and f"its output changes {changes}", by="; ")


def span(transition: Transition) -> str:
    """Describe a transition's range, as in "between onnx 1.16.2 and 1.17.0"."""
    return f"between {transition.package} {transition.before} and {transition.after}"


def what_fails(transition: Transition) -> str:
    """Describe the transition's failure, or the change in its measurement."""
    if transition.ratio and transition.measure:
        return measures.change(transition.ratio, transition.measure)
    return transition.failing.judgement.summary


def event(transition: Transition, *, name_failure: bool = False) -> str:
    """Describe what happened and where. A cause is named only if it is not the searched package."""
    old, new = transition.old.judgement, transition.new.judgement
    if transition.ratio:
        text = f"{transition.kind} {span(transition)}: {what_fails(transition)}"
    elif transition.kind != "changed":
        failure = f" ({brief(transition.failing.judgement)})" if name_failure else ""
        text = f"{transition.kind} {span(transition)}{failure}"
    elif new.missing:
        text = f"changed {span(transition)} by API drift ({new.summary})"
    elif old.missing:
        text = f"changed {span(transition)} by API drift ({old.summary})"
    else:
        before, after = (shortened(text, 60) for text in contrast(old, new))
        text = f"changed {span(transition)}, from {before} to {after}"
    blame = transition.blame
    if blame.status == "elsewhere":
        joint = f" together with {transition.package}" if blame.together else ""
        return f"{text}, but the cause is {_causes(transition)}{joint}"
    unsure = blame.status == "unknown" and transition.kind != "changed"
    return f"{text}, cause unconfirmed" if unsure else text


def blame_sentence(transition: Transition) -> str:
    """Explain which package causes the transition, and what the evidence is."""
    blame, package = transition.blame, transition.package
    names = ", ".join(blame.forced) if len(blame.forced) < 5 else f"{len(blame.forced)} packages"
    if blame.cpus:
        return "unknown: one ran on {} and the other on {}, which may be the cause".format(
            *blame.cpus
        )
    if blame.status == "unknown":
        return f"unknown: changing only {package}, or only the other packages, did not settle it"
    if blame.status == "elsewhere":
        only = f", but only on {package} {transition.after}" if blame.together else ""
        any_of = f"; that also changes {names}, so it may be any of them" if blame.forced else ""
        return f"elsewhere: the cause is {_causes(transition)}{only}{any_of}"
    if blame.forced:
        return f"confirmed: the cause is {package} or {names}, which can only be changed together"
    how = f"changing only {package} changes the result"
    if len(blame.differences) == 1:
        how = "no other package changed"
    if transition.kind == "changed" or not transition.adjacent:
        return f"confirmed: {how}"
    verb = {"broke": "broke", "fixed": "was fixed"}.get(transition.kind, f"got {transition.kind}")
    return f"confirmed: {package} {verb} in {transition.after}; {how}"


def passed_over(transition: Transition) -> str:
    """Describe the skipped releases inside a transition's range."""
    releases = [f"{version} ({reason})" for version, reason in transition.passed_over.items()]
    listed = ", ".join(releases) if len(releases) < 7 else plural(len(releases), "release")
    return f"{listed} could not be run, and may have brought the change"


def moved(name: str, change: Move) -> str:
    """Describe how one package changed: to another version, added or removed."""
    old, new = change
    if old and new:
        return f"{name} {old} -> {new}"
    return f"{name} {new} added" if new else f"{name} {old} removed"


def lock_changes(transition: Transition) -> str:
    """Describe how the locks on the two sides of a transition differ.

    If many packages were added or removed, they are only counted, because dozens of CUDA packages
    come and go between torch releases.
    """
    changes = transition.blame.differences
    added = [name for name, (old, _) in changes.items() if not old]
    removed = [name for name, (_, new) in changes.items() if not new]
    counted = set(added + removed) - set(transition.blame.cause) if len(added + removed) > 6 else ()
    listed = [moved(name, change) for name, change in changes.items() if name not in counted]
    return joined(*listed, f"{len(added)} added, {len(removed)} removed" if counted else "")


def brief(judgement: Judgement) -> str:
    """Describe a failure in a few words."""
    run = judgement.observation
    if run and run.signal:
        return run.signal
    return shortened(judgement.summary, 60)


def shortened(text: str, length: int) -> str:
    line = one_line(text)
    return line if len(line) <= length else f"{line[: length - 3]}..."


def contrast(old: Judgement, new: Judgement) -> list[str]:
    """Describe two results. Outputs, and failures with one summary, show where they differ."""
    runs = [run for side in (old, new) if (run := side.observation) and not run.failed]
    if len(runs) == 2 and runs[0].stdout != runs[1].stdout:
        before, after = (plain(run.stdout).split("\n") for run in runs)
        edits = [x for x in SequenceMatcher(None, before, after).get_opcodes() if x[0] != "equal"]
        removed = [line for _, a, b, _, _ in edits for line in before[a:b]]
        added = [line for _, _, _, a, b in edits for line in after[a:b]]
        return [one_line(f"printing {' '.join(each) or 'less'}") for each in (removed, added)]
    if old.summary != new.summary or not (old.failure and new.failure):
        return [side.summary or "a pass" for side in (old, new)]
    words = old.failure.split(), new.failure.split()
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*words, strict=False))))
    return [one_line(" ".join(["...", *side_words[max(0, shared - 3) :]])) for side_words in words]


def counts(judgement: Judgement) -> str:
    """Say how many runs failed, or return "" if there was only one run or no verdict."""
    if judgement.runs < 2 or judgement.verdict == "untestable":
        return ""
    failed = 0 if judgement.verdict == "pass" else judgement.alike
    return f"{'flaky, ' if judgement.flaky else ''}failed {failed} of {judgement.runs} runs"


@dataclass(frozen=True)
class HistoryRow:
    releases: str
    verdict: str
    detail: str


def history_rows(answer: Answer) -> Iterator[HistoryRow]:
    """Yield the rows of a history, with one row for a long run of equal results.

    For a reported bug, a run of other failures is one row too.
    """
    for verdict, group in groupby(_history_rows(answer), key=lambda row: row.verdict):
        rows = list(group)
        if answer.known_to_fail and verdict == "other" and len(rows) > 2:
            detail = f"{len(rows)} releases do something else; the last: {rows[-1].detail}"
            yield HistoryRow(_range([row.releases for row in rows]), verdict, detail)
        else:
            yield from _merged_rows(rows)


def _merged_rows(rows: Sequence[HistoryRow]) -> Iterator[HistoryRow]:
    for detail, group in groupby(rows, key=lambda row: row.detail):
        equal = list(group)
        if len(equal) > _MOST_EQUAL_ROWS:
            detail = joined(f"all {len(equal)} releases", detail, by="; ")
            yield HistoryRow(_range([row.releases for row in equal]), equal[0].verdict, detail)
        else:
            yield from equal


def _history_rows(answer: Answer) -> Iterator[HistoryRow]:
    """Yield a row for each tested release, and one for each range of untested releases.

    If a script only prints and no output is known to be wrong, a release merely "ran".
    """
    inferred = {} if answer.series else answer.inferred
    is_judged = answer.repro.pass_if_output or any(each.verdict == "bug" for each in answer.tested)
    words = {"pass": "ran"} if answer.repro.only_prints and not is_judged else {}
    for tested, group in groupby(answer.versions, key=answer.trials.__contains__):
        versions = list(group)
        if not tested:
            assumed = inferred.get(versions[0])
            count = plural(len(versions), "release") if len(versions) > 1 else ""
            verdict = assumed and words.get(assumed.verdict, assumed.verdict)
            detail = joined(count, f"{verdict} on both sides" if verdict else "")
            yield HistoryRow(_range(versions), "untested", detail)
            continue
        for version in versions:
            judgement = answer.trials[version].judgement
            detail = joined(counts(judgement), judgement.summary, by="; ")
            yield _measured_row(answer.series, version) or HistoryRow(
                version, words.get(judgement.verdict, judgement.verdict), detail
            )


def _measured_row(series: Series | None, version: str) -> HistoryRow | None:
    if series and version in series.levels:
        level = measures.level(series.levels[version], series.measure)
        return HistoryRow(version, "measured", f"{measures.bar(series, version)} {level}")
    why = series and series.unmeasured.get(version)
    return HistoryRow(version, "no measure", why) if why else None


def output_change(change: OutputChange) -> str:
    """Describe where the output changed, and any doubt about the cause."""
    transition = change.transition
    if transition.blame.status == "elsewhere":
        return f"{span(transition)}, but the cause is {_causes(transition)}"
    return span(transition) + (
        ", cause unconfirmed" if transition.blame.status == "unknown" else ""
    )


def _only_change(answer: Answer, change: OutputChange) -> str:
    """Return the finding of a search in which nothing happens but one change of output."""
    lines = change.diff.split("\n")
    old, new = (" ".join(x[1:] for x in lines if x.startswith(sign)) or "nothing" for sign in "-+")
    difference = f"from {shortened(old, 60)} to {shortened(new, 60)}"
    doubt = "cannot tell which is right" if answer.repro.only_prints else "it passes on both"
    return f"its output changes {output_change(change)}, {difference}; {doubt}"


def _notable(answer: Answer) -> Sequence[Transition]:
    """Return the transitions for the headline.

    For a reported bug, it is no news that the oldest releases cannot run the script, or that one
    in the midst of the bug cannot be imported. If the bug was seen, only the last changes are.
    """
    transitions = answer.transitions
    if not answer.known_to_fail or not transitions:
        return transitions
    old, new = transitions[0].old.judgement, transitions[0].new.judgement
    if old.verdict == "other" and (run := old.observation) and run.failed:
        cannot_start = answer.repro.only_prints and (old.missing or run.importing)
        if new.verdict != "pass" or transitions[1:] or cannot_start:
            transitions = transitions[1:]
    gaps = list(_gaps_in_the_bug(answer))
    transitions = tuple(each for each in transitions if each not in gaps)
    at_the_bug = [
        t for t in transitions if "bug" in (t.old.judgement.verdict, t.new.judgement.verdict)
    ]
    return at_the_bug[-2:] or transitions


def _gaps_in_the_bug(answer: Answer) -> Iterator[Transition]:
    """Yield the changes to and from releases that cannot be imported, in the bug's midst."""
    for into, out in pairwise(answer.transitions):
        runs = (side.judgement.observation for side in (into.new, out.old))
        is_amid_the_bug = into.old.judgement.verdict == out.new.judgement.verdict == "bug"
        if is_amid_the_bug and all(run and run.failed and run.importing for run in runs):
            yield from (into, out)


def _history_line(answer: Answer) -> str:
    """Return the finding of a search along one package's releases."""
    several = len(answer.failures) > 1
    decisive = [change for change in answer.transitions if change.kind != "changed"]
    if decisive:
        return "; ".join(event(change, name_failure=several) for change in decisive)

    if answer.series:
        return measures.without_steps(answer.series)
    tested = answer.tested
    verdicts = [judgement.verdict for judgement in tested]
    scope = f"of {len(answer.versions)} {answer.package} releases ({_range(answer.versions)})"
    unseen_here = answer.repro.reported_elsewhere(PLATFORM) and "bug" not in verdicts
    if (notable := _notable(answer)) and not unseen_here:
        events = "; ".join(event(change) for change in notable[:3])
        more = f"; and {len(notable) - 3} more" if notable[3:] else ""
        if "bug" not in verdicts:
            unknown = answer.known_to_fail and not answer.repro.failure
            doubt = (
                "cannot tell whether that is the bug" if unknown else "the bug itself was not seen"
            )
            return f"{events}{more}; {doubt}"
        last = next(verdict for verdict in reversed(verdicts) if verdict != "untestable")
        ending = "it never passes" if last == "bug" else "cannot tell whether the bug is gone"
        return f"{events}{more}; {ending}"
    if any(result.lucky for result in tested):
        failing = [name for name, trial in answer.trials.items() if trial.judgement.flaky]
        where = f"{answer.package} {', '.join(sorted(failing, key=version_key))}"
        return f"cannot tell: it fails only rarely on {where}, so a pass elsewhere may be luck"
    if "bug" in verdicts:
        how = "in some runs (flaky)" if any(result.flaky for result in tested) else "in every run"
        own, held = answer.repro.package, answer.held
        doubt = f"; the cause may be the held {own} {held[own]}" if own in held else ""
        which = "the others" if any(_gaps_in_the_bug(answer)) else "older ones"
        older = f"; {which} fail for another reason" if answer.transitions else ""
        broken = "still broken" if answer.open_ended else f"broken up to {answer.versions[-1]}"
        doubt += "" if answer.open_ended else "; no newer release was tested"
        return f"{broken}: fails {how}, on {verdicts.count('bug')} {scope}{older}{doubt}"
    if "pass" in verdicts:
        if where := next((result.summary for result in tested if result.elsewhere), ""):
            system = answer.repro.reported_system
            reported = f"; cannot tell, as it was reported on {system} and not tested there"
            return f"{where}, in {verdicts.count('pass')} {scope}{reported}"
        passing = f"{verdicts.count('pass')} {scope}"
        if answer.repro.only_prints and not answer.repro.pass_if_output:
            shown = (
                "never does what the report shows"
                if answer.repro.fail_if_output
                else "checks nothing"
            )
            return f"cannot tell: it runs on {passing}, but {shown}"
        at_report = answer.trials.get(answer.repro.reported.get(answer.repro.package, ""))
        cleared = at_report and at_report.judgement.verdict == "pass"
        if answer.known_to_fail and "untestable" in verdicts and not cleared:
            rest = f"{verdicts.count('untestable')} that may have the bug cannot be tested"
            return f"cannot tell: it passes on {passing}, but {rest}"
        return f"works on {passing}" if answer.reference else f"not reproduced in {passing}"
    if "other" in verdicts:
        summary = next(result for result in reversed(tested) if result.verdict == "other").summary
        count = f"{verdicts.count('other')} {scope}"
        if answer.repro.reported_elsewhere(PLATFORM):
            system = answer.repro.reported_system
            here = f"here it ran, and failed in another way on {count}"
            return f"cannot tell: it was reported on {system}; {here}: {summary}"
        return f"cannot tell: it fails for another reason on {count}: {summary}"
    return f"cannot tell: none {scope} can be tested: {tested[-1].summary}"


def _culprit_line(answer: Answer, culprits: Culprits) -> str:
    """Return the finding of a comparison of two environments."""
    changes = [moved(name, change) for name, change in culprits.changes.items()]
    if len(changes) > 1:
        how = (
            "more than one change causes it" if culprits.independent else "no one change causes it"
        )
        return f"{how}: {' and '.join(changes)}"
    if culprits.unmet_requirements:
        return (
            f"no package is at fault: the bad environment does not meet the needs of {changes[0]}"
        )
    if not answer.transitions:
        return f"the culprit is {changes[0]}"
    decisive = [change for change in answer.transitions if change.kind != "changed"]
    if answer.tests and len(decisive) == 1 and (only := decisive[0]).blame.status == "confirmed":
        verb = "broke" if only.kind == "broke" else "was fixed"
        return f"{answer.package} {verb} between {only.before} and {only.after}"
    events = "; ".join(event(change) for change in decisive or answer.transitions)
    return f"the culprit is {answer.package}: {events}"


def _causes(transition: Transition) -> str:
    changes = transition.blame.differences
    names = transition.blame.cause
    return " and ".join(moved(name, changes[name]) if name in changes else name for name in names)


def _range(versions: Sequence[str]) -> str:
    return versions[0] if len(versions) == 1 else f"{versions[0]} to {versions[-1]}"
