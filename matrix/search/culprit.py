"""Compare a good and a bad environment to find the package and release at fault, and a fix."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from matrix.core.lock import Request
from matrix.core.versions import Versions, differences, version_key
from matrix.judge.trial import Tester, Trial
from matrix.search.answer import Answer, Culprits, transitions
from matrix.search.blame import move
from matrix.search.candidates import Scope, candidates
from matrix.search.confirm import retrying_if_flaky
from matrix.search.reduce import Subset, reduce, reduce_to_one
from matrix.search.search import Search
from matrix.search.sides import Sides, confirm_both


def find_culprit(
    search: Search,
    sides: Sides,
    *,
    pre: bool,
    confirmed: tuple[Trial, Trial, Tester] | None = None,
    show_suspects: Callable[[Subset], object] = lambda names: None,
) -> Answer:
    """Find the changes that cause the failure. If there is only one, bisect that package.

    `confirmed` is for a bug that verdicts do not show. It holds the good trial, the bad trial and a
    test that tells them apart.
    """
    repro, notes = search.repro, list(sides.notes)
    base = Request(python=sides.good.python)
    passing, failing, test = confirmed or confirm_both(search, sides)
    retrying_test = retrying_if_flaky(
        test, [passing.judgement, failing.judgement], search.runner.budget
    )
    mixer = _Mixer(base, passing, failing, retrying_test, search.runner.resolve)
    groups = mixer.culprits(repro.packages, show_suspects)
    differing, start = len(mixer.changes), passing
    if len(groups) == 1 and (sole_fix := mixer.sole_fix(groups[0])):
        # The group's other changes only expose the bug, so the search starts with them applied.
        groups, start = [(sole_fix[0],)], sole_fix[1]
        mixer = _Mixer(base, start, failing, retrying_test, search.runner.resolve)
    changes = {name: mixer.changes[name] for group in groups for name in group}
    culprits = Culprits(
        changes=changes,
        differing=differing,
        independent=len(groups) > 1,
        good=passing,
        bad=failing,
        back={name: old for name, (old, _) in changes.items() if old},
        uv_lock=sides.files[1].is_uv_lock,
    )
    answer = Answer(rules=search.rules, notes=tuple(notes), culprits=culprits)
    if len(changes) != 1:
        return answer
    ((package, (old, new)),) = changes.items()
    if not (old and new):  # The package was added or removed, so there is nothing to bisect.
        return _without_releases(answer, culprits, mixer, package)

    scope = Scope(
        package=package,
        good=_public(search, package, old),
        bad=_public(search, package, new),
        pre=pre,
    )
    ends = {scope.good: old, scope.bad: new}
    releases = candidates(search.runner.releases(package), scope)
    pins: Versions = {}
    for release in releases:
        version = ends.get(release.version, release.version)
        pins[release.label if release.build else version] = version
    versions = list(pins)
    try_pins: Callable[[Sequence[Versions]], list[Trial]] = mixer.moved
    resolved = mixer.moved([{package: new}])[0]
    if resolved.judgement.state != failing.judgement.state:
        if not mixer.meets_requirements_of(package):
            # The release works with its own dependencies, so one of those is wrong or missing.
            return replace(answer, culprits=replace(culprits, unmet_requirements=True))
        # Another package does not allow this release, so the resolver would move that one too.
        try_pins = mixer.swapped
        if others := differences(start.packages | {package: new}, resolved.packages):
            notes.append(f"{package} {new} is outside what {', '.join(others)} allows")
    line = search.line(scope, versions)

    def test_builds(wanted: Mapping[str, int]) -> list[Trial]:
        mixed = try_pins([{package: pins[name]} for name in wanted])
        return test([trial.resolution.request for trial in mixed], list(wanted.values()))

    trials = search.along(line, (), test_builds, next(name for name in pins if pins[name] == old))
    # The passing release nearest to the bad one is the smallest step back.
    passes = [pins[v] for v in versions if v in trials and trials[v].judgement.verdict == "pass"]
    closest_to_bad = max if version_key(old) < version_key(new) else min
    nearest = closest_to_bad(passes or [old], key=version_key)
    (fixed_trial,) = retrying_test([pinned_back(passing, failing, {package: nearest})])
    return replace(
        answer,
        package=package,
        versions=tuple(versions),
        trials=trials,
        transitions=transitions(line, trials, test, search.runner.budget),
        notes=tuple(notes),
        culprits=replace(culprits, back={package: nearest}, cure=fixed_trial),
    )


def pinned_back(good: Trial, bad: Trial, pins: Versions) -> Request:
    """Return a request for the bad environment with these pins, and the changes they force."""
    wanted = (*bad.packages, *(name for name in pins if name not in bad.packages))
    base = Request(python=bad.resolution.request.python, dependencies=wanted)
    return move(base, bad.packages, good.packages, pins)


def _without_releases(answer: Answer, culprits: Culprits, mixer: "_Mixer", package: str) -> Answer:
    """Complete the answer for a culprit that only one of the environments has.

    If the package went missing, the suggested fix adds it back, and a note names the packages that
    stopped depending on it.
    """
    old, _ = culprits.changes[package]
    if not old:
        return replace(answer, package=package)
    former_dependents = mixer.former_dependents(package)
    notes = [
        f"{package} came along with {name} {before}, and does not with {name} {after}"
        for name, (before, after) in former_dependents.items()
    ]
    with_fix = replace(culprits, cure=mixer.with_added(package))
    return replace(answer, package=package, notes=(*answer.notes, *notes), culprits=with_fix)


def _public(search: Search, package: str, version: str) -> str:
    """Return the version under which the index lists a build such as 2.9.1+cpu."""
    listed = any(release.version == version for release in search.runner.releases(package))
    return version if listed else version_key(version).public


class _Mixer:
    """A builder and tester of environments that mix packages from the good and the bad one."""

    def __init__(
        self,
        base: Request,
        good: Trial,
        bad: Trial,
        test: Tester,
        resolve: Callable[[Sequence[Request]], list[Versions]],
    ) -> None:
        self.changes = differences(good.labelled, bad.labelled)
        self._base = base
        self._good, self._bad = good.packages, bad.packages
        self._trials = good, bad
        self._state = bad.judgement.state
        self._test = test
        self._resolve_only = resolve
        self._resolved = cache(self._resolve)

    def culprits(self, declared: Sequence[str], show: Callable[[Subset], object]) -> list[Subset]:
        """Return groups of changed packages. Each group is enough to cause the failure."""
        # Resolved environments come first: being consistent, they more often give a clear result.
        requested = reduce_to_one(tuple(self.changes), self._flips_resolved, show)
        trial = self._resolved(requested)
        moved = tuple(n for n in differences(self._good, trial.packages) if n in self.changes)
        if not self._flips_exactly(moved):
            moved = tuple(self.changes)
        # The culprit may be a transitive change, and not the package that was requested.
        group = reduce(moved, self._flips_exactly)
        if len(group) > 1 and not self.sole_fix(group):
            leaders = [name for name in group if self._flips_resolved((name,))]
            leaders = [name for name in leaders if name in declared or len(leaders) == 1]
            groups = [tuple(leaders) if len(leaders) == 1 else group]
        else:
            groups = [group]
        rest = tuple(name for name in self.changes if name not in group)
        while rest and self._flips_exactly(rest):
            groups.append(reduce(rest, self._flips_exactly))
            rest = tuple(name for name in rest if name not in groups[-1])
        return groups

    def sole_fix(self, group: Subset) -> tuple[str, Trial] | None:
        """Find the only change in a group that fixes the failure when it is undone.

        Return that package and the passing trial without its change, or None. An old package may
        merely fail to load with the culprit's new release, and so seem to be needed for the bug.
        """
        if len(group) < 2:
            return None
        others = {name: tuple(n for n in group if n != name) for name in group}
        undone = {name: self._exactly(*self._split(rest)) for name, rest in others.items()}
        fixes = [(n, trial) for n, trial in undone.items() if trial.judgement.verdict == "pass"]
        return fixes[0] if len(fixes) == 1 else None

    def moved(self, pin_sets: Sequence[Versions], removed: Subset = ()) -> list[Trial]:
        """Test the good environment with each set of pins, and the changes that the pins force."""
        kept = tuple(name for name in self._good if name not in removed)
        base = replace(self._base, dependencies=kept, removed=removed)
        trials = self._test([move(base, self._good, self._bad, pins) for pins in pin_sets])
        # Real environments are not always consistent, so fall back to exact pins if need be.
        return [
            trial if trial.resolution.lock else self._exactly(pins, removed)
            for trial, pins in zip(trials, pin_sets, strict=True)
        ]

    def swapped(self, pin_sets: Sequence[Versions]) -> list[Trial]:
        """Test the good environment with each set of pins, and with nothing else changed."""
        return [self._exactly(pins, ()) for pins in pin_sets]

    def with_added(self, package: str) -> Trial:
        """Test the bad environment plus a package that it lacks, at the good one's version."""
        pin = {package: self._good[package]}
        (trial,) = self._test([pinned_back(*self._trials, pin)])
        exact = replace(self._base, mode="exact", pins=self._bad | pin)
        return trial if trial.resolution.lock else self._test([exact])[0]

    def former_dependents(self, package: str) -> dict[str, tuple[str, str]]:
        """Return the changed packages that depend on `package` only in the good environment."""
        dependents = {}
        for name in [name for name in self.changes if name in self._good and name in self._bad]:
            alone = replace(self._base, dependencies=(name,))
            sides = [
                move(alone, side, side, {name: side[name]}) for side in (self._good, self._bad)
            ]
            before, after = self._resolve_only(sides)
            if package in before and after and package not in after:
                dependents[name] = self._good[name], self._bad[name]
        return dependents

    def meets_requirements_of(self, package: str) -> bool:
        """Tell whether the good environment has all that the package's bad release requires."""
        pins = {package: self._bad[package]}
        alone = replace(self._base, dependencies=(package,))
        (trial,) = self._test([move(alone, self._good, self._bad, pins)])
        return bool(trial.packages) and trial.packages.items() <= (self._good | pins).items()

    def _split(self, names: Subset) -> tuple[Versions, Subset]:
        """Split changes into the bad environment's pins, and the packages that it lacks."""
        pins = {name: self._bad[name] for name in names if name in self._bad}
        return pins, tuple(name for name in names if name not in pins)

    def _resolve(self, names: Subset) -> Trial:
        pins, removed = self._split(names)
        return self.moved([pins], removed)[0]

    def _exactly(self, pins: Versions, removed: Subset) -> Trial:
        packages = {n: v for n, v in (self._good | pins).items() if n not in removed}
        return self._test([replace(self._base, mode="exact", pins=packages)])[0]

    def _flips_resolved(self, names: Subset) -> bool:
        return self._resolved(names).judgement.state == self._state

    def _flips_exactly(self, names: Subset) -> bool:
        return self._exactly(*self._split(names)).judgement.state == self._state
