"""Find transitions in stored results, along each pinned package with the other pins equal."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from matrix.core.lock import Request, Resolution
from matrix.core.measure import LATENCY, Measure, Series
from matrix.core.store.keys import transition_key
from matrix.core.utils.files import digest
from matrix.core.versions import Versions, version_key
from matrix.grid.cells import Cell, Results, Setup, View
from matrix.grid.reader import Reader
from matrix.judge.trial import Trial
from matrix.search.answer import Transition, transitions
from matrix.search.confirm import is_flaky
from matrix.search.line import release_line, without_false_passes
from matrix.search.series import steps_of


@dataclass(frozen=True, kw_only=True)
class CellLine:
    """The cells of one repro and case that differ only in one package's pin."""

    package: str
    others: Versions
    points: dict[str, tuple[Cell, Resolution]]

    @property
    def cell(self) -> Cell:
        """An arbitrary cell of the line, for reading what all its cells share."""
        return next(iter(self.points.values()))[0]


@dataclass(frozen=True, kw_only=True)
class GridTransition:
    """A transition found in stored results, with the cells around it."""

    transition: Transition
    before: Cell
    after: Cell
    line: Mapping[str, Cell]
    """The cells of the transition's line by release, oldest first."""
    since: tuple[Cell, ...]
    """The `after` cell, and the later cells up to the next change of verdict."""
    others: Versions
    untested: tuple[str, ...]
    """Releases inside the range that have not been run."""
    checked: bool
    """Whether the store has every run that the blame check needs."""

    @property
    def view(self) -> View:
        return self.after.setup.view

    def overlaps(self, other: "GridTransition") -> bool:
        """Tell whether both are of one repro and their ranges overlap, as after narrowing."""
        a, b = self.transition, other.transition
        return (
            (self.after.label, a.package, self.view) == (other.after.label, b.package, other.view)
            and version_key(a.before) < version_key(b.after)
            and version_key(b.before) < version_key(a.after)
        )

    @property
    def id(self) -> str:
        """An identifier that is the same in every store that shows this transition."""
        change, cell = self.transition, self.after
        return digest(
            cell.repro.name,
            cell.case,
            change.package,
            change.kind,
            change.before,
            change.after,
            str(self.view),
        )


def lines(cells: Sequence[Cell]) -> list[CellLine]:
    """Group cells into lines, and return the lines that have at least two releases."""
    memberships = {
        setup: list(_line_memberships(setup)) for setup in {cell.setup for cell in cells}
    }
    by_key: dict[object, CellLine] = {}
    for cell in cells:
        for key, package, others, resolution in memberships[cell.setup]:
            if package == cell.subject.traits.cases_from:
                continue
            if (line := by_key.get((cell.case, key))) is None:
                line = by_key[cell.case, key] = CellLine(package=package, others=others, points={})
            line.points[cell.setup.pins[package]] = cell, resolution
    return [line for line in by_key.values() if len(line.points) > 1]


def _line_memberships(setup: Setup) -> Iterator[tuple[str, str, Versions, Resolution]]:
    """Yield, for each pin, its line's key, its package, the other pins and the resolution."""
    for resolution in setup.resolutions:
        for package in resolution.pins:
            others = {n: setup.pins[n] for n in sorted(resolution.pins) if n != package}
            added = resolution.request.extra, sorted(set(setup.builds) - setup.pins.keys())
            key = f"{package} {others} {setup.view} {setup.python} {added}"
            yield key, package, others, resolution


def grid_transitions(
    reader: Reader, results: Results, only: Callable[[Cell], bool] = lambda cell: True
) -> list[GridTransition]:
    """Return a repro's transitions. The terminal and every page of the site use this query.

    If several lines show the same transition, the narrowest range is kept. With `only`, a
    transition counts only if it led to the state of one of the selected cells.
    """
    groups: dict[object, list[GridTransition]] = {}
    changes = (change for line in lines(results.cells) for change in along(reader, results, line))
    for change in (*changes, *steps(reader, results)):
        if any(map(only, change.since)):
            transition = change.transition
            key = (
                change.after.case,
                transition.package,
                transition.kind,
                transition.measure,
                change.view,
            )
            groups.setdefault(key, []).append(change)
    kept: list[GridTransition] = []
    for group in groups.values():
        narrowest: list[GridTransition] = []
        for change in sorted(
            group, key=lambda t: (len(t.transition.between), not t.checked, -len(t.line))
        ):
            if not any(_contains(change.transition, other.transition) for other in narrowest):
                narrowest.append(change)
        kept += narrowest
    return sorted(kept, key=lambda t: (t.view, t.after.case or "", version_key(t.transition.after)))


def flaky_lines(results: Results) -> list[list[Cell]]:
    """Return the cells, in version order, of each line that has a flaky result.

    Such a line's passes may be false, in which case it shows no transition yet.
    """
    flaky = {cell.case for cell in results.cells if is_flaky([cell.judgement])}
    candidates = lines([cell for cell in results.cells if cell.case in flaky])
    ordered = (
        [line.points[v][0] for v in sorted(line.points, key=version_key)] for line in candidates
    )
    return [cells for cells in ordered if is_flaky(cell.judgement for cell in cells)]


def all_transitions(reader: Reader) -> list[GridTransition]:
    return [change for results in reader.results() for change in grid_transitions(reader, results)]


