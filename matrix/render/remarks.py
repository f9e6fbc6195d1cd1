"""The labelled lines that follow an answer's history: what to install, and what to doubt."""

from collections.abc import Iterator

from packaging.utils import canonicalize_name

from matrix.core.utils.text import plural, some_of, with_a_failure
from matrix.core.versions import as_pins, format_versions
from matrix.judge.denials import denial_summary, denials
from matrix.judge.false_passes import ACCEPTED, false_pass_chance
from matrix.judge.machine import machine_fault
from matrix.render import measures
from matrix.render.cure import cure_command, cure_pins
from matrix.render.wording import brief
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
        assumed = [v for v, like in answer.inferred.items() if like.verdict == "pass"]
        doubt = f"  (not run, so only assumed: {some_of(assumed, 8)})" if assumed else ""
        yield "passing", f"{answer.package}{answer.passing}{doubt}"
    if answer.culprits and not answer.transitions and not answer.parts:
        yield "failure", answer.culprits.bad.judgement.summary
    if answer.culprits and not answer.tests:  # one cure serves all the parts
        yield from _culprit_remarks(answer.culprits)
    if answer.held:
        yield "held", format_versions(answer.held)
    if answer.measure:
        yield "measure", measures.method(answer.measure)
    if answer.reference:
        yield "reference", answer.reference
    yield from (("note", note) for note in notes(answer))


def notes(answer: Answer) -> Iterator[str]:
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
        *answer.notes,
    )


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
    for each in answer.transitions:
        run = each.new.judgement.observation
        missing = canonicalize_name(run.errors[0].missing) if run and run.errors else ""
        if each.blame.differences.get(missing, (None, ""))[1] is None:
            yield (
                f"{missing} came along with {each.package} {each.before}, and does not with "
                f"{each.after}; the cure is to add {missing} to your own requirements"
            )


def _flakiness(answer: Answer) -> Iterator[str]:
    for each in answer.transitions:
        failing = each.failing.judgement
        other = each.new if each.failing is each.old else each.old
        if failing.flaky and other.judgement.verdict == "pass":
            inside = [answer.trials[v].judgement for v in each.between if v in answer.trials]
            streak = sum(
                seen.runs
                for seen in (other.judgement, *inside)
                if seen.verdict == "pass" or seen.lucky
            )
            chance = false_pass_chance(failing, streak)
            yield (
                f"it fails in {failing.alike / failing.runs:.0%} of runs, so a release with the "
                f"bug passes {plural(streak, 'run')} by luck "
                f"{'under 1%' if chance < ACCEPTED else f'{chance:.0%}'} of the time"
            )
    if any(each.lucky for each in answer.tested):
        yield "the bug is too rare to tell those passes from luck; a larger --max-runs may tell"


def _needs(answer: Answer) -> Iterator[str]:
    passes = (each.observation for each in answer.tested if each.verdict == "pass")
    for denial in [line for run in passes if run for line in denials(run).values()][:1]:
        yield f"it passes, but one step was {denial_summary(denial)}"
    for need in dict.fromkeys(each.needs for each in answer.tested if each.needs):
        yield f"an error speaks of {need}; if that is missing here, this is no bug"
    if any(
        (run := each.observation)
        and machine_fault(run)
        and not denials(run)
        and each.verdict == "untestable"
        for each in answer.tested
    ):
        yield "a fault of the machine counts for no release; if it is the bug, say so with --match"


def _culprit_remarks(culprits: Culprits) -> Iterator[tuple[str, str]]:
    yield "differing", f"{plural(culprits.differing, 'package')} between the two files"
    if not (cure := culprits.cure):
        return
    pins = " ".join(as_pins(culprits.back))
    if cure.judgement.verdict != "pass":
        yield "cure", f"none found: with {pins} the bad environment gives {cure.judgement.summary}"
        return
    forced = [pin for pin in as_pins(cure_pins(culprits)) if pin not in pins.split()]
    with_it = f", which takes {' '.join(forced)} with it" if forced else ""
    added = "" if culprits.back.keys() & culprits.bad.packages.keys() else "add "
    yield "cure", f"{added}{pins}{with_it}  (tested in the bad environment)"
    yield "", cure_command(culprits)
