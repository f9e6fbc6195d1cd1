"""From a good and a bad environment to the package, the release, and the pin that cures it."""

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
) -> Answer:
    """`confirmed` is for a bug that no verdict shows: the two sides, and what tells them apart."""
    repro, notes = search.repro, list(sides.notes)
    base = Request(python=sides.good.python)
    passing, failing, test = confirmed or confirm_both(search, sides)
    sure = retrying_if_flaky(test, [passing.judgement, failing.judgement], search.runner.budget)
    mixer = _Mixer(base, passing, failing, sure, search.runner.resolve)
    groups = mixer.culprits(declared=repro.packages)
    differing, start = len(mixer.changes), passing
    if len(groups) == 1 and (found_alone := mixer.sole_remedy(groups[0])):
        # The group's other changes only let the bug show, so the search starts with them made.
        groups, start = [(found_alone[0],)], found_alone[1]
        mixer = _Mixer(base, start, failing, sure, search.runner.resolve)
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
    if not (old and new):  # added or removed: there is no release to look for
        return _without_releases(answer, culprits, mixer, package)

    scope = Scope(
        package=package,
        good=_public(search, package, old),
        bad=_public(search, package, new),
        pre=pre,
    )
    ends = {scope.good: old, scope.bad: new}
    found = candidates(search.runner.releases(package), scope)
    pins = {
        r.label if r.build else ends.get(r.version, r.version): ends.get(r.version, r.version)
        for r in found
    }
    versions = list(pins)
    moving: Callable[[Sequence[Versions]], list[Trial]] = mixer.moved
    if (resolved := mixer.moved([{package: new}])[0]).judgement.state != failing.judgement.state:
        if not mixer.meets_the_needs_of(package):
            # It is sound with its own dependencies: the bad environment has a wrong one, or none.
            return replace(answer, culprits=replace(culprits, unsound=True))
        # Another package does not allow this release, and the resolver would move that one too.
        moving = mixer.swapped
        if others := differences(start.packages | {package: new}, resolved.packages):
            notes.append(f"{package} {new} is outside what {', '.join(others)} allows")
    line = search.line(scope, versions)

    def test_builds(wanted: Mapping[str, int]) -> list[Trial]:
        mixed = moving([{package: pins[name]} for name in wanted])
        return test([trial.resolution.request for trial in mixed], list(wanted.values()))

    trials = search.along(line, (), test_builds, next(name for name in pins if pins[name] == old))
    # The passing release nearest to the bad one is the smallest step back.
    passes = [pins[v] for v in versions if v in trials and trials[v].judgement.verdict == "pass"]
    nearest = (max if version_key(old) < version_key(new) else min)(
        passes or [old], key=version_key
    )
    (cure,) = sure([pinned_back(passing, failing, {package: nearest})])
    return replace(
        answer,
        package=package,
        versions=tuple(versions),
        trials=trials,
        transitions=transitions(line, trials, test, search.runner.budget),
        notes=tuple(notes),
        culprits=replace(culprits, back={package: nearest}, cure=cure),
    )


def pinned_back(good: Trial, bad: Trial, pins: Versions) -> Request:
    """The bad environment with these pins, and with what they force."""
    wanted = (*bad.packages, *(name for name in pins if name not in bad.packages))
    base = Request(python=bad.resolution.request.python, dependencies=wanted)
    return move(base, bad.packages, good.packages, pins)


def _without_releases(answer: Answer, culprits: Culprits, mixer: "_Mixer", package: str) -> Answer:
    """One that is missing is cured by adding it. A note says who stopped bringing it along."""
    old, _ = culprits.changes[package]
    if not old:
        return replace(answer, package=package)
    bringers = mixer.stopped_bringing(package)
    notes = [
        f"{package} came along with {name} {before}, and does not with {name} {after}"
        for name, (before, after) in bringers.items()
    ]
    cure = replace(culprits, cure=mixer.with_added(package))
    return replace(answer, package=package, notes=(*answer.notes, *notes), culprits=cure)


