"""Run cells again, to confirm their results."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from matrix.core.job import Job
from matrix.core.lock import Resolution
from matrix.engine.subject import Subject
from matrix.grid.cells import Cell
from matrix.run.job_runner import JobRunner


@dataclass(frozen=True)
class Rerun:
    """One job in one lock. Cells whose cases share a run also share a rerun."""

    name: str
    arguments: tuple[str, ...]
    lock_id: str
    job: Job = field(compare=False)
    resolution: Resolution = field(compare=False)


def most_runs(
    wanted: Iterable[tuple[Cell, int]], subjects: Mapping[str, Subject]
) -> dict[Rerun, int]:
    """Return the highest run count wanted for each job. `subjects` must have their data files."""
    counts: dict[Rerun, int] = {}
    for cell, count in wanted:
        subject = subjects[cell.repro.name]
        job = replace(subject.job(subject.arguments(cell.case)), loading=2 * cell.loading)
        key = Rerun(cell.repro.name, job.arguments, cell.setup.lock_id, job, cell.setup.resolution)
        counts[key] = max(count, counts.get(key, 0))
    return counts


def run_again(job_runner: JobRunner, wanted: Mapping[Rerun, int]) -> None:
    job_runner.observe(
        [(replace(rerun.job, at_least=count), rerun.resolution) for rerun, count in wanted.items()]
    )
