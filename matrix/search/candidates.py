"""Which releases a search covers, and which it tests first. Pure."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from matrix.core import ecosystem
from matrix.core.observation import Observation
from matrix.core.release import Release
from matrix.core.versions import allows, version_key
from matrix.errors import InputError

FEW = 12
"""So many releases of a light package are all tested."""
_CHEAP_SECONDS = 180
"""More are all tested if the rest would take no longer than this, on one core."""
_INSTALL_SECONDS = 2


@dataclass(frozen=True, kw_only=True)
class Scope:
    package: str
    good: str | None = None
    bad: str | None = None
    first: str | None = None
    last: str | None = None
    reported: str | None = None
    also: tuple[str, ...] = ()
    """Releases to test in any case."""
    within: tuple[str, ...] = ()
    """Requirements, of which those on the package bound the search."""
    pre: bool = False
    everything: bool = False
    hold: bool = True
    """Whether to hold the reported and the heavy packages still, beyond the given pins."""

    @property
    def plain(self) -> bool:
        """Whether this is a plain bisection between two ends."""
        return bool(self.good and self.bad)


def candidates(releases: Sequence[Release], scope: Scope) -> list[Release]:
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

    found = list(filter(in_range, releases))
    if not scope.pre and any(release.final for release in found):
        asked = named | bounds
        found = [r for r in found if r.final or r.build or version_key(r.version) in asked]
    if scope.package in ecosystem.HEAVY and not scope.first and not scope.plain and found:
        recent = sorted({series(release) for release in found})[-ecosystem.HEAVY_SERIES :]
        start = min(version_key(r.version) for r in found if series(r) in recent)
        found = [r for r in found if version_key(r.version) >= min([start, *named])]

    versions = {version_key(release.version) for release in found}
    for flag, version in (("--good", scope.good), ("--bad", scope.bad)):
        if version and version_key(version) not in versions:
            raise InputError(
                f"{flag} {version} is outside the range that --from, --to, --with and the "
                "header allow; widen it"
            )
    if not found:
        raise InputError(
            f"no {scope.package} release with a wheel is in that range; they run from "
            f"{releases[0].version} to {releases[-1].version}, so check --from, --to and --with"
        )
    return found


def is_cheap(package: str, count: int, runs: Iterable[Observation]) -> bool:
    """Tell whether so many more releases are worth running, going by the `runs` so far."""
    seconds = [run.seconds for run in runs]
    if package in ecosystem.HEAVY or not seconds:
        return False
    return count * (statistics.median(seconds) + _INSTALL_SECONDS) <= _CHEAP_SECONDS


def series(release: Release) -> tuple[int, int]:
    version = version_key(release.version)
    return version.major, version.minor


def sample(found: Sequence[Release], scope: Scope) -> set[int]:
    """Where to look besides the ends. Many bugs live in one release, often a series' first."""
    if scope.plain and not scope.everything:
        return set()
    if scope.everything or (len(found) <= FEW and scope.package not in ecosystem.HEAVY):
        return set(range(len(found)))
    groups = [list(group) for _, group in groupby(range(len(found)), lambda n: series(found[n]))]
    firsts = (next((n for n in group if found[n].final), group[0]) for group in groups)
    return {*firsts, *(group[end] for group in groups for end in (0, -1))}
