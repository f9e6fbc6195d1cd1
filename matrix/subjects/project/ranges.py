"""Find the releases of a dependency that pass a project's tests, and check its declared range."""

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
    """Consecutive releases on which the declared range and the test results disagree."""

    kind: Literal["floor too low", "exclude", "cap not needed", "exclusion not needed"]
    releases: tuple[str, ...]
    why: str = ""
    """The failure on the release next to the passing ones, since that release sets the limit."""
    tests: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Range:
    """One dependency's declared range, and the test results on its releases."""

    package: str
    declared: SpecifierSet
    releases: Mapping[str, ReleaseResult]
    """The result of each release, in order from the declared lower bound to the newest."""
    unavailable: Mapping[str, str]
    """The declared releases that cannot be run, each with the reason."""
    red: Mapping[str, str] = field(default_factory=dict)
    """The tests that pass on no release, each with one of its failures."""
    notes: tuple[str, ...] = ()

    @property
    def has_floor(self) -> bool:
        return any(each.operator in _FLOORS for each in self.declared)

    @cached_property
    def passing(self) -> str:
        """A specifier for the releases that pass, or "" if none does."""
        passes = self.with_verdict("pass")
        return specifier(list(self.releases), passes, open_ended=True) if passes else ""

    @cached_property
    def findings(self) -> list[Finding]:
        findings, passes = [], list(map(version_key, self.with_verdict("pass")))
        bounds = SpecifierSet(
            ",".join(str(each) for each in self.declared if each.operator != "!=")
        )

        def key(version: str) -> tuple[object, ...]:
            result = self.releases[version]
            return (
                result.verdict,
                _within(self.declared, version),
                _within(bounds, version),
            )

        for (verdict, declared, within_bounds), group in groupby(self.releases, key):
            versions = tuple(group)
            ran = tuple(each for each in versions if self.releases[each].ran)
            if verdict == "fails" and declared:
                low = passes and version_key(versions[0]) < passes[0]
                nearest = self.releases[(ran or versions)[-1 if low else 0]]
                findings.append(
                    Finding(
                        "floor too low" if low else "exclude", versions, nearest.why, nearest.tests
                    )
                )
            elif verdict == "pass" and not declared and ran:
                findings.append(
                    Finding("exclusion not needed", ran)
                    if within_bounds
                    else Finding("cap not needed", versions)
                )
        return findings

    @property
    def wrong(self) -> bool:
        """Whether the project declares a release on which its tests fail."""
        return any(each.kind in {"floor too low", "exclude"} for each in self.findings)

    def with_verdict(self, verdict: str) -> list[str]:
        return [version for version, each in self.releases.items() if each.verdict == verdict]


def find_range(
    tests: TestSearches,
    baseline: Resolution,
    package: str,
    direct: Sequence[str],
    *,
    every: bool,
    floor_only: bool = False,
) -> Range:
    """Test a project on the releases of `package`, from its declared lower bound upwards.

    `baseline` is what the project's requirements resolve to today, and `direct` lists those
    requirements. With `every`, all releases are run and none is inferred. With `floor_only`, the
    lowest release and today's are run, and others only to find the lowest that passes.
    """
    base, declared, search = baseline.request, SpecifierSet(), tests.search(())
    for each in map(Requirement, applying(direct, base.python)):
        declared &= each.specifier if each.name == package else ""
    floor = [each for each in declared if each.operator in _FLOORS]
    unavailable = {
        v: why
        for v, why in search.runner.unavailable(package).items()
        if _is_installable(v, why, declared)
    }
    listed = [each.version for each in search.runner.releases(package) if not each.yanked]
    above = [version for version in listed if all(_is_above(version, each) for each in floor)]
    today = baseline.lock.packages if baseline.lock else {}
    if not above or (floor_only and not floor):
        return Range(package=package, declared=declared, releases={}, unavailable=unavailable)
    inside = [version for version in above if _within(declared, version)]
    edges = (
        v for pair in pairwise(above) for v in pair if (pair[0] in inside) != (pair[1] in inside)
    )
    first = above[0] if floor or package not in ecosystem.HEAVY else None
    scope = Scope(package=package, first=first, also=tuple(edges), everything=every, hold=False)
    if floor_only:
        last = today[package] if today[package] in above else (inside or above)[-1]
        scope = replace(scope, last=last, also=())
    unbounded = tuple(sorted({_unbounded(each, package) for each in base.dependencies}))
    planned = bisection.plan(search, replace(base, dependencies=unbounded, mode="dated"), scope)
    survey = Survey(tests, planned, today)
    releases = survey.results(sampled=not floor_only)
    older = [v for v in above if version_key(v) < version_key(planned.found[0].version)]
    unavailable |= {
        v: "too large to try unless a floor names it"
        for v in older
        if _is_installable(v, "", declared)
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
    declared: SpecifierSet, releases: Mapping[str, ReleaseResult], full_runs: Mapping[str, Observed]
) -> dict[str, ReleaseResult]:
    """Return "cannot tell" for undeclared releases that pass only with a test skipped.

    Outside the declared range, a skipped test may be the very reason for that range.
    """
    inside = (
        run for v, each in full_runs.items() if _within(declared, v) for run in each.observations
    )
    passing = {n: None for run in inside for n, end in run.tests.items() if end.outcome == "passed"}
    unproven, why = {}, ""
    for version in reversed([v for v in releases if releases[v].verdict == "pass"]):
        # A release that did not run all tests keeps the reason of the next newer one that did.
        if version in full_runs and full_runs[version].observations:
            skipped = skipped_in(full_runs[version].observations[0], passing)
            why = f"{some_of(skipped, 1)} is skipped or expected to fail there" if skipped else ""
        if why and not _within(declared, version):
            unproven[version] = ReleaseResult("cannot tell", releases[version].ran, why)
    return unproven


def _unbounded(text: str, package: str) -> str:
    """Return the requirement without its version specifier, if it is for `package`."""
    requirement = Requirement(text)
    if requirement.name == package:
        requirement.specifier = SpecifierSet()
    return str(requirement)


def _is_above(version: str, floor: Specifier) -> bool:
    operator = ">" if floor.operator == ">" else ">="
    lowest = version_key(floor.version.removesuffix(".*")).public
    return Specifier(operator + lowest).contains(version, prereleases=True)


def _is_installable(version: str, why: str, declared: SpecifierSet) -> bool:
    """Tell whether an installer could choose this release for the declared range.

    It would never choose a yanked release or a pre-release.
    """
    return why != "yanked" and not version_key(version).is_prerelease and _within(declared, version)


def _within(specifiers: SpecifierSet, version: str) -> bool:
    return specifiers.contains(version, prereleases=True)
