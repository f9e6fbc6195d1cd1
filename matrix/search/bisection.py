"""Search one package's releases: what to hold still, what counts as the bug, and where to look."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from matrix import ecosystem
from matrix.errors import InputError
from matrix.judge.trial import Probe, Trial, judging
from matrix.judge.verdict import Judgement, Rules
from matrix.model.lock import Request
from matrix.model.release import Release, nearest, newest_on, no_wheel, stand_in_notes
from matrix.model.repro import Repro, Runnable
from matrix.model.versions import Versions, allows, names_of
from matrix.search.answer import Answer, transitions
from matrix.search.candidates import Scope, candidates, last_of_each_series
from matrix.search.history import narrow
from matrix.search.line import Line, release_line
from matrix.search.preflight import may_need_something, refuse_if_unrunnable

ListReleases = Callable[[str], Sequence[Release]]
Watcher = Callable[[Line, Mapping[str, Trial]], None]
"""Hears the line and the trials so far, after every round."""


@dataclass(frozen=True, kw_only=True)
class Search:
    runnable: Runnable
    probe: Probe
    releases: ListReleases
    unavailable: Callable[[str], Mapping[str, str]]
    watch: Watcher

    def line(self, scope: Scope, versions: Sequence[str]) -> Line:
        others = {each.version: "excluded" for each in self.releases(scope.package)}
        others |= self.unavailable(scope.package)
        return release_line(scope.package, versions, others, pre=scope.pre)

    def along(
        self, line: Line, seeds: Sequence[int], test: Callable[[Sequence[str]], Sequence[Trial]]
    ) -> dict[str, Trial]:
        """The one search. `test` turns builds into locks, and runs the repro in them."""
        trials: dict[str, Trial] = {}

        def probe(positions: Sequence[int]) -> list[Judgement]:
            wanted = [line.builds[position] for position in positions]
            trials.update(zip(wanted, test(wanted), strict=True))
            self.watch(line, trials)
            return [trials[name].judgement for name in wanted]

        narrow(len(line.builds), seeds, probe)
        return trials


def bisect(search: Search, base: Request, scope: Scope) -> Answer:
    """`base` holds the repro's dependencies and the user's requirements."""
    repro, package = search.runnable.repro, scope.package
    releases = search.releases(package)
    if not releases:
        raise InputError(f"{no_wheel(package, base.python)}; try --python")
    scope, notes = _with_reported(scope, repro, releases)
    found = candidates(releases, scope)
    versions = [release.version for release in found]
    line = search.line(scope, versions)
    if scope.hold:
        base = replace(base, held=_held(repro, base, package, found[0], search.releases))

    def at(wanted: Sequence[str]) -> list[Request]:
        return [replace(base, pins=base.pins | {package: version}) for version in wanted]

    named = [v for v in (scope.bad, scope.good, scope.reported) if v in versions]
    seeds = {0, len(versions) - 1, *map(versions.index, named)}
    sampled = [] if scope.plain else last_of_each_series(found)
    if scope.everything:
        seeds.update(range(len(found)))
    elif package not in ecosystem.HEAVY:
        seeds.update(sampled)

    rules = Rules(repro=repro)
    search.watch(line, {})
    if may_need_something(search.runnable):
        (observed,) = search.probe(at(named[:1] or versions[-1:]))
        refuse_if_unrunnable(observed.judge(rules), search.runnable)

    # The run that is known to show the bug goes with the first round, as the rules depend on it.
    known_bad = at([scope.bad]) if scope.bad else _reported_run(repro, base, scope)
    first = [versions[position] for position in sorted(seeds)]
    observed, *_ = search.probe([*known_bad, *at(first)])
    if known_bad:
        rules = rules.with_reference(observed.judge(rules).judgement)

    def test(requests: Sequence[Request]) -> list[Trial]:
        return judging(search.probe, rules)(requests)

    opening = dict(zip(first, test(at(first)), strict=True))
    _check_ends(scope, opening)

    states = {t.judgement.state for t in opening.values() if t.judgement.verdict != "untestable"}
    if len(states) < 2:  # with nothing to narrow, even a heavy package's series are sampled
        seeds.update(sampled)
    while True:  # again for a pytest file, as a release may have skipped the test that fails
        trials = search.along(line, sorted(seeds), lambda wanted: test(at(wanted)))
        _check_ends(scope, trials)
        if (wiser := rules.with_tests_of(trial.judgement for trial in trials.values())) == rules:
            break
        rules = wiser
    later = releases[releases.index(found[-1]) + 1 :]
    return Answer(
        repro=repro,
        package=package,
        versions=tuple(versions),
        trials=trials,
        transitions=transitions(line, trials, test),
        open_ended=not any(release.final and not release.yanked for release in later),
        held={n: v for t in trials.values() for n, v in t.resolution.pins.items() if n != package},
        notes=(*notes, *_notes(package, versions, trials)),
    )


def _with_reported(
    scope: Scope, repro: Repro, releases: Sequence[Release]
) -> tuple[Scope, list[str]]:
    wanted = repro.reported.get(scope.package)
    if not wanted or scope.plain or not (release := nearest(releases, wanted)):
        return scope, []
    return replace(scope, reported=release.version), stand_in_notes(scope.package, wanted, release)


def _held(
    repro: Repro, base: Request, package: str, oldest: Release, releases: ListReleases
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
    if repro.failure or not repro.reported:
        return []
    return [
        replace(base, pins=base.pins | ({scope.package: scope.reported} if scope.reported else {}))
    ]


def _check_ends(scope: Scope, trials: Mapping[str, Trial]) -> None:
    if scope.good and (good := trials[scope.good].judgement).verdict != "pass":
        does = "cannot be tested" if good.verdict == "untestable" else "fails"
        raise InputError(
            f"--good {scope.good} {does} ({good.summary}); name a release that passes, "
            "or leave --good out"
        )
    if scope.bad and (bad := trials[scope.bad].judgement).verdict in {"pass", "untestable"}:
        does = "passes" if bad.verdict == "pass" else f"cannot be tested ({bad.summary})"
        raise InputError(
            f"--bad {scope.bad} {does}; name a release that fails, or try --repeat if the bug is "
            "flaky, --today if it needs a plain install, or --fail-if-output if it only prints"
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
