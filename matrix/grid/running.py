"""Run subjects on a grid, and confirm the transitions that it shows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from matrix.core import ecosystem
from matrix.core.lock import Request, Resolution
from matrix.core.store.keys import request_key
from matrix.core.utils.text import matches_any, plural
from matrix.core.versions import PLATFORM, version_key
from matrix.engine.outputs import as_last_run, without_old_outputs
from matrix.engine.session import Session
from matrix.engine.subject import Restore, Subject
from matrix.grid.cells import Cell, Results, Setup
from matrix.grid.changes import GridTransition, flaky_lines, grid_transitions, lines
from matrix.grid.combinations import Combinations
from matrix.grid.reader import Reader
from matrix.grid.reruns import Rerun, most_runs, run_again
from matrix.judge.trial import Observed, Trial
from matrix.run.job_runner import JobRunner, follow_ups
from matrix.search.confirm import CONFIRMING, run_until_confirmed, runs_wanted

Requests = Mapping[str, Sequence[Request]]
"""The requests of each subject, by the subject's name."""


@dataclass(frozen=True)
class GridResults:
    """One subject's results after a grid run. `asked` tells which cells that run requested."""

    results: Results
    transitions: list[GridTransition]
    asked: Callable[[Cell], bool]


def run_grid(
    session: Session, grid: Combinations, subjects: Sequence[Subject], restore: Restore
) -> tuple[Reader, list[GridResults]]:
    """Run the subjects on a grid, confirm the transitions, and return the results."""
    job_runner = session.job_runner
    runs_before = len(job_runner.observations.new)
    requests = {subject.repro.name: _requests(job_runner, grid, subject) for subject in subjects}
    subjects = observe_grid(job_runner, grid, subjects, requests)
    reader = Reader(session.store, restore, subjects, job_runner.settings)
    more = {
        s.repro.name: _telling_requests(job_runner, reader, grid, s, requests) for s in subjects
    }
    if any(more.values()):
        observe_grid(job_runner, grid, subjects, more)
        requests = {name: [*own, *more.get(name, ())] for name, own in requests.items()}
        reader = Reader(session.store, restore, subjects, job_runner.settings)
    by_name = {
        subject.repro.name: subject for subject in sorted(subjects, key=lambda s: s.repro.name)
    }
    results_by_name: dict[str, GridResults] = {}
    stale = set(by_name)

    def read(name: str) -> GridResults:
        results = reader.results_of(restore(by_name[name].repro.redacted()))
        asked = _asks_for(job_runner, requests[name], grid.only)
        results_by_name[name] = GridResults(
            results, grid_transitions(reader, results, asked), asked
        )
        return results_by_name[name]

    def needed() -> dict[Rerun, int]:
        pending = (
            wanted for name in sorted(stale) for wanted in _unconfirmed(job_runner, read(name))
        )
        return most_runs(pending, by_name)

    def run(wanted: Mapping[Rerun, int]) -> None:
        stale.intersection_update(rerun.name for rerun in wanted)
        run_again(job_runner, wanted)

    run_until_confirmed(needed, run)
    measured = 0
    for name, subject in by_name.items():
        if count := subject.after_grid(
            session, _own_lines(results_by_name[name].results, results_by_name[name].asked)
        ):
            measured += count
            read(name)
    new = len(job_runner.observations.new) - runs_before
    if new:
        ran = plural(new, "new run")
    elif measured:
        ran = "measured again"
    else:
        ran = "nothing new to run"
    session.progress(f"{plural(len(subjects), 'repro')}: {ran}")
    return reader, list(results_by_name.values())


def explain_cells(
    session: Session, subjects: Sequence[Subject], ran: Sequence[GridResults]
) -> None:
    """Find and store the parts at fault in each failing cell that the run requested."""
    by_name = {subject.repro.name: subject for subject in subjects}
    for cell in (cell for run in ran for cell in run.results.cells if run.asked(cell)):
        if cell.judgement.verdict == "bug":
            by_name[cell.repro.name].explain(session, Trial(cell.setup.resolution, cell.judgement))


def observe_grid(
    job_runner: JobRunner, grid: Combinations, subjects: Sequence[Subject], requests: Requests
) -> list[Subject]:
    """Run every cell once. Return the subjects that ran, without their old outputs."""
    ran = [
        as_last_run(subject, job_runner.store.repro(subject.repro.name))
        for subject in subjects
        if requests[subject.repro.name]
    ]
    while (trimmed := _observe(job_runner, grid, ran, requests)) != ran:
        ran = trimmed
    return ran


def _requests(job_runner: JobRunner, grid: Combinations, subject: Subject) -> list[Request]:
    """Return the subject's requests, except those whose lock has an excluded package.

    An excluded package may be a transitive dependency, which only the lock shows.
    """
    requests = list(grid.requests(subject, job_runner.environments.index))
    if not grid.without:
        return requests
    locks = (
        resolution.lock if resolution else None for resolution in job_runner.resolve(requests)[0]
    )
    return [
        request
        for request, lock in zip(requests, locks, strict=True)
        if not lock or grid.without.isdisjoint(lock.packages)
    ]


