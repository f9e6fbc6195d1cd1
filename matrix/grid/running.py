"""Run repros on a grid, and confirm the transitions that it shows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from matrix import ecosystem
from matrix.grid.cells import Cell, Reader, Results, Setup
from matrix.grid.changes import GridTransition, flaky_lines, grid_transitions
from matrix.grid.combinations import Combinations
from matrix.grid.measuring import measure_grid
from matrix.model.lock import Request, Resolution
from matrix.model.observation import LIST_CASES, Observation
from matrix.model.repro import Repro, Runnable
from matrix.plumbing.text import plural
from matrix.run.executor import Run
from matrix.run.outputs import as_last_run, with_inputs_only
from matrix.run.probe import Prober, listed_cases
from matrix.search.by_test import refuse_if_empty
from matrix.search.confirm import CONFIRMING, runs_wanted
from matrix.store.keys import request_key


@dataclass(frozen=True)
class Ran:
    """One repro's results, after a run that asked for some of its cells."""

    results: Results
    transitions: list[GridTransition]
    asked: Callable[[Cell], bool]


def run_grid(
    prober: Prober, grid: Combinations, runnables: Sequence[Runnable]
) -> tuple[Reader, list[Ran]]:
    store, before = prober.store, len(prober.observations.new)
    requests = {r.repro.name: _requests(prober, grid, r.repro) for r in runnables}
    runnables = observe_grid(prober, grid, runnables, requests)
    reader = Reader(store, runnables, prober.settings)
    found: dict[str, Ran] = {}
    asked: dict[object, int] = {}
    unread = sorted(runnables, key=lambda each: each.repro.name)
    while unread:
        again = []
        for runnable in unread:
            name = runnable.repro.name
            results = reader.results_of(runnable.repro.redacted())
            ours = _asks_for(prober, requests[name])
            found[name] = Ran(results, grid_transitions(reader, results, ours), ours)
            for cell, count in _unconfirmed(prober, found[name]):
                run = rerun(runnable, cell, count)
                if count > asked.get(key := (name, run.arguments, cell.setup.lock_id), 0):
                    asked[key] = count
                    again.append((run, cell.setup.resolution))
        prober.observe(again)
        unread = [each for each in unread if any(run.runnable is each for run, _ in again)]

    measured = 0
    for runnable in runnables:
        results, ours = found[runnable.repro.name].results, found[runnable.repro.name].asked
        if taken := measure_grid(prober, runnable, results, ours):
            measured += taken
            found[runnable.repro.name] = Ran(results, grid_transitions(reader, results, ours), ours)
    new = len(prober.observations.new) - before
    ran = plural(new, "new run") if new else "measured again" if measured else "nothing new to run"
    prober.progress(f"{plural(len(runnables), 'repro')}: {ran}")
    return reader, list(found.values())


def observe_grid(
    prober: Prober,
    grid: Combinations,
    runnables: Sequence[Runnable],
    requests: Mapping[str, Sequence[Request]],
) -> list[Runnable]:
    """Returns the repros that ran, without their old outputs."""
    ran = [
        as_last_run(each, prober.store.repro(each.repro.name))
        for each in runnables
        if requests[each.repro.name]
    ]
    while (trimmed := _observe(prober, grid, ran, requests)) != ran:
        ran = trimmed
    return ran


def _requests(prober: Prober, grid: Combinations, repro: Repro) -> list[Request]:
    """A package that is left out may come in through another, which only the lock shows."""
    requests = list(grid.requests(repro, prober.environments.index))
    if not grid.without:
        return requests
    locks = (each.lock if each else None for each in prober.resolve(requests)[0])
    return [
        request
        for request, lock in zip(requests, locks, strict=True)
        if not lock or grid.without.isdisjoint(lock.packages)
    ]


def _observe(
    prober: Prober,
    grid: Combinations,
    runnables: Sequence[Runnable],
    requests: Mapping[str, Sequence[Request]],
) -> list[Runnable]:
    """Every cell, a suite's in two steps. Returns the repros without their old outputs."""
    asked = [
        (run, request)
        for runnable in runnables
        for request in requests[runnable.repro.name]
        for run in grid.runs(runnable)
    ]
    for runnable in runnables:
        prober.register(runnable)
    observed = prober.probe(asked)
    for repro in (each.repro for each in runnables if each.repro.tests):
        refuse_if_empty(
            repro, [o for (run, _), o in zip(asked, observed, strict=True) if run.repro is repro]
        )
    if cases := listed_cases(asked, observed):
        prober.probe(cases)
    seen: dict[str, list[tuple[Resolution, Observation]]] = defaultdict(list)
    for (run, _), each in zip(asked, observed, strict=True):
        if not run.arguments:
            seen[run.repro.name] += [(each.resolution, one) for one in each.observations]
    return [with_inputs_only(prober, Run(runnable=r), seen[r.repro.name]) for r in runnables]


def _asks_for(prober: Prober, requests: Iterable[Request]) -> Callable[[Cell], bool]:
    keys = set(map(request_key, requests))

    @cache
    def asked(setup: Setup) -> bool:
        others_wheels = setup.builds and not prober.environments.sources.find_links
        return not others_wheels and any(request_key(r.request) in keys for r in setup.resolutions)

    return lambda cell: asked(cell.setup)


def _unconfirmed(prober: Prober, ran: Ran) -> Iterator[tuple[Cell, int]]:
    """The cells that need more runs, and how many. What format 1 stored is left to `triage`, so
    that an upgrade of this tool alone reruns nothing."""
    sources = {prober.environments.sources.id, prober.environments.sources.id_without_wheels}
    breaks = (each for each in ran.transitions if not each.transition.ratio)
    for sides in [*((t.before, t.after) for t in breaks), *flaky_lines(ran.results)]:
        runs = [cell.judgement.observation for cell in sides]
        here = all(any(r.source in sources for r in cell.setup.resolutions) for cell in sides)
        if here and any(map(ran.asked, sides)) and not all(run and run.legacy for run in runs):
            repro, held = sides[0].repro, sides[0].setup.versions.keys()
            slow = repro.suite or repro.tests or ecosystem.SLOW_TO_IMPORT & held
            tested = {n: cell.judgement for n, cell in enumerate(sides)}
            wanted = runs_wanted(tested, prober.settings.most_runs, 2 if slow else CONFIRMING)
            yield from ((sides[n], count) for n, count in wanted.items())


def rerun(runnable: Runnable, cell: Cell, count: int) -> Run:
    arguments = (
        runnable.repro.arguments(cell.case) if cell.case or not runnable.repro.suite else LIST_CASES
    )
    return Run(runnable=runnable, arguments=arguments, loading=2 * cell.loading, at_least=count)
