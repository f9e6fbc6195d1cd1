"""Read the store as cells: one for each repro, case and environment, with its verdict."""

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from matrix.core.job import Job
from matrix.core.lock import Lock, Request, Resolution
from matrix.core.observation import Observation
from matrix.core.repro import Repro
from matrix.core.store.keys import lock_key, request_key, settings_key
from matrix.core.store.records import Releases, SideFiles
from matrix.core.store.store import Store
from matrix.core.utils.files import digest
from matrix.engine.subject import ByArguments, Case, Restore, Subject
from matrix.grid.affected import marks_by_lock
from matrix.grid.cells import Cell, Results, Setup, without_log
from matrix.judge.trial import Observed
from matrix.judge.validity import valid_runs
from matrix.judge.verdict import Rules
from matrix.run.publishing import publishable
from matrix.run.settings import Settings


class Reader:
    """A reader that turns the store's records into cells."""

    def __init__(
        self,
        store: Store,
        restore: Restore,
        at_hand: Sequence[Subject] = (),
        settings: Settings | None = None,
    ) -> None:
        """Create a reader. `at_hand` holds the subjects as they now are on disk.

        Their headers override the stored ones, as long as the code is the same. If a cell ran under
        several settings, `settings` selects the runs to use.
        """
        self.store = store
        self._restore = restore
        self._on_disk = {subject.repro.name: subject.repro for subject in at_hand}
        self._by_code = {subject.repro.code: subject for subject in at_hand}
        self._settings = settings
        self._releases: dict[tuple[str, str, str], Releases] = {}
        self._shared_setups: dict[tuple[int, ...], list[Setup]] = {}

    @cached_property
    def subjects(self) -> list[Subject]:
        """The stored subjects, with their current headers where the code is unchanged."""

        def current(stored: Repro) -> Repro:
            on_disk = self._on_disk.get(stored.name)
            edited = on_disk and _runs_alike(on_disk, stored) and on_disk.text != stored.text
            return on_disk.redacted() if on_disk and edited else stored

        return [self._restore(current(repro)) for repro in self.store.repros()]

    @property
    def outdated(self) -> list[str]:
        """The repros whose code or dependencies have changed since they last ran."""
        repros = (subject.repro for subject in self.subjects)
        return [r.name for r in repros if not _runs_alike(self._on_disk.get(r.name, r), r)]

    def results(self) -> Iterator[Results]:
        """Yield one subject's results at a time, so that a large store need not fit in memory."""
        return (results for results in map(self.results_of, self.subjects) if results.cells)

    def results_of(self, subject: Subject) -> Results:
        job = subject.job()
        runs = {setup: self._runs(job, setup.lock) for setup in self._setups(subject.repro)}
        rules = _rules(subject, runs)
        cells = _cells(subject, rules, runs)
        # Only a run of the whole subject, not of a case, can refine the rules for other releases.
        refined = rules.informed_by(c.judgement for c in cells if not (c.outcome or c.is_test))
        if refined != rules:
            rules, cells = refined, _cells(subject, refined, runs)
        if subject.traits.measured:
            marks = marks_by_lock(self.store.series(subject.repro.code))
            cells = [_marked(cell, marks) for cell in cells]
        return Results(subject=subject, rules=rules, cells=cells)

    def outcomes_of(self, subject: Subject, among: Container[str] | None = None) -> Results:
        """Return a suite's results without their logs, which would fill memory.

        `among` limits the results to the setups with these ids.
        """
        rules, job = subject.rules(), subject.job()
        setups = [s for s in self._setups(subject.repro) if among is None or s.id in among]
        cells = (c for s in setups for c in _cells(subject, rules, {s: self._runs(job, s.lock)}))
        return Results(subject=subject, rules=rules, cells=list(map(without_log, cells)))

    def stamp(self, repro: Repro) -> str:
        """Return a digest of every record that the repro's cells and transitions are read from."""
        folders = (f"{kind}/{repro.code}" for kind in ("observations", "series"))
        dependencies = tuple(sorted(repro.dependencies))
        resolved = [repr(r) for r in self._resolutions if r.request.dependencies == dependencies]
        return digest(repr(repro), resolved, self.store.listing(*folders, "releases", "commits"))

    def cells_in(self, results: Results, resolution: Resolution) -> list[Cell]:
        """Return the subject's cells in one lock, which does not have to be part of the grid."""
        setup = Setup(resolutions=(resolution,))
        runs = self._runs(results.subject.job(), setup.lock)
        return _cells(results.subject, results.rules, {setup: runs})

    def side_files(self, repro: Repro) -> SideFiles | None:
        """Return the data files that may be published, or None if format 1 kept no list of them.

        If the repro is on disk, its current header and git status decide.
        """
        stored, on_disk = self.store.side_files(repro.code), self._by_code.get(repro.code)
        return (
            publishable(on_disk.repro, on_disk.files, withheld=stored.left_out if stored else ())
            if on_disk
            else stored
        )

    def releases(self, package: str, python: str, platform: str) -> Releases:
        key = package, python, platform
        if key not in self._releases:
            self._releases[key] = self.store.releases(*key)
        return self._releases[key]

    def recorded(self, subject: Subject, case: str | None, request: Request) -> Observed:
        """Look up stored runs without running anything.

        If the store has none, the result has no observations, and its resolution has no `reason`.
        """
        for resolution in reversed(self.store.resolutions(request)):
            if not resolution.lock:
                return Observed(resolution)
            if runs := self._runs(subject.job(), resolution.lock).get(subject.arguments(case)):
                return Observed(resolution, runs)
        return Observed(Resolution(request=request, pins=request.pins))

    def _runs(self, job: Job, lock: Lock | None) -> ByArguments:
        """Return the job's valid stored runs in a lock, by their arguments."""
        repro = job.repro
        stored = self.store.observations(repro.code, lock_key(lock)) if lock else {}
        if settings := self._settings:
            stored = {key: _on_this_cpu(runs, settings) for key, runs in stored.items()}
            keys, conditions = [settings.key(job, lock)], settings.conditions(repro.timeout)
        else:
            keys = [
                settings_key({}, sandbox=sandboxed, measured=job.timed)
                for sandboxed in (False, True)
            ]
            conditions = None
        return {
            key: valid_runs(runs, repro.timeout, keys, conditions) for key, runs in stored.items()
        }

    @cached_property
    def _resolutions(self) -> list[Resolution]:
        return list(self.store.all_resolutions())

    @cached_property
    def _grid_resolutions(self) -> dict[tuple[str, ...], dict[str, list[Resolution]]]:
        """The grid's resolutions by dependencies, then by lock key ("" if there is no lock)."""
        grouped: dict[tuple[str, ...], dict[str, list[Resolution]]] = {}
        for resolution in self._resolutions:
            if resolution.mode in {"dated", "today"}:
                by_lock = grouped.setdefault(resolution.request.dependencies, {})
                by_lock.setdefault(lock_key(resolution.lock) if resolution.lock else "", []).append(
                    resolution
                )
        return grouped

    def _setups(self, repro: Repro) -> list[Setup]:
        """Return the environments that a repro ran in, plus its requests that did not resolve."""
        by_lock = self._grid_resolutions.get(tuple(sorted(repro.dependencies)), {})
        packages = {*repro.packages, repro.package, *repro.reported}
        resolutions = [r for r in by_lock.get("", []) if packages.issuperset(r.pins)]
        resolutions += [
            r for lock in self.store.observed_locks(repro.code) for r in by_lock.get(lock, [])
        ]
        if (key := tuple(map(id, resolutions))) not in self._shared_setups:
            self._shared_setups[key] = _setups_of(resolutions)
        return self._shared_setups[key]


