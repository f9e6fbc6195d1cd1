"""Run a grid's cells with and without a change to one package, and compare them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from matrix.core.lock import Resolution
from matrix.core.observation import SKIP
from matrix.engine.session import Session
from matrix.engine.subject import Restore, Subject
from matrix.grid.cells import Cell, Reader, Results
from matrix.grid.combinations import Combinations
from matrix.grid.reruns import Rerun, most_runs, run_again
from matrix.grid.running import observe_grid
from matrix.judge.denials import denials
from matrix.judge.machine import machine_fault
from matrix.judge.verdict import Judgement
from matrix.run.job_runner import follow_ups
from matrix.search.confirm import CONFIRMING, doubted, run_until_confirmed, runs_wanted
from matrix.search.history import Kind, kind_of

Patched = Callable[[Resolution], Resolution | None]
"""None where the change has no bearing on that lock."""


@dataclass(frozen=True)
class PatchComparison:
    plain: Cell
    patched: Cell

    @property
    def untestable(self) -> bool:
        """Whether a run was stopped by the machine, the sandbox or a kill, and so says nothing."""
        old, new = self.plain.judgement, self.patched.judgement
        # Only the patched run is confined, so even its pass may be due to a refusal.
        refused = new.observation and denials(new.observation)
        return bool(refused) or any(
            each.verdict == "untestable" and _was_stopped(each) for each in (old, new)
        )

    @property
    def kind(self) -> Kind | None:
        old, new = self.plain.judgement, self.patched.judgement
        if self.untestable or (self.plain.outcome and self.plain.outcome == self.patched.outcome):
            return None
        if doubted({0: old, 1: new}):
            return "changed"
        # Nothing else differs, so whatever now fails in place of a pass is the patch's bug.
        if old.verdict == "pass" and (run := new.observation) and run.exit_code != SKIP:
            new = new if new.verdict == "pass" else replace(new, verdict="bug")
        return kind_of(old, new) or ("changed" if old.verdict != new.verdict else None)


def compare_on_grid(
    session: Session,
    grid: Combinations,
    subjects: Sequence[Subject],
    patched: Patched,
    restore: Restore,
) -> list[PatchComparison]:
    job_runner, requests, locks = session.job_runner, {}, {}
    for subject in subjects:
        name, asked = subject.repro.name, list(grid.requests(subject, session.environments.index))
        resolutions, faults = job_runner.resolve(asked)
        for fault in faults:
            raise fault
        # The reported versions are run to learn what the bug is, and not because they were chosen.
        chosen = (each for each in resolutions if each and each.lock and not each.request.held)
        locks[name] = [(each, other) for each in chosen if (other := patched(each))]
        requests[name] = [each.request for each, _ in locks[name]]
        requests[name] += [each for each in asked if each.held and locks[name]]
    ran = {each.repro.name: each for each in observe_grid(job_runner, grid, subjects, requests)}
    wanted = [
        (job, other)
        for name in ran
        for job in ran[name].grid_jobs(grid.sample)
        for _, other in locks[name]
    ]
    job_runner.observe(follow_ups(wanted, job_runner.observe(wanted)))

    reader = Reader(session.store, restore, list(ran.values()), job_runner.settings)
    results = {name: reader.results_of(restore(ran[name].repro.redacted())) for name in ran}
    pairs: list[PatchComparison] = []

    def needed() -> dict[Rerun, int]:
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
    """Where the patch keeps a module of cases from loading, that is the result of every case."""
    after = {cell.case: cell for cell in reader.cells_in(results, patched)}
    for cell in reader.cells_in(results, plain):
        if cell.case in after:
            yield PatchComparison(cell, after[cell.case])
        elif cell.outcome and None in after:
            yield PatchComparison(
                cell, replace(after[None], case=cell.case, operator=cell.operator)
            )


def _unconfirmed(pair: PatchComparison, budget: int) -> Iterator[tuple[Cell, int]]:
    cells = pair.plain, pair.patched
    if pair.untestable:  # What stopped it may not happen a second time.
        yield from ((cell, 2) for cell in cells if cell.judgement.verdict == "untestable")
    elif pair.kind:
        least = 2 if pair.plain.outcome else CONFIRMING
        wanted = runs_wanted(dict(enumerate(cell.judgement for cell in cells)), budget, least)
        yield from ((cells[side], count) for side, count in wanted.items())


def _was_stopped(judgement: Judgement) -> bool:
    run = judgement.observation
    return bool(run and (run.stopped == "outside" or machine_fault(run) or denials(run)))
