"""A line: builds of one package in order, each of which can become a lock.

The search, transitions and blame know a build only by its name and its place on a line.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from matrix.judge.trial import Trial
from matrix.judge.verdict import Judgement, untestable
from matrix.model.versions import version_key
from matrix.search.confirm import doubted, runs_wanted
from matrix.search.history import changes, narrow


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


Test = Callable[[Mapping[str, int]], Sequence[Trial]]
"""Turns each build into a lock, and has the repro run there at least so many times."""


def search_line(
    line: Line,
    seeds: Iterable[int],
    test: Test,
    budget: int,
    vouched: Iterable[str | None] = (),
    width: Callable[[], int] = lambda: 1,
) -> dict[str, Trial]:
    """The one search: narrow, confirm, and narrow again if confirming changed a verdict."""
    trials: dict[str, Trial] = {}
    asked: dict[str, int] = {}

    def run(wanted: Mapping[str, int]) -> bool:
        """What was asked for before and did not come, as when the network fails, is let go."""
        if new := {name: runs for name, runs in wanted.items() if runs > asked.get(name, 0)}:
            asked.update(new)
            trials.update(zip(new, test(new), strict=True))
        return bool(new)

    def probe(positions: Sequence[int]) -> list[Judgement]:
        run({line.builds[position]: 1 for position in positions})
        return [trials[line.builds[position]].judgement for position in positions]

    tested = narrow(len(line.builds), seeds, probe, width)
    while True:
        if not run({line.builds[n]: runs for n, runs in runs_wanted(tested, budget).items()}):
            lone = [n for c in changes(tested) for n in (c.before, c.after) if tested[n].runs < 2]
            if not lone:
                return without_luck(line, trials, vouched)
            for name in (line.builds[position] for position in lone):
                trials[name] = Trial(
                    trials[name].resolution, untestable("it could be run only once")
                )
        tested = narrow(len(line.builds), tested, probe, width)


def without_luck(
    line: Line, trials: Mapping[str, Trial], vouched: Iterable[str | None] = ()
) -> dict[str, Trial]:
    trusted = [line.builds.index(name) for name in vouched if name]
    doubts = {
        line.builds[n]: each
        for n, each in doubted(by_position(line.builds, trials), trusted).items()
    }
    return {name: Trial(t.resolution, doubts.get(name, t.judgement)) for name, t in trials.items()}
