"""Expand a grid's axes into the requests that each repro needs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import product

from matrix.core.config import Axes
from matrix.core.lock import Request
from matrix.core.release import nearest, preferred
from matrix.core.repro import Repro
from matrix.core.versions import LATEST, Versions, allows, applying, names_of, version_key
from matrix.engine.subject import Subject
from matrix.envs.index import Index
from matrix.search.candidates import series


@dataclass(frozen=True, kw_only=True)
class Combinations:
    """The axes of a grid, and the options that apply to all its environments."""

    axes: Axes
    pinned: frozenset[str] = frozenset()
    """The axes that the user named. A model takes minutes to run, so it varies only along these."""
    singly: bool = False
    """Whether to vary one axis at a time, as suits a project with many dependencies."""
    today: bool = False
    extra: tuple[str, ...] = ()
    """Requirements to add to every repro's own."""
    without: frozenset[str] = frozenset()
    """Packages that are not to be installed."""
    latest: Versions = field(default_factory=dict)
    """The version that `latest` means for each package, if it was resolved beforehand."""
    sample: int | None = None
    """The number of cases to run from each suite. The same cases are chosen every time."""
    only: tuple[str, ...] = ()
    """Globs that choose a suite's cases, by their names or their operators."""

    def requests(self, subject: Subject, index: Index) -> Iterator[Request]:
        """Yield a request for each combination of versions that the subject should run on.

        An environment holds only what its repro declares, so axes for other packages are ignored.
        """
        repro = subject.repro
        for python in self.axes.get("python") or [repro.default_python()]:
            base = replace(repro.request(python, today=self.today), extra=self.extra)
            wanted = subject.axes({*names_of(base.wanted), repro.package}, self.pinned - {"python"})
            choices = {
                name: [self._version(name, version, python, index) for version in versions]
                for name, versions in self.axes.items()
                if name in wanted
            }
            if self.singly and choices:
                pins = ({name: v} for name in choices for v in dict.fromkeys(choices[name]))
                yield from (replace(base, pins=pin) for pin in pins)
                continue
            if repro.package and repro.package not in choices:
                choices[repro.package] = self._reported_and_latest(repro, python, index)
            for versions in product(*map(dict.fromkeys, choices.values())):
                yield replace(base, pins=dict(zip(choices, versions, strict=True)))
            if repro.known_by_its_report:
                yield repro.reported_request(python)

    def telling_releases(
        self, subject: Subject, passes: Collection[bool], index: Index, python: str
    ) -> list[str]:
        """Return the releases to add, so that a repro is seen both to show its bug and to pass.

        `passes` says whether each cell so far passed. A measurement needs both in any case, and by
        default takes as good the last release of the series before the reported one.
        """
        repro, measured = subject.repro, subject.traits.measured
        reported, good = repro.reported.get(repro.package), repro.details.get("good")
        if not (reported or good) or repro.package in self.pinned or self.today:
            return []
        releases = [each for each in index.releases(repro.package, python) if not each.yanked]
        if measured and reported and not good:
            older = [
                r for r in preferred(releases) if series(r) < version_key(reported).release[:2]
            ]
            good = older[-1].version if older else None
        wanted = [reported] if measured or all(passes) else []
        wanted += [good] if measured or not any(passes) else []
        keys = {version_key(version) for version in wanted if version}
        return [each.version for each in releases if version_key(each.version) in keys]

    def _version(self, name: str, version: str, python: str, index: Index) -> str:
        known = self.latest.get(name) if version == LATEST else None
        return known or index.settled(name, version, python)

    def _reported_and_latest(self, repro: Repro, python: str, index: Index) -> list[str]:
        """Return the versions to test of a repro's own package, when that is not an axis."""
        package, reported = repro.package, repro.reported.get(repro.package)
        within = applying(repro.dependencies, python)
        releases = [
            r for r in index.releases(package, python) if allows(within, package, r.version)
        ]
        chosen = [r.version for r in preferred(releases)][-1:]
        if package in self.latest and allows(within, package, self.latest[package]):
            chosen = [self.latest[package]]
        if reported and (release := nearest(releases, reported)):
            chosen.insert(0, release.version)
        return chosen or [reported or index.latest(package, python, within)]
