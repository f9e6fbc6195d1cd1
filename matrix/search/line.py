"""A line: builds of one package in order, each of which can become a lock.

The search, transitions and blame know a build only by its name and its place on a line.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from matrix.judge.trial import Trial
from matrix.judge.verdict import Judgement
from matrix.model.versions import version_key


@dataclass(frozen=True, kw_only=True)
class Line:
    package: str
    names: tuple[str, ...]
    """Oldest first."""
    passed_over: Mapping[str, str] = field(default_factory=dict)
    """Those that are not to be run, such as yanked releases, each with the reason."""

    @cached_property
    def builds(self) -> tuple[str, ...]:
        """The candidates."""
        return tuple(name for name in self.names if name not in self.passed_over)

    def passed_over_between(self, before: str, after: str) -> dict[str, str]:
        inside = self.names[self.names.index(before) + 1 : self.names.index(after)]
        return {name: self.passed_over[name] for name in inside if name in self.passed_over}


def release_line(
    package: str, versions: Sequence[str], others: Mapping[str, str], *, pre: bool = False
) -> Line:
    """`others` are releases that are no candidates, and yet may have brought a change."""
    passed_over = {
        version: reason
        for version, reason in others.items()
        if version not in versions and (pre or not version_key(version).is_prerelease)
    }
    names = sorted([*versions, *passed_over], key=version_key)
    return Line(package=package, names=tuple(names), passed_over=passed_over)


def by_position(builds: Sequence[str], trials: Mapping[str, Trial]) -> dict[int, Judgement]:
    return {n: trials[name].judgement for n, name in enumerate(builds) if name in trials}
