"""Look inside a transition, on a finer line of builds: nightlies, or commits. Pure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from matrix.judge.trial import Trial
from matrix.judge.verdict import untestable
from matrix.search.answer import Transition
from matrix.search.history import changes, kind_of
from matrix.search.line import BuildTest, Line, by_position, search_line


@dataclass(frozen=True)
class BuildStep:
    before: str
    after: str
    between: tuple[str, ...]
    """Builds that could not tell."""


def same_change(
    transition: Transition, line: Line, test: BuildTest, budget: int, seeds: Iterable[int] = ()
) -> tuple[BuildStep | None, dict[str, Trial]]:
    """The last step at which the line changes as the releases do, confirmed; and all its trials.
    Only the pass and this very bug count. Any third behaviour cannot tell."""
    states = {transition.old.judgement.state, transition.new.judgement.state}

    def strictly(wanted: Mapping[str, int]) -> list[Trial]:
        return [
            trial
            if trial.judgement.state in states
            else Trial(trial.resolution, untestable(trial.judgement.summary))
            for trial in test(wanted)
        ]

    trials = search_line(line, seeds, strictly, budget)
    builds = line.builds
    steps = [
        BuildStep(builds[each.before], builds[each.after], builds[each.before + 1 : each.after])
        for each in changes(by_position(builds, trials))
        if each.kind == kind_of(transition.old.judgement, transition.new.judgement)
    ]
    return (steps[-1] if steps else None), trials