def unknown_to(
    known: Sequence[GridTransition], found: Iterable[GridTransition]
) -> list[GridTransition]:
    """Return the transitions in `found` that are new. A range that has only narrowed is not."""
    by_key = defaultdict(list)
    for change in known:
        by_key[change.after.label, change.transition.kind].append(change)
    return [f for f in found if not any(map(f.overlaps, by_key[f.after.label, f.transition.kind]))]


def regressions(found: Iterable[GridTransition]) -> list[GridTransition]:
    return [change for change in found if change.transition.kind in {"broke", "worse"}]


def along(reader: Reader, results: Results, line: CellLine) -> Iterator[GridTransition]:
    """Yield the transitions on one line, checking blame against stored runs only."""
    cells = {v: line.points[v][0] for v in sorted(line.points, key=version_key)}
    if len({cell.outcome or cell.judgement.state for cell in cells.values()}) < 2:
        return
    unrecorded: set[str] = set()

    def test(requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Trial]:
        observed = [
            reader.recorded(results.subject, line.cell.case, request) for request in requests
        ]
        for result in observed:
            if not result.observations and not result.resolution.reason:
                request = result.resolution.request
                unrecorded.update(
                    side.get(line.package, "") for side in (request.start, request.goal)
                )
        return [result.judge(results.rules.on(line.cell.case)) for result in observed]

    trials = {v: Trial(resolution, cell.judgement) for v, (cell, resolution) in line.points.items()}
    listed = reader.releases(line.package, line.cell.setup.python, line.cell.setup.view.platform)
    versions = _with_untested(line.points, listed.versions)
    releases = release_line(line.package, versions, listed.unavailable)
    for transition in transitions(releases, without_false_passes(releases, trials), test):
        before, after = cells[transition.before], cells[transition.after]
        if after.outcome and after.outcome == before.outcome:
            continue  # Only the wording of the case's error changed, not its outcome.
        later = [cells[v] for v in versions[versions.index(transition.after) :] if v in cells]
        _, same_verdict = next(groupby(later, key=lambda cell: cell.judgement.verdict))
        yield GridTransition(
            transition=replace(
                transition,
                commit=reader.store.proof(transition_key(results.repro.code, transition.identity)),
            ),
            before=before,
            after=after,
            line=cells,
            since=tuple(same_verdict),
            others=line.others,
            untested=tuple(version for version in transition.between if version not in trials),
            checked=transition.blame.status != "unknown"
            or not (transition.blame.cpus or unrecorded >= {transition.before, transition.after}),
        )


def stored_series(reader: Reader, results: Results) -> list[tuple[Series, dict[str, Cell]]]:
    """Return the stored series of measurements, newest first, each with its cells by release."""
    stored = reader.store.series(results.repro.code)[::-1]
    cells = {cell.setup.lock_id: cell for cell in results.cells if stored and cell.case is None}
    placed = [
        (series, {v: cells[lock] for v, lock in series.locks.items() if lock in cells})
        for series in stored
    ]
    return [
        (series, by_release)
        for series, by_release in placed
        if by_release and by_release.keys() >= series.levels.keys()
    ]


def charts(reader: Reader, results: Results) -> list[tuple[Series, View]]:
    """Return one series for each measure and view: the fullest that reaches the newest release."""
    candidates = [
        (series, next(iter(cells.values())).setup.view)
        for series, cells in stored_series(reader, results)
        if series.levels and series.measure.what != LATENCY
    ]
    candidates.sort(
        key=lambda pair: (max(map(version_key, pair[0].levels)), len(pair[0].levels), pair[0].time)
    )
    return list(
        {
            (series.measure.what, series.package, view): (series, view)
            for series, view in candidates
        }.values()
    )


def steps(reader: Reader, results: Results) -> Iterator[GridTransition]:
    """Yield the transitions in stored measurements.

    If a newer series measured both sides of a step, it overrides the older series on that step.
    """
    newer: list[tuple[Measure, set[Cell]]] = []
    for series, cells in stored_series(reader, results):
        setup = next(iter(cells.values())).setup
        listed = reader.releases(series.package, setup.python, setup.view.platform)
        line = release_line(
            series.package, _with_untested(cells, listed.versions), listed.unavailable
        )
        for step in steps_of(series, line, {v: cell.setup.resolution for v, cell in cells.items()}):
            before, after = cells[step.before], cells[step.after]
            if not any(
                measure == series.measure and {before, after} <= measured
                for measure, measured in newer
            ):
                proof = reader.store.proof(transition_key(results.repro.code, step.identity))
                yield GridTransition(
                    transition=replace(step, commit=proof),
                    before=before,
                    after=after,
                    line=cells,
                    since=(after,),
                    others={n: v for n, v in after.setup.pins.items() if n != series.package},
                    untested=tuple(version for version in step.between if version not in cells),
                    checked=True,
                )
        newer.append((series.measure, {cells[version] for version in series.levels}))


def _with_untested(versions: Collection[str], listed: Sequence[str]) -> list[str]:
    """Return the tested releases, plus the untested final releases between them."""
    tested = sorted(map(version_key, versions))
    finals = [v for v in listed if not version_key(v).is_prerelease]
    inside = [
        v
        for v in finals
        if tested[0] < version_key(v) < tested[-1] and version_key(v) not in tested
    ]
    return sorted([*versions, *inside], key=version_key)


def _contains(outer: Transition, inner: Transition) -> bool:
    starts = version_key(outer.before) <= version_key(inner.before)
    return starts and version_key(inner.after) <= version_key(outer.after)