def _on_this_cpu(runs: list[Observation], settings: Settings) -> list[Observation]:
    return [run for run in runs if settings.accepts_cpu(run.cpu)] or runs


def _setups_of(resolutions: Sequence[Resolution]) -> list[Setup]:
    """Group resolutions into one setup for each distinct lock and mode."""
    # A request's newest resolution wins, except that a local build never hides the release.
    newest = {
        (
            request_key(resolution.request),
            bool(resolution.lock and resolution.lock.builds),
        ): resolution
        for resolution in sorted(resolutions, key=_precedence)
    }
    by_lock: dict[tuple[str, str], list[Resolution]] = {}
    for _, resolution in sorted(newest.items()):
        key = lock_key(resolution.lock) if resolution.lock else request_key(resolution.request)
        by_lock.setdefault((key, resolution.mode), []).append(resolution)
    return [Setup(resolutions=tuple(by_lock[key])) for key in sorted(by_lock)]


def _runs_alike(one: Repro, other: Repro) -> bool:
    """Tell whether two repros have the same code and dependencies."""
    return (one.code, set(one.dependencies)) == (other.code, set(other.dependencies))


def _precedence(resolution: Resolution) -> tuple[bool, float]:
    """Return a sort key under which the winning resolution of a request comes last.

    A missing Python or wheel does not hide an earlier run. Pins that conflict today do hide it.
    """
    conflict = resolution.mode == "today" and resolution.conflict
    return bool(resolution.lock) or conflict, resolution.time


def _rules(subject: Subject, runs: Mapping[Setup, ByArguments]) -> Rules:
    """Return the subject's rules. Without a `failure`, the reported versions define the bug."""
    repro, rules = subject.repro, subject.rules()
    if not repro.known_by_its_report:
        return rules

    def is_reported_request(setup: Setup) -> bool:
        return any(r.request == repro.reported_request(setup.python) for r in setup.resolutions)

    reported = [
        setup
        for setup in runs
        if () in runs[setup]
        and (is_reported_request(setup) or repro.reported.items() <= setup.pins.items())
    ]
    if not reported:
        return rules
    best = min(
        reported,
        key=lambda s: (
            not is_reported_request(s),
            repro.reported_elsewhere(s.view.platform),
            s.view,
        ),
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
            time=max((run.time for run in case.runs), default=setup.resolution.time),
            operator=case.operator,
            stage=judgement.observation.stage if judgement.observation else "",
            outcome=subject.outcome(judgement) if case.name else None,
            loading=case.loading,
            is_test=case.is_test,
            largest_error=subject.largest_error(judgement.observation),
        )

    cases = subject.cases([runs[setup] if setup.lock else None for setup in runs])
    return [
        cell(setup, case)
        for setup, setup_cases in zip(runs, cases, strict=True)
        for case in setup_cases
    ]


def _marked(cell: Cell, marks: Mapping[str, str]) -> Cell:
    """Return a measured repro's cell with what its measurements showed."""
    amount = marks.get(cell.setup.lock_id)
    if cell.state != "pass" or cell.case or amount == "":
        return cell
    summary = amount or "it ran, but no measurement shows it to be better than a bad release"
    judgement = replace(cell.judgement, summary=summary)
    return replace(cell, judgement=judgement, measured="affected" if amount else "not compared")
