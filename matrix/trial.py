"""What the door hands back: a request's resolution, and the attempts made in its lock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matrix.lock import Request, Resolution, Versions
from matrix.observation import Observation
from matrix.verdict import Judgement, Rules, untestable


@dataclass(frozen=True, slots=True)
class Trial:
    resolution: Resolution
    judgement: Judgement

    @property
    def packages(self) -> Versions:
        return self.resolution.lock.packages if self.resolution.lock else {}


@dataclass(frozen=True, slots=True)
class Probed:
    resolution: Resolution
    attempts: Sequence[Observation] = ()

    def judge(self, rules: Rules) -> Trial:
        if not rules.repro.allows_python(self.resolution.request.python):
            return Trial(self.resolution, untestable(f"needs Python {rules.repro.requires_python}"))
        if not self.attempts:
            return Trial(self.resolution, untestable(self.resolution.reason or "not run"))
        return Trial(self.resolution, rules.judge(self.attempts, self.resolution.request.platform))


Probe = Callable[[Sequence[Request]], list[Probed]]
"""Observe one repro under each request. The requests are independent, and may run at once."""

Try = Callable[[Sequence[Request]], list[Trial]]
"""A probe, and the rules to judge by."""


def judging(probe: Probe, rules: Rules) -> Try:
    return lambda requests: [probed.judge(rules) for probed in probe(requests)]
