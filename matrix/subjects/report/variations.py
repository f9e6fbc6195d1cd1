"""Other ways to run a report's script, for when its bug does not show or its range is wide."""

import ast
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

from matrix.core import ecosystem
from matrix.core.utils import syntax
from matrix.envs.environments import Environments
from matrix.judge.chains import failed_importing
from matrix.subjects.report import pythons
from matrix.subjects.report.facts import Facts
from matrix.subjects.report.survey import Behaviour, Survey


class Variation(NamedTuple):
    """A change to how the script is run. It is tried only if it changes what `release` does."""

    release: str
    changes: Mapping[str, Any]
    """New values for the fields of `Learned`."""


def as_reported(facts: Facts, survey: Survey, environments: Environments) -> Iterator[Variation]:
    """Yield the reporter's Python, or the one of the reported release's time."""
    if (first := survey.at(survey.starting_point)) and first.is_hindered:
        return
    if python := pythons.nearest_to_reporters(environments, survey, facts.python):
        why = f"the bug did not show on Python {survey.runner.python}, so {python} was used"
        yield Variation(survey.bad or "", {"python": python, "why_that_python": why})


def with_mentioned_variables(facts: Facts, survey: Survey) -> Iterator[Variation]:
    if facts.mentioned_variables:
        yield Variation(survey.bad or "", {"variables": facts.mentioned_variables})


def on_other_pythons(
    survey: Survey, history: Mapping[str, str], environments: Environments
) -> Iterator[Variation]:
    """Yield the Pythons that may run a release which this one cannot, next to the bug if it shows.

    `history` gives the verdict of each release.
    """
    if not survey.plan or not ecosystem.HEAVY.isdisjoint(survey.runner.subject.repro.packages):
        return
    edges = _beside_the_bug(history)
    unclear = [name for name in edges or history if history[name] in {"other", "untestable"}]
    if "bug" not in history.values():
        ran = [each.release for each in survey.behaviours if not each.run.failed]
        older = list(takewhile(lambda name: name not in ran, history))
        unclear = older[-1:]
        if survey.bad:
            unclear = [survey.bad] if history.get(survey.bad) == "untestable" else []
    elif [verdict for verdict in history.values() if verdict in {"pass", "bug"}][-1] == "bug":
        unclear += [name for name in survey.finals[-1:] if name not in survey.releases]
    for release in unclear:
        if (behaviour := survey.at(release)) and not behaviour.may_need_another_python:
            continue
        for python, tried in pythons.able_to_run(environments, survey, release, edges):
            why = f"Python {python} was used, as {survey.runner.python} cannot run {release}"
            yield Variation(tried, {"python": python, "why_that_python": why})


def with_todays_dependencies(survey: Survey, history: Mapping[str, str]) -> Iterator[Variation]:
    """Yield today's dependencies, if the first release to run or one beside the bug needs them."""
    for each in filter(None, map(survey.at, _beside_the_bug(history) or [survey.starting_point])):
        if survey.plan and survey.plan.base.mode == "dated" and failed_importing(each.run):
            yield Variation(each.release, {"today": True})


def without_a_statement(survey: Survey, history: Mapping[str, str]) -> Iterator[Variation]:
    """Yield the script without a statement that stops it, and that cannot be the bug's."""
    script, seen = survey.runner.subject.repro.text, [b for b in survey.behaviours if b.can_run]
    bug_passes_checks = not any(b.run.failed for b in seen if history[b.release] == "bug")

    def without_its_failure(one: Behaviour, *, checks: bool) -> Iterator[Variation]:
        if places := set(_failing_statements(one, script, checks=checks)):
            yield Variation(one.release, {"left_out": places})

    # Next to the bug, a release may lack a name, or fail a check that holds only with the bug.
    for each in filter(None, map(survey.at, _beside_the_bug(history))):
        if each.judgement.missing or (each.fails_a_check and bug_passes_checks):
            yield from without_its_failure(each, checks=bug_passes_checks)
    # A statement that fails alike on every release may be the report's control.
    start = survey.at(survey.starting_point)
    if start in seen and start.run.failed and seen[1:] and len({b.key for b in seen}) == 1:
        yield from without_its_failure(start, checks=False)


def _beside_the_bug(history: Mapping[str, str]) -> list[str]:
    """Return the releases without the bug that come just before or after one with it."""
    pairs = (pair for old, new in pairwise(history) for pair in ((old, new), (new, old)))
    return list(dict.fromkeys(a for a, b in pairs if history[a] != "bug" == history[b]))


def _failing_statements(behaviour: Behaviour, script: str, *, checks: bool) -> Iterator[int]:
    """Yield the top-level statement that failed, and those that use the same missing name.

    They are counted from the end. A check is among them only with `checks`.
    """
    line = next((frame.line for frame in behaviour.run.frames if frame.origin == "script"), 0)
    missing = behaviour.judgement.missing.rpartition(".")[2]
    for place, node in enumerate(reversed(syntax.parse(script).body), start=1):
        words = re.findall(r"\w+", ast.unparse(node))
        fails = node.lineno <= line <= (node.end_lineno or 0) or missing in words
        is_check = behaviour.fails_a_check or any(word.startswith("assert") for word in words)
        if (
            fails
            and isinstance(node, ast.Expr | ast.Assign | ast.Assert)
            and (checks or not is_check)
        ):
            yield place
