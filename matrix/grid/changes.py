"""Transitions as the store shows them: along each pinned package, with the other pins equal."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from matrix.core.lock import Request, Resolution
from matrix.core.measure import Measure, Series
from matrix.core.store.keys import transition_key
from matrix.core.utils.files import digest
from matrix.core.versions import Versions, version_key
from matrix.grid.cells import Cell, Reader, Results, Setup, View
from matrix.judge.trial import Trial
from matrix.search.answer import Transition, transitions
from matrix.search.confirm import is_flaky
from matrix.search.line import release_line, without_luck
from matrix.search.series import steps_of


@dataclass(frozen=True, kw_only=True)
class CellLine:
    """The cells of one repro and case that differ in one package's pin alone."""

    package: str
    others: Versions
    points: dict[str, tuple[Cell, Resolution]]

    @property
    def cell(self) -> Cell:
        """Any of them, for what they share."""
        return next(iter(self.points.values()))[0]


@dataclass(frozen=True, kw_only=True)
class GridTransition:
    transition: Transition
    before: Cell
    after: Cell
    line: Mapping[str, Cell]
    """By release, oldest first."""
    since: tuple[Cell, ...]
    """`after`, and the later cells up to the next change of verdict."""
    others: Versions
    untested: tuple[str, ...]
    """Releases inside the range that have not been run."""
    checked: bool
    """Whether every run that blame asks for is on record."""

    @property
    def view(self) -> View:
        return self.after.setup.view

    def overlaps(self, other: "GridTransition") -> bool:
        """Whether the two are of one repro and share a step, as when a range has narrowed."""
        a, b = self.transition, other.transition
        return (
            (self.after.label, a.package, self.view) == (other.after.label, b.package, other.view)
            and version_key(a.before) < version_key(b.after)
            and version_key(b.before) < version_key(a.after)
        )

    @property
    def id(self) -> str:
        """The same in every store that shows this transition."""
        t, cell = self.transition, self.after
        return digest(
            cell.repro.name, cell.case, t.package, t.kind, t.before, t.after, str(self.view)
        )


def lines(cells: Sequence[Cell]) -> list[CellLine]:
    places = {setup: list(_places(setup)) for setup in {cell.setup for cell in cells}}
    found: dict[object, CellLine] = {}
    for cell in cells:
        for key, package, others, resolution in places[cell.setup]:
            if package == cell.subject.traits.cases_from:
                continue
            if (line := found.get((cell.case, key))) is None:
                line = found[cell.case, key] = CellLine(package=package, others=others, points={})
            line.points[cell.setup.pins[package]] = cell, resolution
    return [line for line in found.values() if len(line.points) > 1]


def _places(setup: Setup) -> Iterator[tuple[str, str, Versions, Resolution]]:
    """For each pin, the key of the line along it, its package, and the pins that stay equal."""
    for resolution in setup.resolutions:
        for package in resolution.pins:
            others = {n: setup.pins[n] for n in sorted(resolution.pins) if n != package}
            added = resolution.request.extra, sorted(set(setup.builds) - setup.pins.keys())
            key = f"{package} {others} {setup.view} {setup.python} {added}"
            yield key, package, others, resolution


def grid_transitions(
    reader: Reader, results: Results, only: Callable[[Cell], bool] = lambda cell: True
) -> list[GridTransition]:
    """The one query for what changed: the terminal and every page of the site start from it.
    Where several lines show one transition, the narrowest range stands for it.

    With `only`, a transition counts if it led to the state of one of the chosen cells.
    """
    groups: dict[object, list[GridTransition]] = {}
    changes = (change for line in lines(results.cells) for change in along(reader, results, line))
    for change in (*changes, *steps(reader, results)):
        if any(map(only, change.since)):
            found = change.transition
            key = change.after.case, found.package, found.kind, found.measure, change.view
            groups.setdefault(key, []).append(change)
    kept: list[GridTransition] = []
    for group in groups.values():
        narrowest: list[GridTransition] = []
        for change in sorted(
            group, key=lambda f: (len(f.transition.between), not f.checked, -len(f.line))
        ):
            if not any(_contains(change.transition, other.transition) for other in narrowest):
                narrowest.append(change)
        kept += narrowest
    return sorted(kept, key=lambda f: (f.view, f.after.case or "", version_key(f.transition.after)))


