"""Search one package's releases: what to hold still, what counts as the bug, and where to look."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from matrix.core import ecosystem
from matrix.core.lock import Request
from matrix.core.release import Release, nearest, newest_on, no_wheel, stand_in_notes
from matrix.core.repro import Repro
from matrix.core.utils.text import plural
from matrix.core.versions import Versions, allows, names_of
from matrix.errors import InputError
from matrix.judge.trial import Trial
from matrix.search.answer import Answer, transitions
from matrix.search.candidates import FEW, Scope, candidates, is_cheap, sample
from matrix.search.search import Search


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The releases that a search covers, and what it holds still."""

    scope: Scope
    base: Request
    found: Sequence[Release]
    notes: Sequence[str]

    @cached_property
    def pins(self) -> Versions:
        """By the label of each."""
        return {release.label: release.version for release in self.found}

    def label(self, version: str | None) -> str | None:
        return next((each.label for each in self.found if each.version == version), None)

    def at(self, labels: Iterable[str]) -> list[Request]:
        base, package = self.base, self.scope.package
        return [replace(base, pins=base.pins | {package: self.pins[name]}) for name in labels]

    @property
    def ends(self) -> set[int]:
        """With the releases that were named."""
        named = {self.scope.good, self.scope.bad, self.scope.reported, *self.scope.also}
        return {
            0,
            len(self.found) - 1,
            *(n for n, r in enumerate(self.found) if r.version in named),
        }


def plan(search: Search, base: Request, scope: Scope) -> Plan:
    """`base` holds the repro's dependencies and the user's requirements."""
    repro, package = search.repro, scope.package
    releases = search.runner.releases(package)
    if not releases:
        raise InputError(f"{no_wheel(package, base.python)}; try --python")
    scope, notes = _with_reported(scope, repro, releases)
    found = candidates(releases, scope)
    if scope.hold:
        base = replace(base, held=_held(repro, base, package, found[0], search.runner.releases))
    return Plan(scope=scope, base=base, found=found, notes=notes)


def bisect(search: Search, planned: Plan) -> Answer:
    scope, found, at = planned.scope, planned.found, planned.at
    repro, package = search.repro, scope.package
    line = search.line(scope, list(planned.pins))
    good, bad = planned.label(scope.good), planned.label(scope.bad)

    def test(requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Trial]:
        return search.tester(rules)(requests, runs)

    def test_builds(wanted: Mapping[str, int]) -> list[Trial]:
        return test(at(wanted), list(wanted.values()))

    rules = search.rules
    search.runner.show(line, {})
    seeds = planned.ends
    sampled = sample(found, scope)
    # The run that is known to show the bug goes with the first round, as the rules depend on it.
    known_bad = at([bad]) if bad else _reported_run(repro, planned.base, scope)
    early = seeds | sampled if len(sampled) <= FEW and package not in ecosystem.HEAVY else seeds
    first = [line.builds[position] for position in sorted(early)]
    search.runner.refuse_if_unrunnable(first_round := test([*known_bad, *at(first)]))
    rules = rules.informed_by(trial.judgement for trial in first_round)
    for request in known_bad:
        trial = search.retry_until_it_fails(test, request) if bad else test([request])[0]
        rules = rules.with_reference(trial.judgement)
    rules = rules.informed_by(trial.judgement for trial in test(at(first)))
    opening = dict(zip(first, test(at(first)), strict=True))
    _check_ends(opening, good, bad)

    states = {t.judgement.state for t in opening.values() if t.judgement.verdict != "untestable"}
    if scope.everything or package not in ecosystem.HEAVY or len(states) < 2:
        seeds |= sampled  # a heavy package's only where there is nothing to narrow
    # Somebody has seen a report's bug, so if the sample lacks it, it may live in one patch release.
    thorough = search.known_to_fail and package not in ecosystem.HEAVY
    while True:  # again where a later release shows how to read an earlier one's run
        trials = search.along(line, sorted(seeds), test_builds, good)
        refined = rules.informed_by(trial.judgement for trial in trials.values())
        unseen = all(trial.judgement.verdict != "bug" for trial in trials.values())
        runs = (run for trial in trials.values() if (run := trial.judgement.observation))
        cheap = not scope.plain and is_cheap(package, len(found) - len(trials), runs)
        if (cheap or (unseen and thorough)) and len(trials) < len(found):
            seeds = set(range(len(found)))
        elif refined == rules:
            break
        rules = refined
    _check_ends(trials, good, bad)
    releases = search.runner.releases(package)
    later = releases[releases.index(found[-1]) + 1 :]
    return Answer(
        rules=search.rules,
        package=package,
        versions=line.builds,
        trials=trials,
        transitions=transitions(line, trials, test, search.runner.budget),
        open_ended=not any(release.final and not release.yanked for release in later),
        held=held_in(trials, package),
        notes=(*planned.notes, *_notes(package, line.builds, trials)),
    )


def held_in(trials: Mapping[str, Trial], package: str) -> Versions:
    pins = (pin for each in trials.values() for pin in each.resolution.labelled_pins.items())
    return {name: version for name, version in pins if name != package}


def _with_reported(
    scope: Scope, repro: Repro, releases: Sequence[Release]
) -> tuple[Scope, list[str]]:
    wanted = repro.reported.get(scope.package)
    if not wanted or scope.plain or not (release := nearest(releases, wanted)):
        return scope, []
    return replace(scope, reported=release.version), stand_in_notes(scope.package, wanted, release)


def _held(
    repro: Repro,
    base: Request,
    package: str,
    oldest: Release,
    releases: Callable[[str], Sequence[Release]],
) -> Versions:
    wanted = base.wanted
    held = {n: v for n, v in repro.reported.items() if n != package and n not in base.pins}
    for name in ecosystem.HELD:
        if name in names_of(wanted) and name not in {package, *held, *base.pins}:
            allowed = [each for each in releases(name) if allows(wanted, name, each.version)]
            if release := newest_on(allowed, oldest.uploaded):
                held[name] = release.version
    return held


def _reported_run(repro: Repro, base: Request, scope: Scope) -> list[Request]:
    if not repro.known_by_its_report:
        return []
    return [
        replace(base, pins=base.pins | ({scope.package: scope.reported} if scope.reported else {}))
    ]


def _check_ends(trials: Mapping[str, Trial], good: str | None, bad: str | None) -> None:
    if good and (seen := trials[good].judgement).verdict != "pass":
        does = "cannot be tested" if seen.verdict == "untestable" else "fails"
        often = f" in {seen.alike} of {seen.runs} runs" if seen.flaky else ""
        raise InputError(
            f"--good {good} {does}{often} ({seen.summary}); name a release that passes, "
            "or leave --good out"
        )
    if bad and (seen := trials[bad].judgement).verdict in {"pass", "untestable"}:
        does = f"cannot be tested ({seen.summary})"
        if seen.verdict == "pass":
            does = f"passes {plural(seen.runs, 'run')} in a row"
        raise InputError(
            f"--bad {bad} {does}; name a release that fails, or try --repeat if the bug is "
            "rare, --today if it needs a plain install, or --fail-if-output if it only prints"
        )


def _notes(package: str, versions: Sequence[str], trials: Mapping[str, Trial]) -> list[str]:
    where: dict[str, list[str]] = {}
    for version in filter(trials.__contains__, versions):
        for note in trials[version].resolution.notes:
            where.setdefault(note, []).append(version)
    return [
        note if len(found) == len(trials) else f"with {package} {', '.join(found)}: {note}"
        for note, found in where.items()
    ]