def _telling_requests(
    job_runner: JobRunner, reader: Reader, grid: Combinations, subject: Subject, requests: Requests
) -> list[Request]:
    """Return requests for a known bad or good release, where the grid has shown only one side."""
    repro, own = subject.repro, requests[subject.repro.name]
    if not (repro.reported or "good" in repro.details) or repro.reported_elsewhere(PLATFORM):
        return []
    asked = _asks_for(job_runner, own, ())
    cells = [c for c in reader.results_of(subject).cells if c.case is None and asked(c)]
    passes = [c.judgement.verdict == "pass" for c in cells if c.judgement.verdict != "untestable"]
    newest, index = [each for each in own if each.pins][-1:], job_runner.environments.index
    more = [
        replace(base, pins=base.pins | {repro.package: version})
        for base in (newest if passes else ())
        for version in grid.telling_releases(subject, passes, index, base.python)
    ]
    return [each for each in more if each not in own]


def _observe(
    job_runner: JobRunner, grid: Combinations, subjects: Sequence[Subject], requests: Requests
) -> list[Subject]:
    jobs = [
        (job, request)
        for subject in subjects
        for job in subject.grid_jobs(grid.sample, grid.only)
        for request in requests[subject.repro.name]
    ]
    for subject in subjects:
        job_runner.register(subject.repro, subject.files)
    rules = {subject.repro.name: subject.rules() for subject in subjects}
    observed = job_runner.probe(
        jobs, lambda job, seen: rules[job.repro.name].judge(seen, PLATFORM).verdict
    )
    plain: dict[str, list[Observed]] = defaultdict(list)
    for (job, _), result in zip(jobs, observed, strict=True):
        plain[job.repro.name] += [] if job.arguments else [result]
    for subject in subjects:
        subject.check_grid(plain[subject.repro.name])
    job_runner.probe(follow_ups(jobs, observed))
    return [
        without_old_outputs(job_runner, subject, plain[subject.repro.name]) for subject in subjects
    ]


def _asks_for(
    job_runner: JobRunner, requests: Iterable[Request], only: Sequence[str]
) -> Callable[[Cell], bool]:
    """Return a function that tells whether a cell belongs to these requests and globs."""
    keys = set(map(request_key, requests))

    @cache
    def asked(setup: Setup) -> bool:
        foreign_wheels = setup.builds and not job_runner.environments.sources.find_links
        return not foreign_wheels and any(request_key(r.request) in keys for r in setup.resolutions)

    return lambda cell: (
        asked(cell.setup)
        and (not cell.outcome or matches_any(only, cell.case or "", cell.operator))
    )


def _unconfirmed(job_runner: JobRunner, ran: GridResults) -> Iterator[tuple[Cell, int]]:
    """Yield the cells that need more runs, each with the number of runs that it needs.

    Results stored in format 1 are left to `triage`, so that merely upgrading this tool reruns
    nothing.
    """
    sources = job_runner.environments.sources
    source_ids = {sources.id, sources.id_without_wheels}
    breaks = (change for change in ran.transitions if not change.transition.ratio)
    for sides in [*((t.before, t.after) for t in breaks), *flaky_lines(ran.results)]:
        runs = [cell.judgement.observation for cell in sides]
        same_source = all(
            any(r.source in source_ids for r in cell.setup.resolutions) for cell in sides
        )
        if (
            same_source
            and any(map(ran.asked, sides))
            and not all(run and run.legacy for run in runs)
        ):
            slow = (
                sides[0].subject.traits.slow
                or ecosystem.SLOW_TO_IMPORT.keys() & sides[0].setup.versions.keys()
            )
            tested = {n: cell.judgement for n, cell in enumerate(sides)}
            wanted = runs_wanted(tested, job_runner.settings.most_runs, 2 if slow else CONFIRMING)
            yield from ((sides[n], count) for n, count in wanted.items())


def _own_lines(results: Results, asked: Callable[[Cell], bool]) -> Iterator[dict[str, Resolution]]:
    """Yield lines along the subject's own package, with the other pins at their newest.

    There is one line for each view and Python, and it maps releases to resolutions.
    """
    candidates = [
        line
        for line in lines(
            [c for c in results.cells if c.case is None and (asked(c) or not c.setup.builds)]
        )
        if line.package == results.repro.package
        and any(asked(cell) for cell, _ in line.points.values())
    ]
    newest = sorted(candidates, key=lambda line: list(map(version_key, line.others.values())))
    for line in {(line.cell.setup.view, line.cell.setup.python): line for line in newest}.values():
        yield {version: line.points[version][1] for version in sorted(line.points, key=version_key)}
