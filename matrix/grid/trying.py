"""Run a grid's cells with and without a change to one package, and compare them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from matrix.grid.cells import Cell, Reader
from matrix.grid.combinations import Combinations
from matrix.grid.running import observe_grid, rerun
from matrix.judge.denials import denials
from matrix.judge.machine import machine_fault
from matrix.judge.verdict import Judgement, Rules
from matrix.model.lock import Resolution
from matrix.model.observation import SKIP
from matrix.model.repro import Runnable
from matrix.run.executor import Run
from matrix.run.probe import Prober, listed_cases
from matrix.search.confirm import CONFIRMING, doubted, runs_wanted
from matrix.search.history import Kind, kind_of

Patched = Callable[[Resolution], Resolution | None]
"""None where the change has no bearing on that lock."""


@dataclass(frozen=True)
class Pair:
    runnable: Runnable
    plain: Cell
    patched: Cell

    @property
    def untestable(self) -> bool:
        """Whether a run was stopped by the machine, the sandbox or a kill, and so says nothing."""
        runs = (cell.judgement for cell in (self.plain, self.patched))
        return any(each.verdict == "untestable" and _was_stopped(each) for each in runs)

    @property
    def kind(self) -> Kind | None:
        """With all else equal, a pass that fails in any other way is the change's doing."""
        old, new = self.plain.judgement, self.patched.judgement
        if self.untestable:
            return None
        if doubted({0: old, 1: new}):
            return "changed"
        run = new.observation
        if old.verdict == "pass" and new.verdict != "pass" and run and run.exit_code != SKIP:
            return "broke"
        if self.plain.outcome and self.plain.outcome == self.patched.outcome:
            return None
        return kind_of(old, new) or ("changed" if old.verdict != new.verdict else None)


def try_on_grid(
    prober: Prober, grid: Combinations, runnables: Sequence[Runnable], patched: Patched
) -> list[Pair]:
    requests, locks = {}, {}
    for repro in (each.repro for each in runnables):
        asked = list(grid.requests(repro, prober.environments.index))
        resolutions, faults = prober.resolve(asked)
        for fault in faults:
            raise fault
        # The reported versions are run to learn what the bug is, and not because they were chosen.
        chosen = (each for each in resolutions if each and each.lock and not each.request.held)
        locks[repro.name] = [(each, other) for each in chosen if (other := patched(each))]
        requests[repro.name] = [each.request for each, _ in locks[repro.name]]
        requests[repro.name] += [each for each in asked if each.held and locks[repro.name]]
    runnables = observe_grid(prober, grid, runnables, requests)

    _observe(
        prober,
        [
            (run, other)
            for r in runnables
            for _, other in locks[r.repro.name]
            for run in grid.runs(r)
        ],
    )

    reader = Reader(prober.store, runnables, prober.settings)
    rules = {r.repro.name: reader.results_of(r.repro.redacted()).rules for r in runnables}
    made: dict[object, int] = {}
    while True:
        pairs = [
            pair
            for r in runnables
            for sides in locks[r.repro.name]
            for pair in _pairs(reader, r, rules[r.repro.name], *sides)
        ]
        again = []
        for pair in pairs:
            for cell, count in _unconfirmed(pair, prober.settings.most_runs):
                if count > made.get(key := (cell.label, cell.setup.lock_id), 0):
                    made[key] = count
                    again.append((rerun(pair.runnable, cell, count), cell.setup.resolution))
        if not again:
            return pairs
        prober.observe(again)


def _observe(prober: Prober, wanted: Sequence[tuple[Run, Resolution]]) -> None:
    """With the cases that the suites among them list."""
    prober.observe(listed_cases(wanted, prober.observe(wanted)))


def _pairs(
    reader: Reader, runnable: Runnable, rules: Rules, plain: Resolution, patched: Resolution
) -> Iterator[Pair]:
    """Where the change keeps a suite from loading, that is every case's result."""
    after = {cell.case: cell for cell in reader.cells_in(rules, patched)}
    for cell in reader.cells_in(rules, plain):
        if cell.case in after:
            yield Pair(runnable, cell, after[cell.case])
        elif runnable.repro.suite and None in after:
            yield Pair(runnable, cell, replace(after[None], case=cell.case, operator=cell.operator))


def _unconfirmed(pair: Pair, budget: int) -> Iterator[tuple[Cell, int]]:
    cells = pair.plain, pair.patched
    if pair.untestable:  # What stopped it may not happen a second time.
        yield from ((cell, 2) for cell in cells if cell.judgement.verdict == "untestable")
        return
    least = 2 if pair.runnable.repro.suite else CONFIRMING
    wanted = runs_wanted(dict(enumerate(cell.judgement for cell in cells)), budget, least)
    yield from ((cells[side], count) for side, count in wanted.items() if pair.kind)


def _was_stopped(judgement: Judgement) -> bool:
    run = judgement.observation
    return bool(run and (run.stopped == "outside" or machine_fault(run) or denials(run)))
