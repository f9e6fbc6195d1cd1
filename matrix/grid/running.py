"""Run subjects on a grid, and confirm the transitions that it shows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from matrix.core import ecosystem
from matrix.core.lock import Request, Resolution
from matrix.core.store.keys import request_key
from matrix.core.utils.text import plural
from matrix.core.versions import version_key
from matrix.engine.outputs import as_last_run, without_old_outputs
from matrix.engine.session import Session
from matrix.engine.subject import Restore, Subject
from matrix.grid.cells import Cell, Reader, Results, Setup
from matrix.grid.changes import GridTransition, flaky_lines, grid_transitions, lines
from matrix.grid.combinations import Combinations
from matrix.grid.reruns import Rerun, most_runs, run_again
from matrix.judge.trial import Observed, Trial
from matrix.run.job_runner import JobRunner, follow_ups
from matrix.search.confirm import CONFIRMING, run_until_confirmed, runs_wanted

Requests = Mapping[str, Sequence[Request]]
"""By the name of each subject."""


@dataclass(frozen=True)
class GridResults:
    """One subject's results, after a run that asked for some of its cells."""

    results: Results
    transitions: list[GridTransition]
    asked: Callable[[Cell], bool]


def run_grid(
    session: Session, grid: Combinations, subjects: Sequence[Subject], restore: Restore
) -> tuple[Reader, list[GridResults]]:
    job_runner = session.job_runner
    before = len(job_runner.observations.new)
    requests = {each.repro.name: _requests(job_runner, grid, each) for each in subjects}
    subjects = observe_grid(job_runner, grid, subjects, requests)
    reader = Reader(session.store, restore, subjects, job_runner.settings)
    by_name = {each.repro.name: each for each in sorted(subjects, key=lambda s: s.repro.name)}
    found: dict[str, GridResults] = {}
    unread = set(by_name)

    def read(name: str) -> GridResults:
        results = reader.results_of(restore(by_name[name].repro.redacted()))
        asked = _asks_for(job_runner, requests[name])
        found[name] = GridResults(results, grid_transitions(reader, results, asked), asked)
        return found[name]

    def needed() -> dict[Rerun, int]:
        pending = (each for name in sorted(unread) for each in _unconfirmed(job_runner, read(name)))
        return most_runs(pending, by_name)

    def run(wanted: Mapping[Rerun, int]) -> None:
        unread.intersection_update(each.name for each in wanted)
        run_again(job_runner, wanted)

    run_until_confirmed(needed, run)
    measured = 0
    for name, subject in by_name.items():
        if count := subject.after_grid(session, _own_lines(found[name].results, found[name].asked)):
            measured += count
            read(name)
    new = len(job_runner.observations.new) - before
    ran = plural(new, "new run") if new else "measured again" if measured else "nothing new to run"
    session.progress(f"{plural(len(subjects), 'repro')}: {ran}")
    return reader, list(found.values())


def explain_cells(
    session: Session, subjects: Sequence[Subject], ran: Sequence[GridResults]
) -> None:
    """Store which parts are at fault in each failing cell that a run asked for."""
    by_name = {each.repro.name: each for each in subjects}
    for cell in (cell for each in ran for cell in each.results.cells if each.asked(cell)):
        if cell.judgement.verdict == "bug":
            by_name[cell.repro.name].explain(session, Trial(cell.setup.resolution, cell.judgement))


def observe_grid(
    job_runner: JobRunner, grid: Combinations, subjects: Sequence[Subject], requests: Requests
) -> list[Subject]:
    """Run every cell once. Returns the subjects that ran, without their old outputs."""
    ran = [
        as_last_run(each, job_runner.store.repro(each.repro.name))
        for each in subjects
        if requests[each.repro.name]
    ]
    while (trimmed := _observe(job_runner, grid, ran, requests)) != ran:
        ran = trimmed
    return ran


def _requests(job_runner: JobRunner, grid: Combinations, subject: Subject) -> list[Request]:
    """A package that is left out may come in through another, which only the lock shows."""
    requests = list(grid.requests(subject, job_runner.environments.index))
    if not grid.without:
        return requests
    locks = (each.lock if each else None for each in job_runner.resolve(requests)[0])
    return [
        request
        for request, lock in zip(requests, locks, strict=True)
        if not lock or grid.without.isdisjoint(lock.packages)
    ]


def _observe(
    job_runner: JobRunner, grid: Combinations, subjects: Sequence[Subject], requests: Requests
) -> list[Subject]:
    asked = [
        (job, request)
        for subject in subjects
        for job in subject.grid_jobs(grid.sample)
        for request in requests[subject.repro.name]
    ]
    for subject in subjects:
        job_runner.register(subject.repro, subject.files)
    observed = job_runner.probe(asked)
    plain: dict[str, list[Observed]] = defaultdict(list)
    for (job, _), each in zip(asked, observed, strict=True):
        plain[job.repro.name] += [] if job.arguments else [each]
    for subject in subjects:
        subject.check_grid(plain[subject.repro.name])
    job_runner.probe(follow_ups(asked, observed))
    return [without_old_outputs(job_runner, each, plain[each.repro.name]) for each in subjects]


def _asks_for(job_runner: JobRunner, requests: Iterable[Request]) -> Callable[[Cell], bool]:
    keys = set(map(request_key, requests))

    @cache
    def asked(setup: Setup) -> bool:
        others_wheels = setup.builds and not job_runner.environments.sources.find_links
        return not others_wheels and any(request_key(r.request) in keys for r in setup.resolutions)

    return lambda cell: asked(cell.setup)


def _unconfirmed(job_runner: JobRunner, ran: GridResults) -> Iterator[tuple[Cell, int]]:
    """Yield the cells that need more runs, and how many.

    What format 1 stored is left to `triage`, so that an upgrade of this tool alone reruns nothing.
    """
    sources = job_runner.environments.sources
    ours = {sources.id, sources.id_without_wheels}
    breaks = (each for each in ran.transitions if not each.transition.ratio)
    for sides in [*((t.before, t.after) for t in breaks), *flaky_lines(ran.results)]:
        runs = [cell.judgement.observation for cell in sides]
        here = all(any(r.source in ours for r in cell.setup.resolutions) for cell in sides)
        if here and any(map(ran.asked, sides)) and not all(run and run.legacy for run in runs):
            slow = (
                sides[0].subject.traits.slow
                or ecosystem.SLOW_TO_IMPORT & sides[0].setup.versions.keys()
            )
            tested = {n: cell.judgement for n, cell in enumerate(sides)}
            wanted = runs_wanted(tested, job_runner.settings.most_runs, 2 if slow else CONFIRMING)
            yield from ((sides[n], count) for n, count in wanted.items())


def _own_lines(results: Results, asked: Callable[[Cell], bool]) -> Iterator[dict[str, Resolution]]:
    """Yield the releases of the subject's own package, with the newest of the other pins."""
    own = [
        each
        for each in lines(
            [c for c in results.cells if c.case is None and (asked(c) or not c.setup.builds)]
        )
        if each.package == results.repro.package
        and any(asked(cell) for cell, _ in each.points.values())
    ]
    newest = sorted(own, key=lambda each: list(map(version_key, each.others.values())))
    for line in {(each.cell.setup.view, each.cell.setup.python): each for each in newest}.values():
        yield {version: line.points[version][1] for version in sorted(line.points, key=version_key)}
