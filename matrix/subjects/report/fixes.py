"""Decide which behaviour ends a report's bug, since a fix needs evidence too.

The evidence is the output or the error that the report expects, or a release that cites it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from matrix.subjects.report.checks import Oracle
from matrix.subjects.report.citations import CitedFix
from matrix.subjects.report.complaint import Complaint
from matrix.subjects.report.oracle import described_behaviour, for_failures
from matrix.subjects.report.outputs import NOTHING, Outputs
from matrix.subjects.report.survey import Behaviour, Survey

_RAISES_NOTHING = "the bug is that it raises nothing"


def with_right_output(found: Oracle | None, complaint: Complaint, survey: Survey) -> Oracle | None:
    """Add what a pass must print, if the bug is an error and some release is wrong without it."""
    if not found or "pass-if-output" in found.keys:
        return found
    outputs = Outputs(
        complaint, [b for b in survey.behaviours if not b.run.failed], (), exact=False
    )
    if pattern := outputs.right_result():
        why = "only the output that the report expects is a pass"
    elif pattern := outputs.no_caught_error():
        why = "another caught error is no pass"
    else:
        return found
    return Oracle(found.keys | {"pass-if-output": pattern}, f"{found.note}; {why}")


def with_right_class(found: Oracle | None, complaint: Complaint, survey: Survey) -> Oracle | None:
    """Narrow the bug to its class, if the report asks for an error that has the same words.

    So a panic is fixed where its message becomes that of an ordinary error.
    """
    bugs = found.keys.get("failure", ()) if found else ()
    alike = [each for each in survey.behaviours if each.run.errors and _matches(each, bugs)]
    ends_a_crash = complaint.evidence.expects_any_error and any(each.crashes for each in alike)
    right = [
        each
        for each in alike
        if complaint.evidence.expects_class_of(each.run.errors[0])
        or (ends_a_crash and not each.crashes)
    ]
    kinds = "|".join(sorted({each.run.errors[0].type for each in alike if each not in right}))
    if not (found and right and kinds) or survey.at(survey.bad) in right:
        return found
    narrowed = {"failure": [rf"({kinds}):[\s\S]*{bug}" for bug in bugs]}
    return _raising(found._replace(keys=found.keys | narrowed), right)


def with_right_error(found: Oracle | None, complaint: Complaint, survey: Survey) -> Oracle | None:
    """Add the error that the report asks for, if a release raises it and another does not.

    If it asks for any error, then it is the one that replaces the bug's failure, or else the one
    with which a release last began to stop the script. An error in place of a crash is right
    unasked, if no release runs the script and the report expects no result.
    """
    seen, bad = survey.behaviours, survey.at(survey.bad)
    bugs = found.keys.get("failure", ()) if found else ()
    if found and "should-raise" in found.keys:
        return found
    if not bugs and (complaint.quotes_a_symptom or (bad and bad.run.failed)):
        return found  # The bug is a failure, and no pattern tells it from the right one.
    raising = [b for b in seen if b.has_own_failure and b.run.errors and not b.fails_a_check]
    raising = [each for each in raising if not _matches(each, bugs)]
    right = [each for each in raising if complaint.evidence.expects(each.run.errors[0])]
    if not right and not bugs and (bad or found) and complaint.evidence.expects_an_error:
        right = [new for old, new in pairwise(seen) if new in raising and not old.run.failed][-1:]
    if not right and bugs:
        ends = [
            (old, new)
            for old, new in pairwise(each for each in seen if each.can_run)
            if new in raising and _matches(old, bugs) and _is_deliberate(old, new)
        ]
        may_be_invalid = all(b.run.failed for b in seen) and not complaint.evidence.expects_a_result
        is_wanted = complaint.evidence.expects_any_error
        right = [new for old, new in ends if is_wanted or (old.crashes and may_be_invalid)]
    if not (right or found) and _never_raises(complaint, survey):
        return Oracle({"should-raise": NOTHING}, _RAISES_NOTHING)
    if not right or not (found or any(not each.run.failed for each in seen)):
        return found
    return _raising(found, right)


def cited_fix(
    found: Oracle | None,
    complaint: Complaint,
    survey: Survey,
    fix: CitedFix,
    shown: Sequence[str],
    history: Mapping[str, str],
) -> Oracle | None:
    """Return the oracle by which a change is the fix, since its release cites the report.

    `found` is the oracle from the report alone, and `history` has its verdicts. What came before
    that change is taken for the bug, even if its failure had changed in the meantime.
    """
    new, reported = fix.after, survey.at(survey.bad)
    earlier = [b for b in survey.behaviours[: survey.behaviours.index(new)] if b.can_run]
    unfixed: list[Behaviour] = []
    while earlier[1:] and earlier[-1].has_error and history.get(earlier[-1].release) == "other":
        unfixed.insert(0, earlier.pop())
    old = earlier[-1]
    if history.get(old.release, "bug") != "bug":
        return None
    if not found and reported and reported.can_run and reported.key != old.key:
        return None
    if new.run.failed and not _is_deliberate(old, new):
        return None
    if old.run.failed and (complaint.speaks_only_of_values or not old.has_error):
        return None
    if old.run.failed:
        found = found if found and found.keys.get("failure") else for_failures([old])
    elif new.run.failed:
        found = found if found and found.keys.get("fail-if-output") else None
    else:
        vouched = replace(survey, bad=old.release, good=[*survey.good, new.release])
        found = described_behaviour(complaint, vouched, shown)
    found = _raising(found, [new]) if new.run.failed else found
    if found and unfixed:
        found = _also_failing(found, unfixed)
    return found and found._replace(
        note=f"{found.note}; {new.release} is the first to cite this report, in {fix.file}"
    )


def _never_raises(complaint: Complaint, survey: Survey) -> bool:
    """Tell whether the report asks for an error, and nothing changes from its release on."""
    seen = survey.behaviours
    first = survey.at(survey.bad) or next((each for each in seen if each.can_run), None)
    later = seen[seen.index(first) :] if first and not first.run.failed else ()
    wants_only_an_error = complaint.evidence.expects_an_error and not complaint.speaks_of_a_warning
    printed = (line for each in later[:1] for line in each.lines)
    is_as_expected = any("expected" in complaint.evidence.roles(line) for line in printed)
    return wants_only_an_error and not is_as_expected and len({each.key for each in later}) == 1


def _matches(one: Behaviour, patterns: Sequence[str]) -> bool:
    ends = *one.errors, one.run.signal, one.run.stopped
    return any(re.search(pattern, str(end)) for pattern in patterns for end in ends)


def _is_deliberate(old: Behaviour, new: Behaviour) -> bool:
    """Tell whether a package raises the `new` error on purpose.

    It does so with a `raise`, with a class of its own, or in place of a crash.
    """
    meant = any(e.explicit or e.base or old.crashes for e in new.run.errors[:1])
    return meant and new.has_own_failure and not new.fails_a_check


def _also_failing(found: Oracle, failing: Sequence[Behaviour]) -> Oracle:
    """Return the oracle with the failures of these releases as further forms of the bug."""
    patterns = [*found.keys.get("failure", ()), *for_failures(failing).keys["failure"]]
    note = f"{found.note}; from {failing[0].release} on it fails in another way"
    return Oracle(found.keys | {"failure": patterns}, note)


def _raising(found: Oracle | None, right: Sequence[Behaviour]) -> Oracle:
    """Return the oracle with the errors of these releases as the right behaviour."""
    keys, note = found or Oracle({}, _RAISES_NOTHING)
    pattern = "|".join(dict.fromkeys(each.errors[0].last_sentence.pattern for each in right))
    note += f"; the error on {right[0].release} is taken as right"
    return Oracle(keys | {"should-raise": pattern}, note)
