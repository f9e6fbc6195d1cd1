"""The labelled lines that follow an answer's history: what to install, and what to doubt."""

import re
from collections.abc import Iterator

from matrix.judge.printed import complaints
from matrix.judge.signature import normalise
from matrix.model.versions import differences, spell
from matrix.plumbing.text import one_line, plain, plural
from matrix.report.wording import brief
from matrix.search.answer import Answer, Culprits


def remarks(answer: Answer) -> Iterator[tuple[str, str]]:
    failures = answer.failures
    elsewhere = any(each.blame.status != "confirmed" for each in answer.transitions)
    for failure in failures:
        unsure = answer.undecided(failure)
        named = f"the {len(unsure)} releases that cannot tell"
        line = f"{answer.package}{failure.affected}"
        if len(failures) > 1:
            line += f"  ({brief(failure.judgement)})"
        if unsure:
            line += f"  (perhaps also {', '.join(unsure) if len(unsure) < 4 else named})"
        yield "affected", f"{line}  (in the tested locks; see blame)" if elsewhere else line
    if failures and answer.passing and not elsewhere and not answer.culprits:
        yield "passing", f"{answer.package}{answer.passing}"
    if answer.culprits:
        yield from _culprit_remarks(answer, answer.culprits)
    if answer.held:
        yield "held", spell(answer.held)
    yield from (("note", note) for note in notes(answer))


def notes(answer: Answer) -> Iterator[str]:
    if (count := len(answer.failures)) > 1:
        yield f"{count} different failures were seen; --match REGEX picks yours"
    yield from (*_flakiness(answer), *_printing(answer), *_absent_modules(answer), *answer.notes)


def _printing(answer: Answer) -> Iterator[str]:
    """A script that only prints needs a pattern, and one that fits no other failure."""
    judgements = answer.tested
    if answer.repro.fail_if_output:
        matched = {normalise(each.summary) for each in judgements if each.verdict == "bug"}
        if len(matched) > 1:
            yield (
                f"{len(matched)} different lines matched --fail-if-output and count as one bug; "
                "if one is another failure, the range may be wrong, so narrow the pattern"
            )
    elif all(each.verdict in {"pass", "untestable"} for each in judgements):
        text = answer.repro.text
        runs = (each.observation for each in judgements if each.verdict == "pass")
        if said := [line for run in runs if run for line in complaints(plain(run.stdout))]:
            yield (
                f"it exits 0, but prints {one_line(said[-1])!r}; "
                "if such a line marks the bug, say so with --fail-if-output"
            )
        elif "print(" in text and not re.search("assert|raise|exit", text):
            yield "it checks nothing that it prints; add an assert, or use --fail-if-output"


def _absent_modules(answer: Answer) -> Iterator[str]:
    """What a package imports and does not declare, where no pattern says that this is the bug."""
    judgements = answer.tested
    passes = any(each.verdict == "pass" for each in judgements)
    runs = (
        each.observation
        for each in judgements
        if each.failure and not each.missing and (each.verdict == "bug" or not passes)
    )
    names = {run.errors[0].missing for run in runs if run and run.errors}
    for name in sorted(filter(str.isidentifier, names)):
        yield f"{name} is not installed; unless that is the bug, add its package with --with"


def _flakiness(answer: Answer) -> Iterator[str]:
    judgements = answer.tested
    failing = [each for each in judgements if each.verdict == "bug"]
    passes = [each.runs for each in judgements if each.verdict == "pass"]
    if passes and any(each.flaky for each in failing):
        rate = sum(each.alike for each in failing) / sum(each.runs for each in failing)
        luck = (1 - rate) ** min(passes)
        chance = f"{luck:.0%}" if luck >= 0.01 else "under 1%"
        yield (
            f"the bug shows in {rate:.0%} of runs, so a release that has it passes "
            f"{plural(min(passes), 'run')} by luck {chance} of the time; --repeat lowers that"
        )


def _culprit_remarks(answer: Answer, culprits: Culprits) -> Iterator[tuple[str, str]]:
    yield "differing", f"{plural(culprits.differing, 'package')} between the two files"
    if not answer.transitions:
        yield "failure", culprits.bad.judgement.summary
    if not (cure := culprits.cure) or not answer.package:
        return
    pin = f"{answer.package}=={cure.resolution.pins[answer.package]}"
    if cure.judgement.verdict != "pass":
        yield "cure", f"none found: with {pin} the bad environment gives {cure.judgement.summary}"
        return
    along = differences(culprits.bad.packages, cure.packages)
    pins = [f"{name}=={new}" for name, (_, new) in along.items() if new and name != answer.package]
    with_it = f", which takes {' '.join(pins)} with it" if pins else ""
    yield "cure", f"{pin}{with_it}  (tested in the bad environment)"
