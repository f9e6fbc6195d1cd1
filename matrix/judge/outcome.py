"""Classify a suite's case by what it shows about the back end, more finely than a verdict does."""

from collections.abc import Sequence
from typing import Literal, get_args

from matrix.core.observation import COMPARING
from matrix.judge.patterns import find
from matrix.judge.verdict import Judgement

Outcome = Literal[
    "wrong result",
    "crash",
    "wrong optional output",
    "error",
    "unsupported",
    "rounding difference",
    "works",
    "not tested",
]

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
"""All outcomes, with the most important to a user first."""


def outcome_of(judgement: Judgement, unsupported: Sequence[str]) -> Outcome:
    """Return a case's outcome. `unsupported` matches the errors of a back end that declines it."""
    run = judgement.observation
    if judgement.verdict == "pass":
        return "works"
    if (
        run
        and run.stage in COMPARING
        and run.errors[:1]
        and run.errors[0].type == "ArithmeticError"
    ):
        return "rounding difference"
    if judgement.verdict != "bug" or run is None:
        return "not tested"
    if run.signal or run.stopped:
        return "crash"
    if run.stage in COMPARING:
        return "wrong result" if run.stage == COMPARING[0] else "wrong optional output"
    refusals = (r"^NotImplementedError\b", *unsupported)
    refused = any(find("unsupported", pattern, run) for pattern in refusals)
    return "unsupported" if refused else "error"
