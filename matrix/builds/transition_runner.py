"""Run a subject on builds that lie inside one of its transitions."""

from collections.abc import Sequence

from matrix.core.lock import Request
from matrix.engine.runner import SubjectRunner
from matrix.judge.trial import Trial
from matrix.judge.verdict import Rules
from matrix.search.answer import Transition


class TransitionRunner:
    def __init__(self, runner: SubjectRunner, rules: Rules, transition: Transition) -> None:
        self.runner, self.transition, self.session = runner, transition, runner.session
        self.trials = runner.subject.lock_tester(runner, rules, transition)
        """The locks that it is given are never stored, so a build of ours never becomes a cell."""

    def test(self, requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Trial]:
        """Test builds that an index has."""
        locks = [each.resolution for each in self.runner.observe(requests, runs)]
        return self.trials(locks, runs or [1] * len(locks))
