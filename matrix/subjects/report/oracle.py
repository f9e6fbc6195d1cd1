"""Decide which behaviour of a script a report describes, and write that as header keys.

The evidence, in order: an error, crash or warning that the report quotes; a failure on the release
that it is about; and the output, by the releases that it calls good and the values that it shows.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise
from pathlib import PurePath

from matrix.core.observation import Frame, Observation
from matrix.core.repro import Repro
from matrix.judge.patterns import names_failure, printed_line, swallowed_bug
from matrix.judge.signature import script_line
from matrix.subjects.report.checks import Oracle, for_errors, for_warning
from matrix.subjects.report.complaint import Complaint
from matrix.subjects.report.outputs import Outputs
from matrix.subjects.report.survey import Behaviour, Survey
from matrix.subjects.report.tokens import tokens

_CYTHON = (".pyx", ".pxi")


def quoted_symptom(complaint: Complaint, guess: Oracle, survey: Survey) -> Oracle | None:
    """Return the oracle for an error, crash or warning that the report quotes and a run gave."""
    repro, seen = survey.runner.subject.repro, survey.behaviours
    quoted = complaint.evidence.quotation
    if complaint.is_about_a_warning:
        # A release that words the warning in another way still has it.
        wordings = [part for b in seen for each in b.warnings if (part := quoted(each))]
        named = {each for b in seen for each in b.warnings if complaint.blames(each.kind)}
        if (bad := survey.at(survey.bad)) and complaint.blames("warning"):
            named = named or set(bad.warnings)
        if not (wordings or complaint.warning) and len(named) == 1:
            wordings = list(named)
        if wordings:
            return for_warning(*dict.fromkeys(reversed(wordings)))
    others = [each for each in seen if not _gives_what_is_quoted(each.run, repro)]
    if bugs := [each for each in seen if each not in others]:
        own = complaint.failure.errors
        reworded = [error for each in others for error in each.rewordings(own)]
        reworded += [b.errors[0].first_line for b in others if any(map(b.trips_as, bugs))]
        return (
            for_errors([*dict.fromkeys(reworded), *own], complaint.signals) if reworded else guess
        )
    if errors := [part for b in seen for each in b.errors if (part := quoted(each))]:
        return for_errors([max(errors, key=lambda error: len(error.message))])
    # Python words its own errors in new ways from time to time.
    by_python = (b.errors[0] for b in seen for error in b.run.errors[:1] if not error.explicit)
    errors = [e for e in by_python if any(map(e.has_the_operands_of, complaint.failure.errors))]
    return for_errors([*complaint.failure.errors, errors[-1].first_line]) if errors else None


def _gives_what_is_quoted(run: Observation, repro: Repro) -> bool:
    raised = run.failed and names_failure(run, repro)
    return bool(raised or printed_line(run, repro) or swallowed_bug(run, repro))


def described_behaviour(
    complaint: Complaint, survey: Survey, shown: Sequence[str]
) -> Oracle | None:
    """Return the oracle for a bug that the report does not quote, or not as any run gives it.

    `shown` is the output that the report gives as its script's own, as in a transcript.
    """
    bad = survey.at(survey.bad)
    ran = [each for each in survey.behaviours if not each.run.failed]
    good = [each for each in ran if each.release in survey.good]
    if lacking := _lacking_a_marked_name(complaint, survey):
        return for_failures([lacking])
    if bad and bad.run.failed:
        if any(each.key == bad.key for each in survey.behaviours if each.release in survey.good):
            return None  # A release that is said to work fails in the same way.
        found = _by_failure(complaint, bad, ran, vouched=bool(good) or survey.bad_is_given)
        alike = [each for each in survey.behaviours if _fails_alike(complaint, each, bad)]
        return for_failures([bad, *alike]) if found and alike else found
    ended_well = (shown and not complaint.traceback) or complaint.evidence.expects_an_error
    if not (complaint.quotes_a_symptom or ended_well) and (
        failing := _likely_failures(complaint, survey)
    ):
        return for_failures(failing)
    if (complaint.failure.errors or complaint.traceback) and not good:
        return None  # The bug is an error that no run gave, so no output can stand for it.
    clean = good or [each for each in ran if complaint.speaks_of_a_failure and not each.errors]
    if bad and bad.errors and clean and not any(each.errors for each in clean):
        error = bad.errors[0].first_line
        note = f"the bug is the error that is caught or logged on {bad.release}: {error}"
        return Oracle(for_errors([error]).keys, note)
    for exact in (False, True):
        if oracle := Outputs(complaint, ran, good, exact).oracle(bad, shown):
            return oracle
    if bad and (new := [w for w in bad.warnings if good and not any(g.warnings for g in good)]):
        return for_warning(new[0])
    return None


def unchanging_output(complaint: Complaint, survey: Survey, shown: Sequence[str]) -> Oracle | None:
    """Return the oracle for an output that the report shows, and that no later release changes."""
    bad, ran = survey.at(survey.bad), [each for each in survey.behaviours if not each.run.failed]
    if complaint.failure.errors or complaint.traceback or (bad and bad.run.failed):
        return None
    return Outputs(complaint, ran, (), exact=False).unchanging(bad, shown)


def _fails_alike(complaint: Complaint, one: Behaviour, bad: Behaviour) -> bool:
    """Tell whether it ends in the bug's error in other words.

    If the report gives only the error's class, any words will do in the same statement.
    """
    if one.key == bad.key or not (one.run.errors and bad.run.errors):
        return False
    kind = bad.run.errors[0].type
    is_blamed = one.has_error and one.run.errors[0].type == kind and complaint.evidence.blames(kind)
    same_statement = script_line(one.run.frames) == script_line(bad.run.frames)
    is_reworded = one.errors[0].first_line.is_reworded(bad.errors[0].first_line)
    return is_reworded or one.trips_as(bad) or (is_blamed and same_statement)


def for_failures(failing: Sequence[Behaviour]) -> Oracle:
    """Return the oracle by which the bug is the failure of any of these runs."""
    lines = (b.errors[0].first_line.pattern if b.run.errors else b.run.signal for b in failing)
    note = f"the bug is taken to be how it fails on {failing[0].release}"
    keys = {"failure": list(dict.fromkeys(lines))}
    return Oracle(keys, f"{note}: {failing[0].judgement.summary}")


def _by_failure(
    complaint: Complaint, bad: Behaviour, ran: Sequence[Behaviour], *, vouched: bool
) -> Oracle | None:
    """Take the failure on the reported release for the bug, unless the report tells of another.

    One that no release is free of may be meant, or a fault of the script. It counts only if it is a
    crash, or if the report points at it: by a check, a traceback, a comment or its own words.
    """
    kinds = {error.kind for error in complaint.failure.errors if not error.message}
    named = any(error.type in kinds for error in bad.run.errors)
    is_told = any(
        complaint.paraphrases(error.message)
        or (_inside(bad) and complaint.evidence.blames(error.type))
        for error in bad.run.errors[:1]
    )
    evident = (
        is_told or _is_pointed_at(complaint, bad) or _frames_in_common(complaint, bad.run.frames)
    )
    plausible = (ran or bad.run.signal) and not complaint.speaks_only_of_values
    fits = not complaint.quotes_a_symptom and (evident or plausible)
    if bad.has_own_failure and (vouched or named or fits):
        return Oracle({}, f"the bug is how it fails on {bad.release}: {bad.judgement.summary}")
    return None


def _likely_failures(complaint: Complaint, survey: Survey) -> list[Behaviour]:
    """Find the failing runs of a report that quotes no error, and names no release that fails.

    Most failures on other releases only mean that those are too old or too new for the script. So
    the report must point at it: by its traceback, by a check or a comment in its script, or by
    naming a crash, the error, the failing function or the release before it. Otherwise it must be
    the only failure that came and went.
    """
    seen = survey.behaviours
    failing = [b for b in seen if b.has_error]
    failing.reverse()
    if complaint.title_speaks_of_a_crash and (crashing := [b for b in failing if b.crashes]):
        return crashing
    if complaint.traceback:
        return _fitting_the_traceback(complaint, failing) or _of_the_blamed_class(complaint, seen)
    if survey.bad:
        return []
    passing = [number for number, each in enumerate(seen) if not each.run.failed]
    checked = [number for number, each in enumerate(seen) if each.fails_a_check]
    if checked and passing and passing[-1] < checked[-1]:
        unexplained = complaint.speaks_only_of_values and not complaint.speaks_of_a_regression
        if checked[0] < passing[0] or (unexplained and not survey.good):
            return []  # Its checks hold for a while only, so they may state the bug itself.
    if of_that_class := _of_the_blamed_class(complaint, seen):
        return of_that_class
    if pointed_at := [each for each in failing if _is_pointed_at(complaint, each)]:
        return pointed_at[:1]
    new = [b for b in failing if _inside(b) and passing and seen.index(b) > passing[0]]
    if not complaint.prose.strip():  # Code alone is judged as a script is.
        return new[:1]
    working = [each for each in seen if each.release in survey.good and not each.run.failed]
    if next_release := [b for a, b in pairwise(seen) if a in working and b in new]:
        return next_release[-1:]
    if not (complaint.speaks_of_a_failure or working):
        return []
    named = [b for b in new if any(error.type in complaint.prose for error in b.run.errors[:1])]
    gone = [each for each in new if seen.index(each) < passing[-1]]
    return named[:1] or (gone[:1] if len({each.key for each in gone}) == 1 else [])


def _is_pointed_at(complaint: Complaint, one: Behaviour) -> bool:
    """Tell whether it fails a check, or in a function or a line that the report says fails."""
    is_named = any(complaint.says_it_fails(frame.function) for frame in _inside(one))
    is_marked = _inside(one) and complaint.marks_as_failing(script_line(one.run.frames))
    return bool(one.fails_a_check or is_named or is_marked)


def _lacking_a_marked_name(complaint: Complaint, survey: Survey) -> Behaviour | None:
    """Return the start, if a name that the title gives is missing on a line marked as failing.

    Any other missing name is API drift, and so is one that an older release still had.
    """
    start = survey.at(survey.starting_point)
    name = start and start.judgement.missing.rpartition(".")[2]
    if not (start and name and name in tokens(complaint.title)) or complaint.quotes_a_symptom:
        return None
    is_new = survey.bad or all(each.run.failed for each in survey.behaviours)
    return start if is_new and complaint.marks_as_failing(script_line(start.run.frames)) else None


def _of_the_blamed_class(complaint: Complaint, seen: Sequence[Behaviour]) -> list[Behaviour]:
    """Return the runs that raise the class of error that it blames, if they follow each other."""

    def is_blamed(one: Behaviour) -> bool:
        return any(complaint.blames(error.type) for error in one.run.errors[:1])

    ran = groupby((each for each in reversed(seen) if each.can_run), is_blamed)
    stretches = [list(group) for blamed, group in ran if blamed]
    return stretches[0] if len(stretches) == 1 else []


def _fitting_the_traceback(complaint: Complaint, failing: Sequence[Behaviour]) -> list[Behaviour]:
    """Return the runs that fit best, and fail at one place with one class, in whatever words."""
    best = max(failing, key=lambda b: _frames_in_common(complaint, b.run.frames), default=None)
    if not best or not _frames_in_common(complaint, best.run.frames):
        return []

    def site(one: Behaviour) -> list[str]:
        return [*(e.type for e in one.run.errors[:1]), *(f.function for f in one.run.frames)]

    return [best, *(each for each in failing if site(each) == site(best))]


def _inside(behaviour: Behaviour) -> list[Frame]:
    """Return the frames of its failure that are in installed packages."""
    return [f for f in behaviour.run.frames if f.origin == "package" or f.file.endswith(_CYTHON)]


def _frames_in_common(complaint: Complaint, frames: Sequence[Frame]) -> int:
    """Count the report's frames among these, if they include its last one or most of them."""
    own = {(PurePath(f.file).stem, f.function.rpartition(".")[2]) for f in frames}
    found = [frame in own for frame in complaint.frames]
    return sum(found) if found and (found[-1] or 2 * sum(found) > len(found)) else 0
