"""What a probe hands back, before and after it is judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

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

    @property
    def labelled(self) -> Versions:
        return self.resolution.lock.labelled if self.resolution.lock else {}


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


class Probe(Protocol):
    def __call__(self, requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Observed]:
        """Observe one repro under each request, as many times as `runs` says if that is given.
        The requests are independent, and may run at once."""


class TrialProbe(Protocol):
    def __call__(self, requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Trial]:
        """A probe, and the rules to judge by."""


def judging(probe: Probe, rules: Rules) -> TrialProbe:
    return lambda requests, runs=(): [each.judge(rules) for each in probe(requests, runs)]
