"""Run a search's repro on builds of our own, in the locks of one of its transitions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from matrix.api.session import Session
from matrix.grid.measuring import make_meter
from matrix.judge.trial import Probe, Trial, TrialProbe, judging
from matrix.judge.verdict import Rules
from matrix.model.lock import Resolution
from matrix.model.repro import Runnable
from matrix.run.executor import LOADING_TIMEOUT, Run
from matrix.search.answer import Transition
from matrix.search.meter import Meter
from matrix.search.steps import placing


@dataclass(frozen=True)
class Inside:
    session: Session
    runnable: Runnable
    rules: Rules
    transition: Transition
    arguments: tuple[str, ...]

    @property
    def python(self) -> str:
        return self.transition.new.resolution.request.python

    @cached_property
    def meter(self) -> Meter:
        return make_meter(self.session.prober, self.runnable, self.arguments)

    def probing(self, probe: Probe) -> TrialProbe:
        """For builds that an index has."""
        if step := self.transition.ratio:
            return placing(probe, self.meter, self.transition.old.resolution, step)
        return judging(probe, self.rules)

    def trials(self, resolutions: Sequence[Resolution], counts: Iterable[int]) -> list[Trial]:
        """These resolutions are never stored, so such a build never becomes a cell."""
        if step := self.transition.ratio:
            return self.meter.placed(self.transition.old.resolution, step, resolutions)
        loading = LOADING_TIMEOUT if self.runnable.repro.suite else 0
        runs = (
            Run(
                runnable=self.runnable,
                arguments=self.arguments,
                at_least=count,
                loading=loading,
            )
            for count in counts
        )
        observed = self.session.prober.observe(list(zip(runs, resolutions, strict=True)))
        return [each.judge(self.rules) for each in observed]
