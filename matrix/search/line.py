"""Search along a line, which is one package's builds in order.

Every build can be resolved to a lock. The search, transitions and blame know a build only by its
name and its position on the line.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from matrix.core.job import MOST_RUNS
from matrix.core.utils.text import plural
from matrix.core.versions import version_key
from matrix.judge.trial import Trial
from matrix.judge.verdict import Judgement, untestable
from matrix.search.confirm import doubted, run_until_confirmed, runs_wanted
from matrix.search.history import changes, narrow, open_gaps

_MARKS = {"pass": "+", "bug": "x", "other": "?", "untestable": "/"}


@dataclass(frozen=True, kw_only=True)
class Line:
    """One package's builds in order, including the ones that the search skips."""

    package: str
    names: tuple[str, ...]
    """The names of all the builds, oldest first."""
    passed_over: Mapping[str, str] = field(default_factory=dict)
    """The builds to skip, such as yanked releases, each with the reason."""

    @cached_property
    def builds(self) -> tuple[str, ...]:
        """The builds that the search may test."""
        return tuple(name for name in self.names if name not in self.passed_over)

    def passed_over_between(self, before: str, after: str) -> dict[str, str]:
        inside = self.names[self.names.index(before) + 1 : self.names.index(after)]
        return {name: self.passed_over[name] for name in inside if name in self.passed_over}


def release_line(
    package: str, versions: Sequence[str], others: Mapping[str, str], *, pre: bool = False
) -> Line:
    """Return a line of releases, with `versions` as its candidates.

    `others` maps releases to the reason for skipping them. They are on the line because they may
    have introduced a change.
    """
    passed_over = {
        version: reason
        for version, reason in others.items()
        if version not in versions and (pre or not version_key(version).is_prerelease)
    }
    names = sorted([*versions, *passed_over], key=version_key)
    return Line(package=package, names=tuple(names), passed_over=passed_over)


def by_position(builds: Sequence[str], trials: Mapping[str, Trial]) -> dict[int, Judgement]:
    """Return the judgement of each tested build, by its position in `builds`."""
    return {n: trials[name].judgement for n, name in enumerate(builds) if name in trials}


BuildTest = Callable[[Mapping[str, int]], Sequence[Trial]]
"""A function that resolves each named build, and runs the repro at least that many times."""


def search_line(
    line: Line,
    seeds: Iterable[int],
    test: BuildTest,
    budget: int,
    vouched: Iterable[str | None] = (),
    width: Callable[[], int] = lambda: 1,
) -> dict[str, Trial]:
    """Narrow and confirm every change on a line, and return the trials by build.

    If the confirming runs change a verdict, the search narrows again. `budget` is the most runs of
    one build, and `vouched` names the builds that the user says are good.
    """
    trials, start = dict[str, Trial](), list(seeds)

    def run(wanted: Mapping[str, int]) -> None:
        trials.update(zip(wanted, test(wanted), strict=True))

    def judged(positions: Sequence[int]) -> list[Judgement]:
        names = [line.builds[position] for position in positions]
        if new := [name for name in names if name not in trials]:
            run(dict.fromkeys(new, 1))
        return [trials[name].judgement for name in names]

    def narrowed() -> dict[int, Judgement]:
        return narrow(len(line.builds), [*start, *by_position(line.builds, trials)], judged, width)

    def needed() -> dict[str, int]:
        return {line.builds[n]: runs for n, runs in runs_wanted(narrowed(), budget).items()}

    while True:
        run_until_confirmed(needed, run)
        tested = narrowed()
        sides = (n for change in changes(tested) for n in (change.before, change.after))
        run_only_once = [line.builds[n] for n in sides if tested[n].runs < 2]
        if not run_only_once:
            return without_false_passes(line, trials, vouched)
        for name in run_only_once:
            trials[name] = Trial(trials[name].resolution, untestable("it could be run only once"))


def without_false_passes(
    line: Line, trials: Mapping[str, Trial], vouched: Iterable[str | None] = ()
) -> dict[str, Trial]:
    """Return the trials, with possible false passes of a flaky bug rejudged as untestable."""
    trusted = [line.builds.index(name) for name in vouched if name]
    doubts = {
        line.builds[n]: judgement
        for n, judgement in doubted(by_position(line.builds, trials), trusted).items()
    }
    return {name: Trial(t.resolution, doubts.get(name, t.judgement)) for name, t in trials.items()}


def progress_line(line: Line, trials: Mapping[str, Trial]) -> str:
    """Return a one-line picture of the search's progress.

    For example: `onnx 1.15.0 [x..x...+.+] 1.24.0: 3 releases left between 1.16.2 and 1.18.0`.
    """
    versions, tested = line.builds, by_position(line.builds, trials)
    marks = "".join(_MARKS[tested[n].verdict] if n in tested else "." for n in range(len(versions)))
    gaps = [
        f"{plural(right - left - 1, 'release')} left between {versions[left]} and {versions[right]}"
        for left, right in open_gaps(tested)
    ]
    unconfirmed = [
        f"{change.kind} between {versions[change.before]} and {versions[change.after]}"
        for change in changes(tested)
    ]
    if gaps or not tested:
        legend = ", ".join(f"{mark} {verdict}" for verdict, mark in _MARKS.items())
        state = "; ".join(gaps) or f"{plural(len(versions), 'release')} ({legend})"
    elif runs_wanted(tested, MOST_RUNS):
        state = f"{'; '.join(unconfirmed)} (not yet confirmed)"
    else:
        state = "no range left to narrow"
    return f"{line.package} {versions[0]} [{marks}] {versions[-1]}: {state}"
