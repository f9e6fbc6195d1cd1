"""Read the store as cells: one for each repro, case and environment, with its verdict."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from matrix.core.lock import Lock, Request, Resolution
from matrix.core.repro import Repro
from matrix.core.store.keys import lock_key, request_key, settings_key
from matrix.core.store.records import Releases, SideFiles
from matrix.core.store.store import Store
from matrix.core.utils.files import digest
from matrix.core.utils.text import joined, plural
from matrix.core.versions import Versions, format_versions, local_label
from matrix.engine.subject import ByArguments, Case, Restore, Subject
from matrix.judge.outcome import Outcome
from matrix.judge.trial import Observed
from matrix.judge.validity import valid_runs
from matrix.judge.verdict import Judgement, Rules, Verdict
from matrix.run.publishing import publishable
from matrix.run.settings import Settings

State = Verdict | Literal["flaky"]


@dataclass(frozen=True, order=True)
class View:
    """Cells of different views are never compared or shown as one."""

    platform: str
    mode: str

    def __str__(self) -> str:
        return f"{self.platform}, resolved {'as of today' if self.mode == 'today' else 'by date'}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Setup:
    """One environment, and every request that led to it."""

    resolutions: tuple[Resolution, ...]

    @cached_property
    def resolution(self) -> Resolution:
        return max(self.resolutions, key=lambda each: (len(each.pins), request_key(each.request)))

    @cached_property
    def lock(self) -> Lock | None:
        return self.resolution.lock

    @cached_property
    def lock_id(self) -> str:
        return lock_key(self.lock) if self.lock else ""

    @cached_property
    def id(self) -> str:
        return f"{request_key(self.resolution.request)} {self.lock_id}"

    @cached_property
    def asked(self) -> Versions:
        return {name: v for each in self.resolutions for name, v in sorted(each.pins.items())}

    @cached_property
    def pins(self) -> Versions:
        """As they are shown: a wheel from --find-links must not pass for the release."""
        return {name: self.versions[name] for name in self.asked}

    @cached_property
    def versions(self) -> Versions:
        versions = (self.lock.packages if self.lock else {}) | self.asked
        return versions | {name: local_label(versions[name]) for name in self.builds}

    @cached_property
    def builds(self) -> list[str]:
        return sorted(self.lock.builds) if self.lock else []

    @cached_property
    def variant(self) -> str:
        """What sets it apart from a plain environment of the same pins."""
        extra = min((each.request.extra for each in self.resolutions), key=len)
        added = [*extra] if len(extra) < 4 else [plural(len(extra), "added requirement")]
        own = {name: self.versions[name] for name in self.builds if name not in self.asked}
        return joined(*added, format_versions(own))

    @cached_property
    def python(self) -> str:
        return self.resolution.request.python

    @cached_property
    def view(self) -> View:
        return View(self.resolution.request.platform, self.resolution.mode)


class Cell(Struct, frozen=True, kw_only=True, eq=False):
    subject: Subject
    case: str | None
    setup: Setup
    judgement: Judgement
    time: float = 0.0
    operator: str = ""
    stage: str = ""
    outcome: Outcome | None = None
    """For a suite's case."""
    loading: float = 0.0
    is_test: bool = False

    @property
    def repro(self) -> Repro:
        return self.subject.repro

    @property
    def state(self) -> State:
        return "flaky" if self.judgement.flaky else self.judgement.verdict

    @property
    def label(self) -> str:
        if self.case and self.is_test and self.case.startswith(self.repro.name):
            return self.case
        return f"{self.repro.name} ({self.case})" if self.case else self.repro.name


@dataclass(frozen=True, kw_only=True)
class Results:
    """All that is known of one repro."""

    subject: Subject
    rules: Rules
    cells: list[Cell]

    @property
    def repro(self) -> Repro:
        return self.rules.repro


