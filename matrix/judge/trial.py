"""The runs in one environment, before they are judged (`Observed`) and after (`Trial`)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from matrix.core.lock import Request, Resolution
from matrix.core.observation import Observation
from matrix.core.versions import Versions
from matrix.judge.verdict import Judgement, Rules, untestable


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
    """A request's resolution, and the runs in its lock."""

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


class Tester(Protocol):
    def __call__(self, requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Trial]:
        """Run and judge one subject under every request. `runs` gives a count per request."""
