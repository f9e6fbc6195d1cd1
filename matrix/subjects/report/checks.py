"""Derive the header keys that tell a report's bug from any other way its script may end."""

import ast
import re
from collections.abc import Iterable, Sequence
from typing import Any

from matrix.core.measure import TIME
from matrix.core.utils import syntax
from matrix.core.utils.text import one_line
from matrix.judge.signature import normalise
from matrix.subjects.report.candidates import Candidate
from matrix.subjects.report.facts import Facts
from matrix.subjects.report.symptoms import output_lines, output_pattern
from matrix.subjects.script.shims import Draft

_CHECKS = re.compile(r"assert|\braise\b|exit\(|check_model")
_CLOCK = re.compile(r"\b(time\.time|perf_counter|monotonic|process_time)(_ns)?\(\)")
_SPEED = re.compile(r"(?i)slow|speed|faster|performance|longer")
_WRONG_VALUE = re.compile(
    r"(?i)wrong|incorrect|mismatch|differ|inconsisten|instead of|slow"
    r"|\bnan\b|garbage|output|prints|returns|result|used to"
)


def checks_for(
    facts: Facts, script: Candidate, draft: Draft, versions: Iterable[str]
) -> dict[str, Any]:
    """Return the header keys that recognise the bug, and add notes about them to `draft`."""
    keys = _by_symptom(facts, script, draft, versions)
    return keys | {"only-prints": True} if _calls_nothing(script.code) else keys


def _calls_nothing(code: str) -> bool:
    """Tell whether the code defines functions and never calls them, so a pass means nothing."""
    tree = syntax.parse(code)
    defining = [node for node in tree.body if isinstance(node, syntax.Function | ast.ClassDef)]
    rest = (n for top in tree.body if top not in defining for n in ast.walk(top))
    called = {ast.unparse(node) for node in rest if isinstance(node, ast.Name)}
    used = any(definition.name in called or definition.decorator_list for definition in defining)
    last = tree.body[-1] if tree.body else None
    return last in defining and not used and not syntax.is_pytest_file(tree)


def _by_symptom(
    facts: Facts, script: Candidate, draft: Draft, versions: Iterable[str]
) -> dict[str, Any]:
    """Return header keys for the first symptom that the report has.

    The order is: an error or a crash, a warning, slowness, a printed value.
    """
    errors = facts.failure.errors
    if errors or facts.signals:
        patterns = [error.pattern for error in errors]
        symptom = one_line(" or ".join([*map(str, errors[-1:]), *facts.signals]))
        draft.notes.append(f"the bug is the failure that the report quotes: {symptom}")
        # A script that catches the error may print it and exit 0.
        caught = patterns and re.search(r"\bexcept\b", script.code)
        return {
            "failure": [*patterns, *facts.signals],
            "fail-if-output": "|".join(patterns) if caught else "",
        }
    if facts.warning:
        # This also keeps the script out of a fork server, where imports have already warned.
        draft.prepend(["import warnings", 'warnings.simplefilter("default")'])
        draft.notes.append(
            f"the bug is the warning that the report quotes: {one_line(str(facts.warning[0]))}"
        )
        draft.notes.append('added warnings.simplefilter("default"), so that every warning shows')
        return {"fail-if-output": facts.warning[0].pattern, "only-prints": True}
    if _CLOCK.search(script.code) and _SPEED.search(facts.prose):
        draft.notes.append("the report is about speed, so the script's time is measured")
        return {"measure": TIME}
    if _CHECKS.search(script.code):
        return {}
    buggy, right = _outputs(facts, script, list(versions))
    if not buggy:
        return {"only-prints": bool(_WRONG_VALUE.search(facts.prose))}
    draft.notes.append(
        f"the bug is that it prints what the report shows: {one_line(' '.join(buggy))}"
    )
    passing = output_pattern(right) if right else ""
    return {"fail-if-output": output_pattern(buggy), "pass-if-output": passing, "only-prints": True}


def _outputs(
    facts: Facts, script: Candidate, versions: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Return the output lines that show the bug, and the correct lines if the report has them."""
    first = output_lines("\n".join(piece.shown for piece in script.pieces), versions)
    repeated = [
        lines
        for repeat in script.repeats
        if (lines := output_lines(repeat.shown, versions)) and lines != first
    ]
    expected = [lines for text in facts.expected if (lines := output_lines(text, versions))]
    if repeated and first:
        if first in expected or repeated[0] in expected:
            return (repeated[0], first) if first in expected else (first, repeated[0])
        old, new = (
            facts.installed_before(piece) for piece in (script.pieces[0], script.repeats[0])
        )
        if old and new and old != new:  # People report what the newer release does.
            return (repeated[0], first) if old < new else (first, repeated[0])
        return [], []
    same_shape = [
        output for output in expected if output != first and _shape(output) == _shape(first)
    ]
    return first, same_shape[0] if len(same_shape) == 1 else []


def _shape(lines: Sequence[str]) -> str:
    return normalise(" ".join(lines)).replace(" ", "")
