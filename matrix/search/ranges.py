"""Which releases of one dependency a project's tests pass on, beside those that it declares."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import Specifier, SpecifierSet

from matrix import ecosystem
from matrix.judge.endings import names_in, skipped_in
from matrix.judge.trial import Observed
from matrix.judge.verdict import Rules
from matrix.model.lock import Request
from matrix.model.versions import applying, version_key
from matrix.plumbing.text import some_of
from matrix.search import bisection
from matrix.search.affected import specifier
from matrix.search.answer import Answer, Transition
from matrix.search.by_test import FAILING, Tests, along_releases
from matrix.search.candidates import Scope

_FLOORS = {">=", ">", "~=", "==", "==="}


class Standing(NamedTuple):
    verdict: Literal["pass", "fails", "cannot tell"]
    ran: bool
    """If not, it is taken to do as the releases on both sides of it."""
    why: str = ""
    tests: tuple[str, ...] = ()


class Finding(NamedTuple):
    kind: Literal["floor too low", "exclude", "cap not needed", "exclusion not needed"]
    releases: tuple[str, ...]
    why: str = ""
    tests: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Range:
    package: str
    declared: SpecifierSet
    releases: Mapping[str, Standing]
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
                standing.tests,
                _within(self.declared, version),
                _within(cap, version),
            )

        for (verdict, _, declared, capped), group in groupby(self.releases, key):
            versions = tuple(group)
            ran = tuple(each for each in versions if self.releases[each].ran)
            why, tests = self.releases[(ran or versions)[0]][2:]
            if verdict == "fails" and declared:
                low = passes and version_key(versions[0]) < passes[0]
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
    tests: Tests, base: Request, package: str, direct: Sequence[str], *, every: bool
) -> Range:
    """Each release is tested in an environment of its own time. Where another package is then at
    fault, it is tested once more with that package kept on its passing side."""
    declared = SpecifierSet()
    for each in map(Requirement, applying(direct, base.python)):
        declared &= each.specifier if each.name == package else ""
    floor = [each for each in declared if each.operator in _FLOORS]
    search = tests.search(())
    unavailable = {
        v: why for v, why in search.unavailable(package).items() if _is_meant(v, why, declared)
    }
    listed = [each.version for each in search.releases(package) if not each.yanked]
    above = [version for version in listed if all(_is_above(version, each) for each in floor)]
    if not above:
        return Range(package=package, declared=declared, releases={}, unavailable=unavailable)
    inside = [version for version in above if _within(declared, version)]
    edges = (
        v for pair in pairwise(above) for v in pair if (pair[0] in inside) != (pair[1] in inside)
    )
    first = above[0] if floor or package not in ecosystem.HEAVY else None
    scope = Scope(package=package, first=first, also=tuple(edges), everything=every, hold=False)
    base = replace(
        base, dependencies=tuple(sorted({_unbounded(x, package) for x in base.dependencies}))
    )

    planned = bisection.plan(search, base, scope)
    answer, whole = along_releases(tests, planned, edges=True)
    releases, red, notes = _standings(list(planned.pins), answer, whole), answer.red, answer.notes
    if limits := sorted({x for part in answer.parts for t in part.transitions for x in _limits(t)}):
        planned = bisection.plan(search, replace(base, extra=(*base.extra, *limits)), scope)
        second = _standings(list(planned.pins), *along_releases(tests, planned, edges=True))
        unsure = [v for v, each in releases.items() if each.verdict == "cannot tell"]
        if settled := {v: second[v] for v in unsure if second[v].verdict != "cannot tell"}:
            releases |= settled
            notes += (f"some releases were tested with {', '.join(limits)}, as that was at fault",)
    releases |= _unproven(declared, releases, whole)
    older = [v for v in above if version_key(v) < version_key(planned.found[0].version)]
    unavailable |= {
        v: "too large to try unless a floor names it" for v in older if _is_meant(v, "", declared)
    }
    return Range(
        package=package,
        declared=declared,
        releases=releases,
        unavailable=unavailable,
        red=red,
        notes=notes,
    )


def _standings(
    versions: Sequence[str], answer: Answer, whole: Mapping[str, Observed]
) -> dict[str, Standing]:
    """A release fails by any test that its own move turns red, and passes only by all of them."""
    found = {version: _by_all_tests(each, answer) for version, each in whole.items()}
    for left, right in pairwise(whole):
        blind = [found[side].why for side in (left, right) if not whole[side].observations]
        standing = Standing("cannot tell", False, blind[0]) if blind else Standing("pass", False)
        found |= dict.fromkeys(versions[versions.index(left) + 1 : versions.index(right)], standing)
    for part in answer.parts:
        charged, known = _charged(part), part.known
        for version in [each for each in versions if found[each].verdict != "fails"]:
            seen, ran = known.get(version), version in part.trials
            if seen and seen.verdict in FAILING and version in charged:
                found[version] = Standing("fails", ran, seen.summary, part.tests)
            elif seen and seen.verdict in FAILING:
                why = f"it may be another package that fails it: {seen.summary}"
                found[version] = Standing("cannot tell", ran, why, part.tests)
            elif version not in whole and not (seen and seen.verdict == "pass"):
                why = seen.summary if seen else "the releases on its two sides differ"
                found[version] = Standing("cannot tell", ran, why)
    return {version: found[version] for version in versions}


def _by_all_tests(observed: Observed, answer: Answer) -> Standing:
    """Those that are red on every release count for nothing."""
    names = names_in(observed.observations)
    counted = tuple(name for name in names if name not in answer.red)
    judged = observed.judge(Rules(repro=replace(answer.repro, focus=counted))).judgement
    return Standing("pass" if judged.verdict == "pass" else "cannot tell", True, judged.summary)


def _unproven(
    declared: SpecifierSet, releases: Mapping[str, Standing], whole: Mapping[str, Observed]
) -> dict[str, Standing]:
    """Outside the declared range, a skipped test may be the very reason for that range."""
    inside = (run for v, each in whole.items() if _within(declared, v) for run in each.observations)
    passing = {n: None for run in inside for n, end in run.tests.items() if end.outcome == "passed"}
    found, why = {}, ""
    for version in reversed([v for v in releases if releases[v].verdict == "pass"]):
        for run in whole[version].observations[:1] if version in whole else ():
            skipped = skipped_in(run, passing)
            why = f"{some_of(skipped, 1)} is skipped or expected to fail there" if skipped else ""
        if why and not _within(declared, version):
            found[version] = Standing("cannot tell", releases[version].ran, why)
    return found


def _charged(part: Answer) -> set[str]:
    """The failing releases that confirmed moves of the package alone lead to, from a pass."""
    known = {v: part.known[v] for v in part.versions if v in part.known}
    tested = [version for version in known if known[version].verdict != "untestable"]
    stretches = [list(group) for _, group in groupby(tested, key=lambda v: known[v].state)]
    confirmed = {(t.before, t.after) for t in part.transitions if t.blame.status == "confirmed"}
    reached = {version for version in tested if known[version].verdict == "pass"}
    for _ in stretches:
        for one, other in pairwise(stretches):
            if (one[-1], other[0]) in confirmed and not reached.isdisjoint([*one, *other]):
                reached.update(one, other)
    return reached


def _limits(transition: Transition) -> Iterator[str]:
    """Requirements that keep each other package that is at fault on its passing side."""
    if transition.kind == "changed" or transition.blame.status != "elsewhere":
        return
    for name in transition.blame.cause:
        old, new = transition.blame.differences.get(name, (None, None))
        good, bad = (old, new) if transition.kind == "broke" else (new, old)
        if good and bad:
            yield f"{name}{'<=' if version_key(good) < version_key(bad) else '>='}{good}"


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
