"""Write the labelled lines that follow an answer's history: what to install, and the caveats."""

import re
from collections.abc import Collection, Iterator

from packaging.utils import canonicalize_name

from matrix.core.utils.text import plural, some_of, with_a_failure
from matrix.core.versions import as_pins, format_versions
from matrix.judge.denials import denial_summary, denials
from matrix.judge.false_passes import ACCEPTED, false_pass_chance
from matrix.judge.machine import machine_fault
from matrix.render import measures
from matrix.render.cure import cure_command, suggested_pins
from matrix.render.wording import brief
from matrix.search.answer import Answer, Culprits

_MOST_EXCLUDED = 4


def remarks(answer: Answer) -> Iterator[tuple[str, str]]:
    """Yield the closing lines of an answer, as (label, text)."""
    failures = answer.failures
    unconfirmed = any(t.blame.status != "confirmed" for t in answer.transitions)
    for failure in failures:
        unsure = answer.undecided(failure)
        counted = f"the {len(unsure)} releases that cannot tell"
        line = _requirement(answer, failure.affected, failure.versions)
        if len(failures) > 1:
            line += f"  ({brief(failure.judgement)})"
        if unsure:
            line += f"  (perhaps also {', '.join(unsure) if len(unsure) < 4 else counted})"
        yield "affected", f"{line}  (in the tested locks; see blame)" if unconfirmed else line
    if failures and answer.passing and not unconfirmed and not answer.culprits:
        assumed = [v for v, guess in answer.inferred.items() if guess.verdict == "pass"]
        doubt = f"  (not run, so only assumed: {some_of(assumed, 8)})" if assumed else ""
        yield "passing", _requirement(answer, answer.passing, answer.passes) + doubt
    if answer.culprits and not answer.transitions and not answer.parts:
        yield "failure", answer.culprits.bad.judgement.summary
    if answer.culprits and not answer.tests:  # The parts share one fix, shown only once.
        yield from _culprit_remarks(answer.culprits)
    if answer.held:
        yield "held", format_versions(answer.held)
    if answer.measure:
        yield "measure", measures.method(answer.measure)
    if answer.reference:
        yield "reference", answer.reference
    yield from (("note", note) for note in notes(answer))


def notes(answer: Answer) -> Iterator[str]:
    """Yield the answer's caveats and hints."""
    if (count := len(answer.failures)) > 1:
        yield f"{count} different failures were seen; --match REGEX picks yours"
    untested = len(answer.versions) - len(answer.trials)
    if answer.series:
        yield from measures.series_notes(answer.series)
        if untested and not answer.transitions:
            yield f"a step may last for one release only; --all measures the other {untested}"
    elif untested and not answer.culprits:
        names = some_of(answer.not_run, 8)
        yield f"not run: {names}; a bug may live in one release only, and --all runs them all"
    if answer.red:
        when = "already red" if answer.culprits else "red on every release"
        yield f"{when}, and left aside: {with_a_failure(answer.red)}"
    yield from (
        *_flakiness(answer),
        *_needs(answer),
        *_absent_modules(answer),
        *_removed_names(answer),
        *answer.notes,
    )


def _absent_modules(answer: Answer) -> Iterator[str]:
    """Yield notes on modules that a package imports but does not declare.

    A missing module is not listed if a failure pattern says that it is the bug.
    """
    judgements = answer.tested
    passes = any(judgement.verdict == "pass" for judgement in judgements)
    runs = (
        judgement.observation
        for judgement in judgements
        if judgement.failure
        and not judgement.missing
        and (judgement.verdict == "bug" or not passes)
    )
    names = {run.errors[0].missing for run in runs if run and run.errors}
    for name in sorted(filter(str.isidentifier, names)):
        yield f"{name} is not installed; unless that is the bug, add its package with --with"
    for change in answer.transitions:
        run = change.new.judgement.observation
        missing = canonicalize_name(run.errors[0].missing) if run and run.errors else ""
        if change.blame.differences.get(missing, (None, ""))[1] is None:
            yield (
                f"{missing} came along with {change.package} {change.before}, and does not with "
                f"{change.after}; the fix is to add {missing} to your own requirements"
            )


def _removed_names(answer: Answer) -> Iterator[str]:
    """Yield a hint where the script passed until a release removed a name that it uses."""
    for change in answer.transitions:
        if change.old.judgement.verdict == "pass" and (name := change.new.judgement.missing):
            word = re.findall(r"\w+", name)[-1]
            yield f"a removed name is not counted as a bug; if it is yours, add --match {word}"


def _flakiness(answer: Answer) -> Iterator[str]:
    """Yield notes on how often a flaky bug fails, and on the chance of a false pass."""
    for transition in answer.transitions:
        failing = transition.failing.judgement
        other = transition.new if transition.failing is transition.old else transition.old
        if failing.flaky and other.judgement.verdict == "pass":
            inside = [answer.trials[v].judgement for v in transition.between if v in answer.trials]
            streak = sum(
                judgement.runs
                for judgement in (other.judgement, *inside)
                if judgement.verdict == "pass" or judgement.lucky
            )
            chance = false_pass_chance(failing, streak)
            yield (
                f"it fails in {failing.alike / failing.runs:.0%} of runs, so a release with the "
                f"bug passes {plural(streak, 'run')} by luck "
                f"{'under 1%' if chance < ACCEPTED else f'{chance:.0%}'} of the time"
            )
    if any(judgement.lucky for judgement in answer.tested):
        yield "the bug is too rare to tell those passes from luck; a larger --max-runs may tell"


def _needs(answer: Answer) -> Iterator[str]:
    """Yield notes on sandbox denials, missing resources and faults of the machine."""
    passes = (result.observation for result in answer.tested if result.verdict == "pass")
    if denied := [line for run in passes if run for line in denials(run).values()]:
        yield f"it passes, but one step was {denial_summary(denied[0])}"
    for need in dict.fromkeys(result.needs for result in answer.tested if result.needs):
        yield f"an error speaks of {need}; if that is missing here, this is no bug"
    if any(
        (run := result.observation)
        and machine_fault(run)
        and not denials(run)
        and result.verdict == "untestable"
        for result in answer.tested
    ):
        yield "a fault of the machine counts for no release; if it is the bug, say so with --match"


def _culprit_remarks(culprits: Culprits) -> Iterator[tuple[str, str]]:
    yield "differing", f"{plural(culprits.differing, 'package')} between the two files"
    if not (cure := culprits.cure):
        return
    pins = " ".join(as_pins(culprits.back))
    if cure.judgement.verdict != "pass":
        yield "pin", f"none found: with {pins} the bad environment gives {cure.judgement.summary}"
        return
    forced = [pin for pin in as_pins(suggested_pins(culprits)) if pin not in pins.split()]
    also_moves = f", which takes {' '.join(forced)} with it" if forced else ""
    added = "" if culprits.back.keys() & culprits.bad.packages.keys() else "add "
    yield "pin", f"{added}{pins}{also_moves}  (tested in the bad environment)"
    yield "", cure_command(culprits)


def _requirement(answer: Answer, specifier: str, versions: Collection[str]) -> str:
    """Describe these releases by their specifier, or as several ranges if it excludes many."""
    ranges = [specifier] if specifier.count("!=") <= _MOST_EXCLUDED else answer.ranges(versions)
    return " or ".join(f"{answer.package}{each}" for each in ranges)
