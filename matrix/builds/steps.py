"""Locate a transition on a finer line of builds, such as nightlies or commits. This does no I/O."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from matrix.judge.trial import Trial
from matrix.judge.verdict import untestable
from matrix.search.answer import Transition
from matrix.search.history import changes, kind_of
from matrix.search.line import BuildTest, Line, by_position, search_line


@dataclass(frozen=True)
class BuildStep:
    """The two builds between which the behaviour changes."""

    before: str
    after: str
    between: tuple[str, ...]
    """The untestable builds that lie between the two."""


def find_same_change(
    transition: Transition, line: Line, test: BuildTest, budget: int, seeds: Iterable[int] = ()
) -> tuple[BuildStep | None, dict[str, Trial]]:
    """Search a line of builds for the change that the releases show, and confirm it.

    Return the last such step or None, and all trials by build. Only the behaviours of the two
    releases count. A build that does anything else is treated as untestable.
    """
    states = {transition.old.judgement.state, transition.new.judgement.state}

    def strict_test(wanted: Mapping[str, int]) -> list[Trial]:
        return [
            trial
            if trial.judgement.state in states
            else Trial(trial.resolution, untestable(trial.judgement.summary))
            for trial in test(wanted)
        ]

    trials = search_line(line, seeds, strict_test, budget)
    builds = line.builds
    steps = [
        BuildStep(
            builds[change.before], builds[change.after], builds[change.before + 1 : change.after]
        )
        for change in changes(by_position(builds, trials))
        if change.kind == kind_of(transition.old.judgement, transition.new.judgement)
    ]
    return (steps[-1] if steps else None), trials
