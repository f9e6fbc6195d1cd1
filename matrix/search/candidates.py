"""Choose which releases a search covers, and which it tests first. The functions are pure."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from matrix.core import ecosystem
from matrix.core.observation import Observation
from matrix.core.release import Release
from matrix.core.versions import allows, version_key
from matrix.errors import InputError

FEW = 12
"""The number of releases up to which a package that is not heavy is tested on all of them."""
_CHEAP_SECONDS = 180
"""The time, on one core, within which it is worth testing all the remaining releases anyway."""
_INSTALL_SECONDS = 2
_AT_ONCE = 4


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The package to search, and the options that limit which of its releases are tested."""

    package: str
    good: str | None = None
    bad: str | None = None
    first: str | None = None
    last: str | None = None
    reported: str | None = None
    also: tuple[str, ...] = ()
    """Releases to test in any case."""
    within: tuple[str, ...] = ()
    """Requirements. Any that name the package limit the range of the search."""
    pre: bool = False
    everything: bool = False
    old_sdists: bool = False
    """Whether to include the sdists that came before the package's first wheel."""
    hold: bool = True
    """Whether to pin the reported and the heavy packages, in addition to the given pins."""

    @property
    def plain(self) -> bool:
        """Whether this is a plain bisection between a known good and a known bad release."""
        return bool(self.good and self.bad)


def candidates(releases: Sequence[Release], scope: Scope) -> list[Release]:
    """Return the releases in scope. Raise `InputError` if none is, or --good or --bad is not."""
    named = {version_key(v) for v in (scope.good, scope.bad, scope.reported) if v}
    bounds = {version_key(v) for v in (scope.first, scope.last) if v}
    ends = sorted(version_key(v) for v in (scope.good, scope.bad) if v and scope.plain)

    def in_range(release: Release) -> bool:
        version = version_key(release.version)
        return (
            (not release.yanked or version in named)
            and allows(scope.within, scope.package, release.version)
            and (not scope.first or version >= version_key(scope.first))
            and (not scope.last or version <= version_key(scope.last))
            and (not ends or ends[0] <= version <= ends[1])
        )

    chosen = list(filter(in_range, releases))
    if not scope.pre and any(release.final for release in chosen):
        requested = named | bounds
        chosen = [r for r in chosen if r.final or r.build or version_key(r.version) in requested]
    first_wheel = next((n for n, release in enumerate(chosen) if not release.pure_sdist), 0)
    asked_for = not named.isdisjoint(version_key(each.version) for each in chosen[:first_wheel])
    if not (scope.first or scope.everything or scope.old_sdists or asked_for):
        chosen = chosen[first_wheel:]  # The ones before it are slow to build, and rarely matter.
    if scope.package in ecosystem.HEAVY and not scope.first and not scope.plain and chosen:
        recent = sorted({series(release) for release in chosen})[-ecosystem.HEAVY_SERIES :]
        start = min(version_key(r.version) for r in chosen if series(r) in recent)
        chosen = [r for r in chosen if version_key(r.version) >= min([start, *named])]

    versions = {version_key(release.version) for release in chosen}
    for flag, version in (("--good", scope.good), ("--bad", scope.bad)):
        if version and version_key(version) not in versions:
            raise InputError(
                f"{flag} {version} is outside the range that --from, --to, --with and the "
                "header allow; widen it"
            )
    if not chosen:
        raise InputError(
            f"no {scope.package} release with a wheel is in that range; they run from "
            f"{releases[0].version} to {releases[-1].version}, so check --from, --to and --with"
        )
    return chosen


def is_cheap(package: str, count: int, runs: Iterable[Observation]) -> bool:
    """Tell whether `count` more releases are quick enough to run, judging by the `runs` so far."""
    seconds = [run.seconds for run in runs]
    if package in ecosystem.HEAVY or not seconds:
        return False
    return count * (statistics.median(seconds) + _INSTALL_SECONDS) <= _CHEAP_SECONDS


def going_back(start: int, far_enough: Callable[[int], bool]) -> int:
    """Step back from a position in ever longer steps, and return where that is far enough.

    >>> going_back(20, lambda position: position < 15)
    12
    """
    step = 1
    while start - step > 0 and not far_enough(start - step):
        step *= 2
    return max(0, start - step)


def looking_back(positions: Iterable[int], is_found: Callable[[list[int]], bool]) -> int:
    """Try positions from the newest down, a few at a time. Return the oldest one that was needed.

    >>> looking_back(range(0, 20, 2), lambda some: 8 in some)
    4
    """
    newest_first = sorted(positions, reverse=True)
    rounds = (newest_first[n : n + _AT_ONCE] for n in range(0, len(newest_first), _AT_ONCE))
    return next((some[-1] for some in rounds if is_found(some)), 0)


def around(position: int, others: Iterable[int]) -> set[int]:
    """Return a position with the bug, and the nearest others. Farther off, bisection is enough."""
    return {position, *sorted(others, key=lambda other: abs(other - position))[: 2 * FEW]}


def series(release: Release) -> tuple[int, int]:
    """Return the release's major and minor version."""
    version = version_key(release.version)
    return version.major, version.minor


def sample(releases: Sequence[Release], scope: Scope) -> set[int]:
    """Return the positions to test besides the two ends.

    Many bugs exist in only one release, which is often the first of a minor series.
    """
    if scope.plain and not scope.everything:
        return set()
    if scope.everything or (len(releases) <= FEW and scope.package not in ecosystem.HEAVY):
        return set(range(len(releases)))
    groups = [
        list(group) for _, group in groupby(range(len(releases)), lambda n: series(releases[n]))
    ]
    firsts = (next((n for n in group if releases[n].final), group[0]) for group in groups)
    return {*firsts, *(group[end] for group in groups for end in (0, -1))}