class Reader:
    def __init__(
        self,
        store: Store,
        restore: Restore,
        at_hand: Sequence[Subject] = (),
        settings: Settings | None = None,
    ) -> None:
        """A header in `at_hand` decides over the stored one, as long as the code is the same.
        Where a cell ran under several settings, `settings` chooses."""
        self.store = store
        self._restore = restore
        self._at_hand = {each.repro.name: each.repro for each in at_hand}
        self._by_code = {each.repro.code: each for each in at_hand}
        self._settings = settings
        self._releases: dict[tuple[str, str, str], Releases] = {}
        self._shared_setups: dict[tuple[int, ...], list[Setup]] = {}

    @cached_property
    def subjects(self) -> list[Subject]:
        def present(stored: Repro) -> Repro:
            found = self._at_hand.get(stored.name)
            edited = found and _runs_alike(found, stored) and found.text != stored.text
            return found.redacted() if found and edited else stored

        return [self._restore(present(each)) for each in self.store.repros()]

    @property
    def outdated(self) -> list[str]:
        """The repros whose code or dependencies have changed since they last ran."""
        repros = (each.repro for each in self.subjects)
        return [r.name for r in repros if not _runs_alike(self._at_hand.get(r.name, r), r)]

    def results(self) -> Iterator[Results]:
        """Yield one subject's results at a time, so that a large store need not fit in memory."""
        return (found for each in self.subjects if (found := self.results_of(each)).cells)

    def results_of(self, subject: Subject) -> Results:
        runs = {setup: self._runs(subject, setup.lock) for setup in self._setups(subject.repro)}
        rules = _rules(subject, runs)
        cells = _cells(subject, rules, runs)
        # Only a subject's own run can say how to read its runs on the other releases.
        if (
            refined := rules.informed_by(c.judgement for c in cells if not (c.outcome or c.is_test))
        ) != rules:
            rules, cells = refined, _cells(subject, refined, runs)
        return Results(subject=subject, rules=rules, cells=cells)

    def outcomes_of(self, subject: Subject, among: Container[str] | None = None) -> Results:
        """Return the results of a subject with outcomes, without logs, which would fill memory."""
        rules = subject.rules()
        setups = [s for s in self._setups(subject.repro) if among is None or s.id in among]
        cells = (
            c for s in setups for c in _cells(subject, rules, {s: self._runs(subject, s.lock)})
        )
        return Results(subject=subject, rules=rules, cells=list(map(without_log, cells)))

    def stamp(self, repro: Repro) -> str:
        """It changes with any record that the repro's cells and transitions are read from."""
        own = (f"{kind}/{repro.code}" for kind in ("observations", "series"))
        needs = tuple(sorted(repro.dependencies))
        resolved = [repr(each) for each in self._resolutions if each.request.dependencies == needs]
        return digest(repr(repro), resolved, self.store.listing(*own, "releases", "commits"))

    def cells_in(self, results: Results, resolution: Resolution) -> list[Cell]:
        """In one lock, which need be no cell of the grid."""
        setup = Setup(resolutions=(resolution,))
        return _cells(
            results.subject, results.rules, {setup: self._runs(results.subject, setup.lock)}
        )

    def side_files(self, repro: Repro) -> SideFiles | None:
        """Return the side files that may be published, or None if format 1 kept no list of them.

        Where the repro is at hand, what git and its header say now decides.
        """
        stored, at_hand = self.store.side_files(repro.code), self._by_code.get(repro.code)
        return (
            publishable(at_hand.repro, at_hand.files, withheld=stored.left_out if stored else ())
            if at_hand
            else stored
        )

    def releases(self, package: str, python: str, platform: str) -> Releases:
        key = package, python, platform
        if key not in self._releases:
            self._releases[key] = self.store.releases(*key)
        return self._releases[key]

    def recorded(self, subject: Subject, case: str | None, request: Request) -> Observed:
        """Look a run up, and run nothing. What the store lacks comes back without a reason."""
        for resolution in reversed(self.store.resolutions(request)):
            if not resolution.lock:
                return Observed(resolution)
            if seen := self._runs(subject, resolution.lock).get(subject.arguments(case)):
                return Observed(resolution, seen)
        return Observed(Resolution(request=request, pins=request.pins))

    def _runs(self, subject: Subject, lock: Lock | None) -> ByArguments:
        repro, job = subject.repro, subject.job()
        stored = self.store.observations(repro.code, lock_key(lock)) if lock else {}
        if now := self._settings:
            keys, conditions = [now.key(job, lock)], now.conditions(repro.timeout)
        else:
            keys = [settings_key({}, sandbox=each, measured=job.timed) for each in (False, True)]
            conditions = None
        return {
            key: valid_runs(runs, repro.timeout, keys, conditions) for key, runs in stored.items()
        }

    @cached_property
    def _resolutions(self) -> list[Resolution]:
        return list(self.store.all_resolutions())

    @cached_property
    def _of_cells(self) -> dict[tuple[str, ...], dict[str, list[Resolution]]]:
        """By dependencies, then by lock, with those that have none under an empty key."""
        found: dict[tuple[str, ...], dict[str, list[Resolution]]] = {}
        for each in self._resolutions:
            if each.mode in {"dated", "today"}:
                by_lock = found.setdefault(each.request.dependencies, {})
                by_lock.setdefault(lock_key(each.lock) if each.lock else "", []).append(each)
        return found

    def _setups(self, repro: Repro) -> list[Setup]:
        by_lock = self._of_cells.get(tuple(sorted(repro.dependencies)), {})
        own = {*repro.packages, repro.package, *repro.reported}
        found = [each for each in by_lock.get("", []) if own.issuperset(each.pins)]
        found += [
            r for lock in self.store.observed_locks(repro.code) for r in by_lock.get(lock, [])
        ]
        if (key := tuple(map(id, found))) not in self._shared_setups:
            self._shared_setups[key] = _setups_of(found)
        return self._shared_setups[key]


