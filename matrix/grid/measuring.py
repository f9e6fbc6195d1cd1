"""Take a series of measurements along a line of the grid, and keep it."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from matrix.grid.cells import Cell, Results
from matrix.grid.changes import lines
from matrix.judge.trial import Observed
from matrix.model.lock import Request, Resolution
from matrix.model.measure import Series
from matrix.model.repro import Runnable
from matrix.model.versions import version_key
from matrix.run.executor import Run
from matrix.run.probe import Prober
from matrix.search.line import Line
from matrix.search.meter import Meter
from matrix.search.steps import find_steps, with_blame
from matrix.store.keys import lock_key


def make_meter(prober: Prober, runnable: Runnable, arguments: tuple[str, ...] = ()) -> Meter:
    assert runnable.repro.measure
    run = Run(runnable=runnable, arguments=arguments, alone=True)
    return Meter(
        partial(prober.make, run),
        runnable.repro.measure,
        prober.settings.most_runs,
        prober.progress.status,
    )


def keep_series(
    prober: Prober, code: str, series: Series, resolutions: Mapping[str, Resolution]
) -> None:
    prober.store.add_series(code, replace(series, locks=_locks(resolutions), time=time.time()))


def measure_grid(
    prober: Prober, runnable: Runnable, results: Results, asked: Callable[[Cell], bool]
) -> int:
    """Along the repro's own package. A new release has its whole line measured again, as no time
    is compared with a stored one. Returns how many series were taken."""
    repro, taken = runnable.repro, 0

    def probe(requests: Sequence[Request], runs: Sequence[int] = ()) -> list[Observed]:
        return prober.probe([(Run(runnable=runnable), each) for each in requests])

    for line in _own_lines(results, asked) if repro.measure else ():
        locks = _locks(line).items()
        stored = (each for each in prober.store.series(repro.code) if each.measure == repro.measure)
        if prober.settings.rerun or not any(locks <= each.locks.items() for each in stored):
            prober.progress(f"measuring {repro.name} on {len(line)} releases of {repro.package}")
            meter, builds = (
                make_meter(prober, runnable),
                Line(package=repro.package, names=tuple(line)),
            )
            series = find_steps(builds, range(len(line)), partial(_picked, line), meter)
            keep_series(prober, repro.code, with_blame(series, line, probe, meter), line)
            taken += 1
    return taken


def _own_lines(results: Results, asked: Callable[[Cell], bool]) -> Iterator[dict[str, Resolution]]:
    """With one setting of the other pins: the newest, since each would take minutes."""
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


def _picked(line: Mapping[str, Resolution], names: Sequence[str]) -> list[Resolution]:
    return [line[name] for name in names]


def _locks(resolutions: Mapping[str, Resolution]) -> dict[str, str]:
    return {name: lock_key(each.lock) for name, each in resolutions.items() if each.lock}
