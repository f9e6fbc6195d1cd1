"""Bisect one package's releases: choose what to pin, what counts as the bug, and what to test."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from matrix.core import ecosystem
from matrix.core.lock import Request
from matrix.core.release import Release, nearest, newest_on, no_wheel, stand_in_notes
from matrix.core.repro import Repro
from matrix.core.utils.text import plural
from matrix.core.versions import Versions, allows, names_of, version_key
from matrix.errors import InputError
from matrix.judge.trial import Trial
from matrix.judge.verdict import Judgement
from matrix.search.answer import Answer, transitions
from matrix.search.candidates import (
    FEW,
    Scope,
    around,
    candidates,
    going_back,
    is_cheap,
    looking_back,
    sample,
)
from matrix.search.search import Runner, Search


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The releases that a search covers, and the request that pins the other packages."""

    scope: Scope
    base: Request
    found: Sequence[Release]
    """The candidate releases, oldest first."""
    notes: Sequence[str]
    with_the_bug: Release | None = None
    """A candidate on which a reported bug has been seen."""

    @cached_property
    def pins(self) -> Versions:
        """The version to pin for each candidate, by the candidate's label."""
        return {release.label: release.version for release in self.found}

    def label(self, version: str | None) -> str | None:
        """Return the label of the candidate with this version, or None."""
        return next((release.label for release in self.found if release.version == version), None)

    def at(self, labels: Iterable[str]) -> list[Request]:
        """Return a request for each of the labelled candidates."""
        base, package = self.base, self.scope.package
        return [replace(base, pins=base.pins | {package: self.pins[name]}) for name in labels]

    @property
    def ends(self) -> set[int]:
        """The positions of the first and last candidates, and of the releases that were named."""
        named = {self.scope.good, self.scope.bad, self.scope.reported, *self.scope.also}
        return {
            0,
            len(self.found) - 1,
            *(n for n, r in enumerate(self.found) if r.version in named),
        }


def plan(search: Search, base: Request, scope: Scope) -> Plan:
    """Choose the candidate releases, and the versions at which to hold other packages.

    `base` holds the repro's dependencies and the user's requirements.
    """
    repro, package = search.repro, scope.package
    releases = search.runner.releases(package)
    if not releases:
        raise InputError(f"{no_wheel(package, base.python)}; try --python")
    scope, notes = _with_reported(scope, repro, releases)
    goes_back = search.known_to_fail and not (scope.good or scope.bad)
    found = candidates(releases, replace(scope, old_sdists=goes_back))
    if scope.hold:
        base = replace(base, held=_held(repro, base, package, found[0], search.runner.releases))
    return Plan(scope=scope, base=base, found=found, notes=notes)


