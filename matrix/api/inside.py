"""Run a search's repro on builds of our own, in the locks of one of its transitions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from matrix.api.session import Session
from matrix.judge.trial import Trial
from matrix.judge.verdict import Rules
from matrix.model.lock import Resolution
from matrix.model.repro import Runnable
from matrix.run.executor import LOADING_TIMEOUT, Run
from matrix.search.answer import Transition


@dataclass(frozen=True)
class Inside:
    session: Session
    runnable: Runnable
    rules: Rules
    transition: Transition

    @property
    def python(self) -> str:
        return self.transition.new.resolution.request.python

    def trials(self, resolutions: Sequence[Resolution], counts: Iterable[int]) -> list[Trial]:
        """These resolutions are never stored, so such a build never becomes a cell."""
        loading = LOADING_TIMEOUT if self.runnable.repro.suite else 0
        runs = (
            Run(
                runnable=self.runnable,
                arguments=self.transition.arguments,
                at_least=count,
                loading=loading,
            )
            for count in counts
        )
        observed = self.session.prober.observe(list(zip(runs, resolutions, strict=True)))
        return [each.judge(self.rules) for each in observed]
