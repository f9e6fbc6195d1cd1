"""Which requests and runs each repro needs on a grid."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

from matrix.envs.index import Index
from matrix.intake.config import Axes
from matrix.model.lock import Request
from matrix.model.observation import LIST_CASES
from matrix.model.release import nearest, preferred
from matrix.model.repro import Repro, Runnable
from matrix.model.versions import LATEST, Versions, allows, applying, names_of
from matrix.run.executor import Run


@dataclass(frozen=True, kw_only=True)
class Combinations:
    axes: Axes
    pinned: frozenset[str] = frozenset()
    """The axes that the user named. A model takes minutes, so it varies along no other."""
    today: bool = False
    extra: tuple[str, ...] = ()
    """Requirements to add to every repro's own."""
    without: frozenset[str] = frozenset()
    """Packages that are not to be installed."""
    latest: Versions = field(default_factory=dict)
    """What `latest` means, where that was settled beforehand."""
    sample: int | None = None
    """Run only so many of each suite's cases, the same ones every time."""

    def requests(self, repro: Repro, index: Index) -> Iterator[Request]:
        """An environment holds only what its repro declares, so other axes multiply nothing."""
        for python in self.axes.get("python") or [repro.default_python()]:
            base = replace(repro.request(python, today=self.today), extra=self.extra)
            wanted = {*names_of(base.wanted), repro.package}
            wanted |= self.pinned - {"python"} if repro.private else set()  # indirect ones too
            wanted &= {*self.pinned, repro.package} if repro.reference else wanted
            choices = {
                name: [self._version(name, version, python, index) for version in versions]
                for name, versions in self.axes.items()
                if name in wanted
            }
            if repro.package and repro.package not in choices:
                choices[repro.package] = self._reported_and_latest(repro, python, index)
            for versions in product(*map(dict.fromkeys, choices.values())):
                yield replace(base, pins=dict(zip(choices, versions, strict=True)))
            if repro.known_by_its_report:
                yield repro.reported_request(python)

    def runs(self, runnable: Runnable) -> list[Run]:
        if runnable.repro.suite:
            choose = partial(sample_of, count=self.sample)
            return [Run(runnable=runnable, arguments=LIST_CASES, choose=choose)]
        cases = [(), *runnable.repro.cases.values()]
        return [Run(runnable=runnable, arguments=arguments) for arguments in cases]

    def _version(self, name: str, version: str, python: str, index: Index) -> str:
        known = self.latest.get(name) if version == LATEST else None
        return known or index.settled(name, version, python)

    def _reported_and_latest(self, repro: Repro, python: str, index: Index) -> list[str]:
        package, reported = repro.package, repro.reported.get(repro.package)
        within = applying(repro.dependencies, python)
        releases = [
            r for r in index.releases(package, python) if allows(within, package, r.version)
        ]
        chosen = [each.version for each in preferred(releases)][-1:]
        if package in self.latest and allows(within, package, self.latest[package]):
            chosen = [self.latest[package]]
        if reported and (release := nearest(releases, reported)):
            chosen.insert(0, release.version)
        return chosen or [reported or index.latest(package, python, within)]


def sample_of(cases: Iterable[str], count: int | None) -> list[str]:
    """The same cases on every release, as far as it has them. With no count, all of them."""
    if count is None:
        return sorted(cases)
    return sorted(cases, key=lambda name: random.Random(name).random())[:count]