def _public(search: Search, package: str, version: str) -> str:
    """The release that a build such as 2.9.1+cpu is listed as."""
    listed = any(release.version == version for release in search.runner.releases(package))
    return version if listed else version_key(version).public


class _Mixer:
    """Environments between the good one and the bad one."""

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

    def culprits(self, declared: Sequence[str]) -> list[Subset]:
        """Sets of changes, each of which brings the failure about."""
        # Consistent environments come first: they work, so they are evidence more often.
        asked = reduce_to_one(tuple(self.changes), self._flips_resolved)
        trial = self._resolved(asked)
        moved = tuple(n for n in differences(self._good, trial.packages) if n in self.changes)
        if not self._flips_exactly(moved):
            moved = tuple(self.changes)
        # What was asked for may only have dragged the culprit along.
        group = reduce(moved, self._flips_exactly)
        if len(group) > 1 and not self.sole_remedy(group):
            leaders = [name for name in group if self._flips_resolved((name,))]
            leaders = [name for name in leaders if name in declared or len(leaders) == 1]
            found = [tuple(leaders) if len(leaders) == 1 else group]
        else:
            found = [group]
        rest = tuple(name for name in self.changes if name not in group)
        while rest and self._flips_exactly(rest):
            found.append(reduce(rest, self._flips_exactly))
            rest = tuple(name for name in rest if name not in found[-1])
        return found

    def sole_remedy(self, group: Subset) -> tuple[str, Trial] | None:
        """Look from the bad side: find the one change of a group that cures it when undone.

        An old package may merely fail to load beside the culprit's new release, and so seem to be
        needed for the bug. Returns that one change, and the passing environment without it.
        """
        others = {name: tuple(n for n in group if n != name) for name in group if group[1:]}
        undone = {name: self._exactly(*self._split(rest)) for name, rest in others.items()}
        cured = [each for each in undone.items() if each[1].judgement.verdict == "pass"]
        return cured[0] if len(cured) == 1 else None

    def moved(self, pin_sets: Sequence[Versions], removed: Subset = ()) -> list[Trial]:
        """The good environment with these pins, and with what they force."""
        kept = tuple(name for name in self._good if name not in removed)
        base = replace(self._base, dependencies=kept, removed=removed)
        trials = self._test([move(base, self._good, self._bad, pins) for pins in pin_sets])
        # Real environments are not always consistent, and then no resolver can help.
        return [
            trial if trial.resolution.lock else self._exactly(pins, removed)
            for trial, pins in zip(trials, pin_sets, strict=True)
        ]

    def swapped(self, pin_sets: Sequence[Versions]) -> list[Trial]:
        """The good environment with these pins, and with nothing else moved."""
        return [self._exactly(pins, ()) for pins in pin_sets]

    def with_added(self, package: str) -> Trial:
        """The bad environment with the good one's release of a package that it lacks."""
        pin = {package: self._good[package]}
        (trial,) = self._test([pinned_back(*self._trials, pin)])
        exact = replace(self._base, mode="exact", pins=self._bad | pin)
        return trial if trial.resolution.lock else self._test([exact])[0]

    def stopped_bringing(self, package: str) -> dict[str, tuple[str, str]]:
        """The changed packages that need this one in the good environment, and not in the bad."""
        found = {}
        for name in [name for name in self.changes if name in self._good and name in self._bad]:
            alone = replace(self._base, dependencies=(name,))
            sides = [
                move(alone, side, side, {name: side[name]}) for side in (self._good, self._bad)
            ]
            before, after = self._resolve_only(sides)
            if package in before and after and package not in after:
                found[name] = self._good[name], self._bad[name]
        return found

    def meets_the_needs_of(self, package: str) -> bool:
        """Whether the good environment has all that the package's bad release requires."""
        pins = {package: self._bad[package]}
        alone = replace(self._base, dependencies=(package,))
        (trial,) = self._test([move(alone, self._good, self._bad, pins)])
        return bool(trial.packages) and trial.packages.items() <= (self._good | pins).items()

    def _split(self, names: Subset) -> tuple[Versions, Subset]:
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