def bisect(search: Search, planned: Plan) -> Answer:
    """Run the planned search, and return its answer."""
    planned = _without_distant_past(search, planned)
    scope, candidate_releases, requests_for = planned.scope, planned.found, planned.at
    repro, package = search.repro, scope.package
    line = search.line(scope, list(planned.pins))
    good, bad = planned.label(scope.good), planned.label(scope.bad)

    def test(requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Trial]:
        return search.tester(rules)(requests, runs)

    def test_builds(wanted: Mapping[str, int]) -> list[Trial]:
        trials = test(requests_for(wanted), list(wanted.values()))
        return list(map(_as_one_failure, trials)) if search.known_to_fail else trials

    rules = search.rules
    search.runner.show(line, {})
    seeds = planned.ends
    sampled = sample(candidate_releases, scope)
    if planned.with_the_bug:
        sampled = around(candidate_releases.index(planned.with_the_bug), sampled)
    # The rules depend on the run that is known to show the bug, so it joins the first round.
    known_bad = requests_for([bad]) if bad else _reported_run(repro, planned.base, scope)
    early = seeds | sampled if len(sampled) <= FEW and package not in ecosystem.HEAVY else seeds
    first = [line.builds[position] for position in sorted(early)]
    first_round = test([*known_bad, *requests_for(first)])
    search.runner.refuse_if_unrunnable(first_round)
    rules = rules.informed_by(trial.judgement for trial in first_round)
    for request in known_bad:
        trial = search.retry_until_it_fails(test, request) if bad else test([request])[0]
        rules = rules.with_reference(trial.judgement)
    rules = rules.informed_by(trial.judgement for trial in test(requests_for(first)))
    first_trials = dict(zip(first, test(requests_for(first)), strict=True))
    _check_ends(first_trials, good, bad)

    states = {
        t.judgement.state for t in first_trials.values() if t.judgement.verdict != "untestable"
    }
    # A heavy package is slow to install, so it is sampled only if there is no change to narrow.
    if scope.everything or package not in ecosystem.HEAVY or len(states) < 2:
        seeds |= sampled
    # A reported bug is known to exist. If the sample misses it, it may be in one patch release.
    recognisable = not repro.only_prints or repro.failure or repro.fail_if_output
    thorough = search.known_to_fail and recognisable and package not in ecosystem.HEAVY
    # One release's run can change how another's is judged, so repeat until the rules are stable.
    while True:
        trials = search.along(line, sorted(seeds), test_builds, good)
        refined = rules.informed_by(trial.judgement for trial in trials.values())
        no_bug_yet = all(trial.judgement.verdict != "bug" for trial in trials.values())
        runs = (run for trial in trials.values() if (run := trial.judgement.observation))
        cheap = not scope.plain and is_cheap(package, len(candidate_releases) - len(trials), runs)
        if (cheap or (no_bug_yet and thorough)) and len(trials) < len(candidate_releases):
            seeds = set(range(len(candidate_releases)))
        elif refined == rules:
            break
        rules = refined
    _check_ends(trials, good, bad)
    releases = search.runner.releases(package)
    later = releases[releases.index(candidate_releases[-1]) + 1 :]
    no_wheels = finals_without_wheel(search.runner, package)
    too_old = [v for v in no_wheels if version_key(v) < version_key(releases[0].version)]
    too_new = [v for v in no_wheels if version_key(v) > version_key(releases[-1].version)]
    is_newest = not any(release.final and not release.yanked for release in later)
    notes = [*planned.notes, *_notes(package, line.builds, trials)]
    oldest = trials.get(releases[0].label)
    beyond = too_old[-1:] if oldest and oldest.judgement.verdict == "bug" else []
    if beyond := beyond + (too_new[:1] if is_newest else []):
        lacking = no_wheel(f"{package} {' or '.join(beyond)}", planned.base.python)
        notes.append(f"{lacking}, so the search stops short of it; --python chooses another")
    return Answer(
        rules=search.rules,
        package=package,
        versions=line.builds,
        trials=trials,
        transitions=transitions(line, trials, test, search.runner.budget),
        open_ended=is_newest and not too_new,
        held=held_in(trials, package),
        known_to_fail=search.known_to_fail,
        notes=tuple(notes),
    )


def finals_without_wheel(runner: Runner, package: str) -> list[str]:
    """Return the final releases that have no wheel for the runner's Python, oldest first."""
    lacking = [v for v, why in runner.unavailable(package).items() if why == "no wheel"]
    return [version for version in lacking if not version_key(version).is_prerelease]


def _without_distant_past(search: Search, planned: Plan) -> Plan:
    """Drop the releases that are too old to bear on a bug that somebody has seen.

    The search goes back from the reported release, or else from the newest one with the bug, until
    the behaviour ends in a pass, or the script no longer runs.
    """
    scope, labels = planned.scope, list(planned.pins)
    reported = planned.label(scope.reported)
    given = scope.first or scope.good or scope.bad or scope.everything
    already_few = len(labels) <= FEW or scope.package in ecosystem.HEAVY
    if given or already_few or not search.known_to_fail:
        return planned
    test, results, with_bug = search.tester(search.rules), list[Judgement](), list[int]()

    def has_bug(positions: list[int]) -> bool:
        trials = zip(positions, test(planned.at(labels[n] for n in positions)), strict=True)
        with_bug.extend(n for n, trial in trials if trial.judgement.verdict == "bug")
        return bool(with_bug)

    def far_enough(position: int) -> bool:
        (trial,) = test(planned.at([labels[position]]))
        results.append(trial.judgement)
        start, *older = results
        if trial.judgement.verdict != "pass":
            return len(older) > 1 and all(
                each.verdict not in {"pass", "bug"} for each in older[-2:]
            )
        runs = start.observation, trial.judgement.observation
        prints_other = search.repro.only_prints and len({run and run.stdout for run in runs}) > 1
        return start.verdict != "pass" or prints_other

    if not reported:
        looking_back(sample(planned.found, scope), has_bug)
    far_enough(position := labels.index(reported) if reported else min(with_bug, default=0))
    if results[0].verdict == "bug":
        planned = replace(planned, with_the_bug=planned.found[position])
    if not (oldest := going_back(position, far_enough)):
        return planned
    note = f"releases before {labels[oldest]} were left out; --from {labels[0]} includes them"
    return replace(planned, found=planned.found[oldest:], notes=[*planned.notes, note])


