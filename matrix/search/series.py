"""Turn the steps in a series of measurements into transitions. The functions are pure."""

from collections.abc import Mapping
from typing import Literal

from matrix.core.lock import Resolution
from matrix.core.measure import Estimate, Measure, Series, Span
from matrix.judge.trial import Trial
from matrix.judge.verdict import Judgement
from matrix.search.answer import Transition
from matrix.search.line import Line


def steps_of(
    series: Series, line: Line, resolutions: Mapping[str, Resolution]
) -> tuple[Transition, ...]:
    """Return a transition for each step in the series."""
    builds = line.builds
    transitions = []
    for step, blame in zip(series.steps, series.blames, strict=True):
        old, new = sides_of_step(step, series.measure, resolutions)
        transitions.append(
            Transition(
                kind=kind_of_step(step.ratio, series.measure),
                package=series.package,
                before=step.before,
                after=step.after,
                between=builds[builds.index(step.before) + 1 : builds.index(step.after)],
                passed_over=line.passed_over_between(step.before, step.after),
                old=old,
                new=new,
                blame=blame,
                ratio=step.ratio,
                measure=series.measure,
            )
        )
    return tuple(transitions)


def sides_of_step(
    step: Span, measure: Measure, resolutions: Mapping[str, Resolution]
) -> tuple[Trial, Trial]:
    """Return the trials before and after a step. The side that measures worse has the bug."""
    worse = kind_of_step(step.ratio, measure) == "worse"
    return (
        Trial(resolutions[step.before], of_side(step.ratio.runs, worse=not worse)),
        Trial(resolutions[step.after], of_side(step.ratio.runs, worse=worse)),
    )


def kind_of_step(ratio: Estimate, measure: Measure) -> Literal["worse", "better"]:
    return "better" if (ratio.value > 1) == measure.higher_is_better else "worse"


def of_side(runs: int, *, worse: bool) -> Judgement:
    """Return the judgement for one side of a step: a bug if it is the worse side, else a pass."""
    summary = "it measures worse" if worse else ""
    return Judgement(verdict="bug" if worse else "pass", summary=summary, runs=runs, alike=runs)
