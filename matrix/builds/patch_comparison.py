"""Run a grid's cells with and without a change to one package, and compare them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from matrix.core.lock import Resolution
from matrix.core.observation import SKIP
from matrix.engine.session import Session
from matrix.engine.subject import Restore, Subject
from matrix.grid.cells import Cell, Results
from matrix.grid.combinations import Combinations
from matrix.grid.reader import Reader
from matrix.grid.reruns import Rerun, most_runs, run_again
from matrix.grid.running import observe_grid
from matrix.judge.denials import denials
from matrix.judge.machine import machine_fault
from matrix.judge.verdict import Judgement
from matrix.run.job_runner import follow_ups
from matrix.search.confirm import CONFIRMING, doubted, run_until_confirmed, runs_wanted
from matrix.search.history import Kind, kind_of

ApplyPatch = Callable[[Resolution], Resolution | None]
"""Applies the patch to a resolution. It returns None if the patch does not affect that lock."""


@dataclass(frozen=True)
class PatchComparison:
    """One cell of the grid, without and with the patch."""

    plain: Cell
    patched: Cell

    @property
    def untestable(self) -> bool:
        """Whether a run was stopped by the machine, the sandbox or a kill, and so says nothing."""
        old, new = self.plain.judgement, self.patched.judgement
        # Only the patched run is sandboxed, so even a pass may be caused by a denied access.
        refused = new.observation and denials(new.observation)
        return bool(refused) or any(
            each.verdict == "untestable" and _was_stopped(each) for each in (old, new)
        )

    @property
    def kind(self) -> Kind | None:
        """The kind of change that the patch makes in this cell, or None if none is shown."""
        old, new = self.plain.judgement, self.patched.judgement
        if self.untestable or (self.plain.outcome and self.plain.outcome == self.patched.outcome):
            return None
        if doubted({0: old, 1: new}):
            return "changed"
        # Nothing else differs, so any failure that replaces a pass is a bug in the patch.
        if old.verdict == "pass" and (run := new.observation) and run.exit_code != SKIP:
            new = new if new.verdict == "pass" else replace(new, verdict="bug")
        return kind_of(old, new) or ("changed" if old.verdict != new.verdict else None)


def compare_on_grid(
    session: Session,
    grid: Combinations,
    subjects: Sequence[Subject],
    patched: ApplyPatch,
    restore: Restore,
) -> list[PatchComparison]:
    """Run the subjects with and without the patch, and repeat runs to confirm each difference."""
    job_runner, requests, locks = session.job_runner, {}, {}
    for subject in subjects:
        name = subject.repro.name
        grid_requests = list(grid.requests(subject, session.environments.index))
        resolutions, faults = job_runner.resolve(grid_requests)
        if faults:
            raise faults[0]
        # A report's own versions are run only to identify its bug, so they are not patched.
        chosen = (each for each in resolutions if each and each.lock and not each.request.held)
        locks[name] = [(each, with_patch) for each in chosen if (with_patch := patched(each))]
        requests[name] = [each.request for each, _ in locks[name]]
        requests[name] += [each for each in grid_requests if each.held and locks[name]]
    ran = {each.repro.name: each for each in observe_grid(job_runner, grid, subjects, requests)}
    wanted = [
        (job, with_patch)
        for name in ran
        for job in ran[name].grid_jobs(grid.sample)
        for _, with_patch in locks[name]
    ]
    job_runner.observe(follow_ups(wanted, job_runner.observe(wanted)))

    reader = Reader(session.store, restore, list(ran.values()), job_runner.settings)
    results = {name: reader.results_of(restore(ran[name].repro.redacted())) for name in ran}
    pairs: list[PatchComparison] = []

    def needed() -> dict[Rerun, int]:
        """Refresh `pairs` from the store, and return the reruns that they still need."""
        pairs[:] = (
            p for n in ran for sides in locks[n] for p in _pairs(reader, results[n], *sides)
        )
        budget = job_runner.settings.most_runs
        return most_runs((each for pair in pairs for each in _unconfirmed(pair, budget)), ran)

    run_until_confirmed(needed, partial(run_again, job_runner))
    return pairs


def _pairs(
    reader: Reader, results: Results, plain: Resolution, patched: Resolution
) -> Iterator[PatchComparison]:
    """Pair each case's cells without and with the patch.

    If the patch keeps a module of cases from loading, that failure is the result of all its cases.
    """
    after = {cell.case: cell for cell in reader.cells_in(results, patched)}
    for cell in reader.cells_in(results, plain):
        if cell.case in after:
            yield PatchComparison(cell, after[cell.case])
        elif cell.outcome and None in after:
            yield PatchComparison(
                cell, replace(after[None], case=cell.case, operator=cell.operator)
            )


def _unconfirmed(pair: PatchComparison, budget: int) -> Iterator[tuple[Cell, int]]:
    """Yield the cells of a pair that need more runs, with the number of runs wanted."""
    cells = pair.plain, pair.patched
    if pair.untestable:  # The interruption may not happen a second time.
        yield from ((cell, 2) for cell in cells if cell.judgement.verdict == "untestable")
    elif pair.kind:
        least = 2 if pair.plain.outcome else CONFIRMING
        wanted = runs_wanted(dict(enumerate(cell.judgement for cell in cells)), budget, least)
        yield from ((cells[side], count) for side, count in wanted.items())


def _was_stopped(judgement: Judgement) -> bool:
    run = judgement.observation
    return bool(run and (run.stopped == "outside" or machine_fault(run) or denials(run)))