def _as_one_failure(trial: Trial) -> Trial:
    """Make all failures that are not the bug alike, so that no change among them is looked for."""
    if trial.judgement.verdict != "other":
        return trial
    return Trial(trial.resolution, structs.replace(trial.judgement, failure="other", varies=False))


def held_in(trials: Mapping[str, Trial], package: str) -> Versions:
    """Return the versions at which these trials pinned packages other than `package`."""
    pins = (pin for trial in trials.values() for pin in trial.resolution.labelled_pins.items())
    return {name: version for name, version in pins if name != package}


def _with_reported(
    scope: Scope, repro: Repro, releases: Sequence[Release]
) -> tuple[Scope, list[str]]:
    """Return the scope with the release nearest to the reported version, and notes on it."""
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
    """Return the versions at which to hold other packages during the search.

    These are the reported versions and, for `ecosystem.HELD`, the newest release on the day that
    the oldest candidate was uploaded.
    """
    wanted = base.wanted
    held = {n: v for n, v in repro.reported.items() if n != package and n not in base.pins}
    for name in ecosystem.HELD:
        if name in names_of(wanted) and name not in {package, *held, *base.pins}:
            allowed = [
                release for release in releases(name) if allows(wanted, name, release.version)
            ]
            if release := newest_on(allowed, oldest.uploaded):
                held[name] = release.version
    return held


def _reported_run(repro: Repro, base: Request, scope: Scope) -> list[Request]:
    """Return the request for the reported versions, if only the report identifies the bug."""
    if not repro.known_by_its_report:
        return []
    return [
        replace(base, pins=base.pins | ({scope.package: scope.reported} if scope.reported else {}))
    ]


def _check_ends(trials: Mapping[str, Trial], good: str | None, bad: str | None) -> None:
    """Raise `InputError` unless the --good release passes and the --bad release fails."""
    if good and (judgement := trials[good].judgement).verdict != "pass":
        problem = "cannot be tested" if judgement.verdict == "untestable" else "fails"
        frequency = f" in {judgement.alike} of {judgement.runs} runs" if judgement.flaky else ""
        raise InputError(
            f"--good {good} {problem}{frequency} ({judgement.summary}); "
            "name a release that passes, or leave --good out"
        )
    if bad and (judgement := trials[bad].judgement).verdict in {"pass", "untestable"}:
        problem = f"cannot be tested ({judgement.summary})"
        if judgement.verdict == "pass":
            problem = f"passes {plural(judgement.runs, 'run')} in a row"
        raise InputError(
            f"--bad {bad} {problem}; name a release that fails, or try --repeat if the bug is "
            "rare, --today if it needs a plain install, or --fail-if-output if it only prints"
        )


def _notes(package: str, versions: Sequence[str], trials: Mapping[str, Trial]) -> list[str]:
    """Return the resolver's notes, naming the releases unless a note applies to all of them."""
    versions_by_note: dict[str, list[str]] = {}
    for version in filter(trials.__contains__, versions):
        for note in trials[version].resolution.notes:
            versions_by_note.setdefault(note, []).append(version)
    return [
        note if len(noted_on) == len(trials) else f"with {package} {', '.join(noted_on)}: {note}"
        for note, noted_on in versions_by_note.items()
    ]
