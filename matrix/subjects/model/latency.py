"""Time one inference of a model in each environment where it works."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import replace

from matrix.core.measure import LATENCY, Estimate, Measure, Series
from matrix.engine.session import Session
from matrix.engine.subject import Subject
from matrix.grid.cells import Cell
from matrix.judge.signature import summary


def measure_latency(session: Session, model: Subject, cells: Sequence[Cell], when: float) -> None:
    """Measure and store the latencies, one at a time. `when` marks them as from one command."""
    job, package = replace(model.job(("--latency",)), timed=True, alone=True), model.repro.package
    for cell in (cell for cell in cells if cell.state == "pass"):
        version = cell.setup.versions[package]
        with session.progress.doing(
            f"timing {model.traits.model} on {package} {version}", slow=True
        ):
            run = session.job_runner.make(job, cell.setup.resolution)
        if not (printed := re.search(r"(?m)^latency: (.+)$", run.stdout)):
            why = summary(run) if run.failed else "its script prints none"
            session.progress.warn(f"{package} {version} has no latency: {why}")
            continue
        times = sorted(map(float, printed[1].split()))
        series = Series(
            measure=Measure(what=LATENCY),
            package=package,
            levels={version: Estimate(statistics.median(times), times[0], times[-1], len(times))},
            locks={version: cell.setup.lock_id},
            time=when,
        )
        session.store.add_series(model.repro.code, series)
