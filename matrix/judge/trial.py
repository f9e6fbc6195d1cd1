"""What a probe hands back, before and after it is judged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matrix.judge.verdict import Judgement, Rules, untestable
from matrix.model.lock import Request, Resolution
from matrix.model.observation import Observation
from matrix.model.versions import Versions


@dataclass(frozen=True, slots=True)
class Trial:
    """A request's resolution, and the judgement of the runs in its lock."""

    resolution: Resolution
    judgement: Judgement

    @property
    def packages(self) -> Versions:
        return self.resolution.lock.packages if self.resolution.lock else {}


@dataclass(frozen=True, slots=True)
class Observed:
    resolution: Resolution
    observations: Sequence[Observation] = ()

    def judge(self, rules: Rules) -> Trial:
        if not rules.repro.allows_python(self.resolution.request.python):
            return Trial(self.resolution, untestable(f"needs Python {rules.repro.requires_python}"))
        if not self.observations:
            return Trial(self.resolution, untestable(self.resolution.reason or "not run"))
        return Trial(
            self.resolution, rules.judge(self.observations, self.resolution.request.platform)
        )


Probe = Callable[[Sequence[Request]], list[Observed]]
"""Observe one repro under each request. The requests are independent, and may run at once."""

TrialProbe = Callable[[Sequence[Request]], list[Trial]]
"""A probe, and the rules to judge by."""


def judging(probe: Probe, rules: Rules) -> TrialProbe:
    return lambda requests: [observed.judge(rules) for observed in probe(requests)]
