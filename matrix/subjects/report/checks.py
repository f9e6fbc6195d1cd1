"""The header keys that tell a report's bug from any other ending of its script."""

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
    found = _by_symptom(facts, script, draft, versions)
    return found | {"only-prints": True} if _calls_nothing(script.code) else found


def _calls_nothing(code: str) -> bool:
    """It defines functions and stops, so a pass says nothing."""
    tree = syntax.parse(code)
    defining = [node for node in tree.body if isinstance(node, syntax.Function | ast.ClassDef)]
    rest = (n for top in tree.body if top not in defining for n in ast.walk(top))
    called = {ast.unparse(node) for node in rest if isinstance(node, ast.Name)}
    used = any(each.name in called or each.decorator_list for each in defining)
    last = tree.body[-1] if tree.body else None
    return last in defining and not used and not syntax.is_pytest_file(tree)


def _by_symptom(
    facts: Facts, script: Candidate, draft: Draft, versions: Iterable[str]
) -> dict[str, Any]:
    """By the first that the report has of an error, a crash, a warning and a printed value."""
    errors = facts.failure.errors
    if errors or facts.signals:
        patterns = [each.pattern for each in errors]
        said = one_line(" or ".join([*map(str, errors[-1:]), *facts.signals]))
        draft.notes.append(f"the bug is the failure that the report quotes: {said}")
        caught = patterns and re.search(r"\bexcept\b", script.code)  # it may print it and exit 0
        return {
            "failure": [*patterns, *facts.signals],
            "fail-if-output": "|".join(patterns) if caught else "",
        }
    if facts.warning:
        # This also gives it a fresh process. In a fork, the imports' warnings would be over.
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
    """The lines that show the bug, and those that should have come, as far as the report says."""
    first = output_lines("\n".join(piece.shown for piece in script.pieces), versions)
    again = [
        lines
        for p in script.repeats
        if (lines := output_lines(p.shown, versions)) and lines != first
    ]
    hoped = [lines for text in facts.expected if (lines := output_lines(text, versions))]
    if again and first:
        if first in hoped or again[0] in hoped:
            return (again[0], first) if first in hoped else (first, again[0])
        old, new = (
            facts.installed_before(piece) for piece in (script.pieces[0], script.repeats[0])
        )
        if old and new and old != new:  # people report what the newer release does
            return (again[0], first) if old < new else (first, again[0])
        return [], []
    alike = [each for each in hoped if each != first and _shape(each) == _shape(first)]
    return first, alike[0] if len(alike) == 1 else []


def _shape(lines: Sequence[str]) -> str:
    return normalise(" ".join(lines)).replace(" ", "")