def flaky_lines(results: Results) -> list[list[Cell]]:
    """In version order. Their passes may be luck, and then they show no transition yet."""
    flaky = {cell.case for cell in results.cells if is_flaky([cell.judgement])}
    found = lines([cell for cell in results.cells if cell.case in flaky])
    ordered = ([line.points[v][0] for v in sorted(line.points, key=version_key)] for line in found)
    return [cells for cells in ordered if is_flaky(cell.judgement for cell in cells)]


def all_transitions(reader: Reader) -> list[GridTransition]:
    return [each for own in reader.results() for each in grid_transitions(reader, own)]


def unknown_to(
    known: Sequence[GridTransition], found: Iterable[GridTransition]
) -> list[GridTransition]:
    """Those of `found` that are news. A range that has only narrowed is none."""
    alike = defaultdict(list)
    for each in known:
        alike[each.after.label, each.transition.kind].append(each)
    return [f for f in found if not any(map(f.overlaps, alike[f.after.label, f.transition.kind]))]


def regressions(found: Iterable[GridTransition]) -> list[GridTransition]:
    return [each for each in found if each.transition.kind in {"broke", "worse"}]


def along(reader: Reader, results: Results, line: CellLine) -> Iterator[GridTransition]:
    cells = {v: line.points[v][0] for v in sorted(line.points, key=version_key)}
    if len({cell.outcome or cell.judgement.state for cell in cells.values()}) < 2:
        return
    unrecorded: set[str] = set()

    def test(requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Trial]:
        observed = [reader.recorded(results.subject, line.cell.case, each) for each in requests]
        for each in observed:
            if not each.observations and not each.resolution.reason:
                request = each.resolution.request
                unrecorded.update(
                    side.get(line.package, "") for side in (request.start, request.goal)
                )
        return [each.judge(results.rules.on(line.cell.case)) for each in observed]

    trials = {v: Trial(resolution, cell.judgement) for v, (cell, resolution) in line.points.items()}
    listed = reader.releases(line.package, line.cell.setup.python, line.cell.setup.view.platform)
    versions = _with_untested(line.points, listed.versions)
    releases = release_line(line.package, versions, listed.unavailable)
    for transition in transitions(releases, without_luck(releases, trials), test):
        before, after = cells[transition.before], cells[transition.after]
        if after.outcome and after.outcome == before.outcome:
            continue  # a suite's case that is refused in other words is no news
        later = [cells[v] for v in versions[versions.index(transition.after) :] if v in cells]
        yield GridTransition(
            transition=replace(
                transition,
                commit=reader.store.proof(transition_key(results.repro.code, transition.identity)),
            ),
            before=before,
            after=after,
            line=cells,
            since=tuple(next(groupby(later, key=lambda cell: cell.judgement.verdict))[1]),
            others=line.others,
            untested=tuple(version for version in transition.between if version not in trials),
            checked=transition.blame.status != "unknown"
            or not unrecorded >= {transition.before, transition.after},
        )


def stored_series(reader: Reader, results: Results) -> list[tuple[Series, dict[str, Cell]]]:
    """Newest first, each with its cells by release."""
    found = reader.store.series(results.repro.code)[::-1]
    cells = {cell.setup.lock_id: cell for cell in results.cells if found and cell.case is None}
    placed = [
        (each, {v: cells[lock] for v, lock in each.locks.items() if lock in cells})
        for each in found
    ]
    return [(each, own) for each, own in placed if own and own.keys() >= each.levels.keys()]


def charts(reader: Reader, results: Results) -> list[tuple[Series, View]]:
    """For each measure and view one series: of those that reach the newest release, the fullest."""
    found = [
        (s, next(iter(cells.values())).setup.view)
        for s, cells in stored_series(reader, results)
        if s.levels
    ]
    found.sort(
        key=lambda pair: (max(map(version_key, pair[0].levels)), len(pair[0].levels), pair[0].time)
    )
    return list(
        {(each.measure.what, each.package, view): (each, view) for each, view in found}.values()
    )


def steps(reader: Reader, results: Results) -> Iterator[GridTransition]:
    """A newer series that measured both sides of a step has the last word on it."""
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
                measure == series.measure and {before, after} <= own for measure, own in newer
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
    """The tested releases, and the final ones between them that were not."""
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
