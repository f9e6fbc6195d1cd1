"""Which releases of one dependency a project's tests pass on, beside those that it declares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import Specifier, SpecifierSet

from matrix.core import ecosystem
from matrix.core.lock import Resolution
from matrix.core.utils.text import some_of
from matrix.core.versions import applying, version_key
from matrix.judge.endings import skipped_in
from matrix.judge.trial import Observed
from matrix.search import bisection
from matrix.search.affected import specifier
from matrix.search.candidates import Scope
from matrix.subjects.project.histories import TestSearches
from matrix.subjects.project.survey import ReleaseResult, Survey

_FLOORS = {">=", ">", "~=", "==", "==="}


class Finding(NamedTuple):
    kind: Literal["floor too low", "exclude", "cap not needed", "exclusion not needed"]
    releases: tuple[str, ...]
    why: str = ""
    """Of the release next to those that pass, since that is what sets the limit."""
    tests: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Range:
    package: str
    declared: SpecifierSet
    releases: Mapping[str, ReleaseResult]
    """From the declared floor to the newest, in order."""
    unavailable: Mapping[str, str]
    """Declared releases that cannot be run, each with the reason."""
    red: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @cached_property
    def passing(self) -> str:
        """A specifier, if any release passes."""
        passes = self.those("pass")
        return specifier(list(self.releases), passes, open_ended=True) if passes else ""

    @cached_property
    def findings(self) -> list[Finding]:
        found, passes = [], list(map(version_key, self.those("pass")))
        cap = SpecifierSet(",".join(str(each) for each in self.declared if each.operator != "!="))

        def key(version: str) -> tuple[object, ...]:
            standing = self.releases[version]
            return (
                standing.verdict,
                _within(self.declared, version),
                _within(cap, version),
            )

        for (verdict, declared, capped), group in groupby(self.releases, key):
            versions = tuple(group)
            ran = tuple(each for each in versions if self.releases[each].ran)
            if verdict == "fails" and declared:
                low = passes and version_key(versions[0]) < passes[0]
                why, tests = self.releases[(ran or versions)[-1 if low else 0]][2:]
                found.append(Finding("floor too low" if low else "exclude", versions, why, tests))
            elif verdict == "pass" and not declared and ran:
                found.append(
                    Finding("exclusion not needed", ran)
                    if capped
                    else Finding("cap not needed", versions)
                )
        return found

    @property
    def wrong(self) -> bool:
        """It declares a release on which its tests fail."""
        return any(each.kind in {"floor too low", "exclude"} for each in self.findings)

    def those(self, verdict: str) -> list[str]:
        return [version for version, each in self.releases.items() if each.verdict == verdict]


def find_range(
    tests: TestSearches, baseline: Resolution, package: str, direct: Sequence[str], *, every: bool
) -> Range:
    """`baseline` is what the project's requirements give today."""
    base, declared, search = baseline.request, SpecifierSet(), tests.search(())
    for each in map(Requirement, applying(direct, base.python)):
        declared &= each.specifier if each.name == package else ""
    floor = [each for each in declared if each.operator in _FLOORS]
    unavailable = {
        v: why
        for v, why in search.runner.unavailable(package).items()
        if _is_meant(v, why, declared)
    }
    listed = [each.version for each in search.runner.releases(package) if not each.yanked]
    above = [version for version in listed if all(_is_above(version, each) for each in floor)]
    if not above:
        return Range(package=package, declared=declared, releases={}, unavailable=unavailable)
    inside = [version for version in above if _within(declared, version)]
    edges = (
        v for pair in pairwise(above) for v in pair if (pair[0] in inside) != (pair[1] in inside)
    )
    first = above[0] if floor or package not in ecosystem.HEAVY else None
    scope = Scope(package=package, first=first, also=tuple(edges), everything=every, hold=False)
    unbounded = tuple(sorted({_unbounded(each, package) for each in base.dependencies}))
    planned = bisection.plan(search, replace(base, dependencies=unbounded, mode="dated"), scope)
    survey = Survey(tests, planned, baseline.lock.packages if baseline.lock else {})
    releases = survey.standings()
    older = [v for v in above if version_key(v) < version_key(planned.found[0].version)]
    unavailable |= {
        v: "too large to try unless a floor names it" for v in older if _is_meant(v, "", declared)
    }
    return Range(
        package=package,
        declared=declared,
        releases=releases | _unproven(declared, releases, survey.whole),
        unavailable=unavailable,
        red=survey.red,
        notes=tuple(survey.notes()),
    )


def _unproven(
    declared: SpecifierSet, releases: Mapping[str, ReleaseResult], whole: Mapping[str, Observed]
) -> dict[str, ReleaseResult]:
    """Outside the declared range, a skipped test may be the very reason for that range."""
    inside = (run for v, each in whole.items() if _within(declared, v) for run in each.observations)
    passing = {n: None for run in inside for n, end in run.tests.items() if end.outcome == "passed"}
    found, why = {}, ""
    for version in reversed([v for v in releases if releases[v].verdict == "pass"]):
        for run in whole[version].observations[:1] if version in whole else ():
            skipped = skipped_in(run, passing)
            why = f"{some_of(skipped, 1)} is skipped or expected to fail there" if skipped else ""
        if why and not _within(declared, version):
            found[version] = ReleaseResult("cannot tell", releases[version].ran, why)
    return found


def _unbounded(text: str, package: str) -> str:
    requirement = Requirement(text)
    if requirement.name == package:
        requirement.specifier = SpecifierSet()
    return str(requirement)


def _is_above(version: str, floor: Specifier) -> bool:
    operator = ">" if floor.operator == ">" else ">="
    lowest = version_key(floor.version.removesuffix(".*")).public
    return Specifier(operator + lowest).contains(version, prereleases=True)


def _is_meant(version: str, why: str, declared: SpecifierSet) -> bool:
    """No installer would take a yanked release or a pre-release for a range."""
    return why != "yanked" and not version_key(version).is_prerelease and _within(declared, version)


def _within(specifiers: SpecifierSet, version: str) -> bool:
    return specifiers.contains(version, prereleases=True)
