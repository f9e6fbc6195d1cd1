"""Transitions as the store shows them: along each pinned package, with the other pins equal."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from matrix.files import digest
from matrix.lock import Request, Resolution, Versions, version_key
from matrix.report.cells import Cell, Reader, Results, Setting, View
from matrix.search.answer import Transition, transitions
from matrix.trial import Trial


@dataclass(frozen=True, kw_only=True)
class Line:
    """The cells of one repro and case that differ in one package's pin alone."""

    package: str
    others: Versions
    points: dict[str, tuple[Cell, Resolution]]

    @property
    def cell(self) -> Cell:
        """Any of them, for what they share."""
        return next(iter(self.points.values()))[0]


@dataclass(frozen=True, kw_only=True)
class Finding:
    transition: Transition
    before: Cell
    after: Cell
    since: tuple[Cell, ...]
    """`after`, and the later cells up to the next change of verdict."""
    others: Versions
    untested: tuple[str, ...]
    """Releases inside the range that have not been run."""
    checked: bool
    """Whether every run that blame asks for is on record."""

    @property
    def view(self) -> View:
        return self.after.setting.view

    @property
    def id(self) -> str:
        """The same in every store that shows this transition."""
        t, cell = self.transition, self.after
        return digest(
            cell.repro.name, cell.case, t.package, t.kind, t.before, t.after, str(self.view)
        )


def lines(cells: Sequence[Cell]) -> list[Line]:
    places = {setting: list(_places(setting)) for setting in {cell.setting for cell in cells}}
    found: dict[object, Line] = {}
    for cell in cells:
        for key, package, others, resolution in places[cell.setting]:
            if package == cell.repro.cases_from:
                continue
            if (line := found.get((cell.case, key))) is None:
                line = found[cell.case, key] = Line(package=package, others=others, points={})
            line.points[cell.setting.pins[package]] = cell, resolution
    return [line for line in found.values() if len(line.points) > 1]


def _places(setting: Setting) -> Iterator[tuple[str, str, Versions, Resolution]]:
    """For each pin, the key of the line along it, its package, and the pins that stay equal."""
    for resolution in setting.resolutions:
        for package in resolution.pins:
            others = {n: setting.pins[n] for n in sorted(resolution.pins) if n != package}
            added = resolution.request.extra, sorted(set(setting.builds) - setting.pins.keys())
            key = f"{package} {others} {setting.view} {setting.python} {added}"
            yield key, package, others, resolution


def findings(
    reader: Reader, results: Results, only: Callable[[Cell], bool] = lambda cell: True
) -> list[Finding]:
    """Where several lines show one transition, the narrowest range stands for it.

    With `only`, a transition counts if it led to the state of one of the chosen cells.
    """
    groups: dict[object, list[Finding]] = {}
    for line in lines(results.cells):
        for finding in along(reader, results, line):
            if not any(map(only, finding.since)):
                continue
            key = finding.after.case, line.package, finding.transition.kind, finding.view
            groups.setdefault(key, []).append(finding)
    kept: list[Finding] = []
    for group in groups.values():
        narrowest: list[Finding] = []
        for finding in sorted(group, key=lambda f: (len(f.transition.between), not f.checked)):
            if not any(_contains(finding.transition, other.transition) for other in narrowest):
                narrowest.append(finding)
        kept += narrowest
    return sorted(kept, key=lambda f: (f.view, f.after.case or "", version_key(f.transition.after)))


def along(reader: Reader, results: Results, line: Line) -> Iterator[Finding]:
    cells = {version: cell for version, (cell, _) in line.points.items()}
    if len({cell.outcome or cell.judgement.state for cell in cells.values()}) < 2:
        return
    recorded = reader.recorded(results.repro, line.cell.case)
    unrecorded: set[str] = set()

    def attempt(requests: Sequence[Request]) -> list[Trial]:
        probed = recorded(requests)
        for each in probed:
            if not each.attempts and not each.resolution.reason:
                request = each.resolution.request
                unrecorded.update(
                    side.get(line.package, "") for side in (request.start, request.goal)
                )
        return [each.judge(results.rules) for each in probed]

    trials = {v: Trial(resolution, cell.judgement) for v, (cell, resolution) in line.points.items()}
    listed = reader.releases(
        line.package, line.cell.setting.python, line.cell.setting.view.platform
    )
    versions = _with_untested(line, listed.versions)
    passed_over = {
        version: reason
        for version, reason in listed.unavailable.items()
        if version not in trials and not version_key(version).is_prerelease
    }
    for transition in transitions(line.package, versions, trials, attempt, passed_over):
        before, after = cells[transition.before], cells[transition.after]
        if after.outcome and after.outcome == before.outcome:
            continue  # a suite's case that is refused in other words is no news
        later = [cells[v] for v in versions[versions.index(transition.after) :] if v in cells]
        yield Finding(
            transition=transition,
            before=before,
            after=after,
            since=tuple(next(groupby(later, key=lambda cell: cell.judgement.verdict))[1]),
            others=line.others,
            untested=tuple(version for version in transition.between if version not in trials),
            checked=transition.blame.status != "unknown"
            or not unrecorded >= {transition.before, transition.after},
        )


def _with_untested(line: Line, listed: Sequence[str]) -> list[str]:
    """The tested releases, and the final ones between them that were not."""
    tested = sorted(map(version_key, line.points))
    finals = [v for v in listed if not version_key(v).is_prerelease]
    inside = [
        v
        for v in finals
        if tested[0] < version_key(v) < tested[-1] and version_key(v) not in tested
    ]
    return sorted([*line.points, *inside], key=version_key)


def _contains(outer: Transition, inner: Transition) -> bool:
    starts = version_key(outer.before) <= version_key(inner.before)
    return starts and version_key(inner.after) <= version_key(outer.after)
