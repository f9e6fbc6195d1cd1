"""Run a subject on the builds between the two releases of a transition."""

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
        """Runs and judges locks. They are never stored, so a local build never joins the grid."""

    def test(self, requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Trial]:
        """Resolve and test builds that are published on an index, such as nightlies."""
        locks = [each.resolution for each in self.runner.observe(requests, runs)]
        return self.trials(locks, runs or [1] * len(locks))
