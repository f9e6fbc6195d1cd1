"""Write the header keys for a symptom, and guess them from a report before anything has run."""

import ast
import re
from collections.abc import Sequence
from signal import Signals, strsignal
from typing import Any, NamedTuple

from matrix.core.measure import TIME
from matrix.core.repro import DEFAULT_TIMEOUT
from matrix.core.utils import syntax
from matrix.core.utils.text import one_line
from matrix.subjects.report.complaint import Complaint
from matrix.subjects.report.symptoms import Quoted

_CHECKS = re.compile(r"assert|\braise\b|exit\(|check_model")
_CLOCK = re.compile(r"\b(time\.time|perf_counter|monotonic|process_time)(_ns)?\(\)")
_SPEED = re.compile(r"(?i)slow|speed|faster|performance|longer")
_HANG_SECONDS = 30.0
_SLOW_TO_START = ("torch", "tvm")


class Oracle(NamedTuple):
    """The header keys that tell a bug from any other way a script may end, and a note on them."""

    keys: dict[str, Any]
    note: str = ""


def first_guess(complaint: Complaint, code: str) -> Oracle:
    """Return the oracle for what the report quotes, or else one by which nothing passes falsely."""
    if complaint.failure.errors or complaint.signals:
        return for_errors(complaint.failure.errors, complaint.signals)
    if complaint.warning:
        return for_warning(complaint.warning[0])
    if complaint.is_about_a_hang:
        is_slow = any(re.search(rf"\b{module}\b", code) for module in _SLOW_TO_START)
        seconds = DEFAULT_TIMEOUT if is_slow else _HANG_SECONDS
        note = f"the report speaks of a hang, so the bug is a run of over {seconds:g} s"
        return Oracle({"failure": ["^timeout"], "timeout": seconds}, note)
    if _CLOCK.search(code) and _SPEED.search(complaint.prose):
        note = "the report is about speed, so the script's time is measured"
        return Oracle({"measure": TIME}, note)
    return Oracle({"only-prints": not _CHECKS.search(code)})


def unseen(guess: Oracle, complaint: Complaint, code: str, *, fails_a_check: bool) -> Oracle:
    """Return the oracle for a bug that no run has shown, so that no other failure stands for it.

    A script that checks nothing may merely lack a step, so it cannot pass either. Nor is a failed
    check the bug where the report shows a traceback that no run gave, or where some release
    `fails_a_check` that was not taken for it: a script may assert the wrong value.
    """
    if not _CHECKS.search(code) or ((complaint.traceback or fails_a_check) and not guess.note):
        return guess._replace(keys=guess.keys | {"only-prints": True})
    return guess if guess.note else Oracle({"failure": ["^AssertionError"]})


def for_errors(errors: Sequence[Quoted], signals: Sequence[str] = ()) -> Oracle:
    """An error counts wherever it shows: also in the output, where a thread or a child puts it."""
    patterns = [error.pattern for error in errors]
    # An older release may warn in the very words of the error.
    printed = [rf"^(?!.*[Ww]arn(ing:|[(])).*({'|'.join(patterns)})"] if patterns else []
    printed += [rf"^{strsignal(Signals[name])}( \(core dumped\))?$" for name in signals]
    symptom = one_line(" or ".join([*map(str, errors[-1:]), *signals]))
    return Oracle(
        {"failure": [*patterns, *signals], "fail-if-output": "|".join(printed)},
        f"the bug is the failure that the report quotes: {symptom}",
    )


def for_warning(*wordings: Quoted) -> Oracle:
    pattern = "|".join(each.pattern for each in wordings)
    note = f"the bug is the warning {one_line(str(wordings[0]))}"
    return Oracle({"fail-if-output": pattern, "only-prints": True}, note)


def calls_nothing(code: str) -> bool:
    """Tell whether the code defines functions and never calls them, so a pass means nothing."""
    tree = syntax.parse(code)
    defining = [node for node in tree.body if isinstance(node, syntax.Function | ast.ClassDef)]
    rest = (n for top in tree.body if top not in defining for n in ast.walk(top))
    called = {ast.unparse(node) for node in rest if isinstance(node, ast.Name)}
    used = any(definition.name in called or definition.decorator_list for definition in defining)
    last = tree.body[-1] if tree.body else None
    return last in defining and not used and not syntax.is_pytest_file(tree)