def _setups_of(resolutions: Sequence[Resolution]) -> list[Setup]:
    # A request's newest resolution stands, but a maintainer's own build hides no release.
    newest = {
        (request_key(each.request), bool(each.lock and each.lock.builds)): each
        for each in sorted(resolutions, key=_precedence)
    }
    alike: dict[tuple[str, str], list[Resolution]] = {}
    for _, each in sorted(newest.items()):
        key = lock_key(each.lock) if each.lock else request_key(each.request)
        alike.setdefault((key, each.mode), []).append(each)
    return [Setup(resolutions=tuple(alike[key])) for key in sorted(alike)]


def _runs_alike(one: Repro, other: Repro) -> bool:
    return (one.code, set(one.dependencies)) == (other.code, set(other.dependencies))


def _precedence(resolution: Resolution) -> tuple[bool, float]:
    """A missing Python or wheel hides no earlier run. Pins that no longer install today do."""
    conflict = resolution.mode == "today" and resolution.conflict
    return bool(resolution.lock) or conflict, resolution.time


def _rules(subject: Subject, runs: Mapping[Setup, ByArguments]) -> Rules:
    """Without a `failure`, what happened at the reported versions counts as the bug."""
    repro, rules = subject.repro, subject.rules()
    if not repro.known_by_its_report:
        return rules

    def asked(setup: Setup) -> bool:
        return any(r.request == repro.reported_request(setup.python) for r in setup.resolutions)

    reported = [
        setup
        for setup in runs
        if () in runs[setup] and (asked(setup) or repro.reported.items() <= setup.pins.items())
    ]
    if not reported:
        return rules
    best = min(
        reported, key=lambda s: (not asked(s), repro.reported_elsewhere(s.view.platform), s.view)
    )
    return rules.with_reference(rules.judge(runs[best][()], best.view.platform))


def _cells(subject: Subject, rules: Rules, runs: Mapping[Setup, ByArguments]) -> list[Cell]:
    def cell(setup: Setup, case: Case) -> Cell:
        judgement = Observed(setup.resolution, case.runs).judge(rules.on(case.name)).judgement
        return Cell(
            subject=subject,
            case=case.name,
            setup=setup,
            judgement=judgement,
            time=max((each.time for each in case.runs), default=setup.resolution.time),
            operator=case.operator,
            stage=judgement.observation.stage if judgement.observation else "",
            outcome=subject.outcome(judgement) if case.name else None,
            loading=case.loading,
            is_test=case.is_test,
        )

    cases = subject.cases([runs[setup] if setup.lock else None for setup in runs])
    return [cell(setup, case) for setup, own in zip(runs, cases, strict=True) for case in own]


def without_log(cell: Cell) -> Cell:
    return replace(cell, judgement=replace(cell.judgement, observation=None))
