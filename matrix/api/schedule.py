"""`matrix plan`, `job`, `triage` and `merge`: the steps of the scheduled workflow."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from matrix.api.explaining import explain_cells
from matrix.api.opening import Opener
from matrix.api.searching import OldOutputError, make_search, measured
from matrix.api.session import Session
from matrix.errors import InputError, MachineError
from matrix.grid.cells import Reader
from matrix.grid.changes import (
    GridTransition,
    all_transitions,
    grid_transitions,
    regressions,
    unknown_to,
)
from matrix.grid.combinations import Combinations
from matrix.grid.running import run_grid
from matrix.grid.schedule import PlannedJob, plan_jobs
from matrix.intake import script
from matrix.intake.config import Config
from matrix.intake.models.entries import listed
from matrix.model.repro import Runnable
from matrix.model.versions import PLATFORM
from matrix.plumbing.text import plural
from matrix.report.wording import event, headline
from matrix.run.outputs import as_last_run
from matrix.run.probe import Prober
from matrix.search import bisection
from matrix.search.candidates import Scope
from matrix.search.confirm import CONFIRMING
from matrix.store.store import Store


def plan(session: Session) -> str:
    config = session.config
    repros = [each.repro for each in _scheduled(config)]
    models = [entry for name in config.models for entry in listed(name, config.repros)]
    return msgspec.json.encode(
        plan_jobs(config, repros, models, session.environments.index)
    ).decode()


def run_job(session: Session, text: str) -> None:
    try:
        planned = msgspec.json.decode(text, type=PlannedJob)
    except msgspec.DecodeError as error:
        raise InputError(f"that is no job ({error}); pass one that `matrix plan` printed") from None
    opener = Opener(session)
    runnables = script.load_all(planned.repros, session.config.repros, opener.open_all)
    grid = Combinations(axes=planned.axes, latest=planned.latest)
    # Today's locks change from run to run, and would repeat every suite and model each time.
    today = [each for each in runnables if not each.repro.staged]
    faults = []
    for part, members in ((grid, runnables), (replace(grid, today=True), today)):
        try:
            _, ran = run_grid(session.prober, part, members)
            explain_cells(session, opener.models, ran)
        except MachineError as fault:
            faults.append(fault)
    if faults:
        raise faults[0]


def triage(session: Session) -> Iterator[str]:
    """Each answer's first line, as it is found. A suite's cases are bisected only where they
    broke: a release fixes them by the dozen."""
    runnables = [
        as_last_run(r, session.store.repro(r.repro.name)) for r in _scheduled(session.config)
    ]
    reader = Reader(session.store, runnables)
    count, faults = 0, []
    for runnable in runnables:
        kinds = {"broke"} if runnable.repro.suite else {"broke", "fixed", "worse", "better"}
        for change in grid_transitions(reader, reader.results_of(runnable.repro)):
            found = change.transition
            open_question = change.untested or not change.checked or found.runs < CONFIRMING
            local = change.before.setup.builds or change.after.setup.builds
            here = change.view.platform == PLATFORM and not local
            if (
                here
                and open_question
                and found.kind in kinds
                and found.measure in {None, runnable.repro.measure}
            ):
                try:
                    yield _bisect(session.prober, runnable, change)
                    count += 1
                except MachineError as fault:
                    faults.append(fault)
    yield f"bisected {plural(count, 'transition')}"
    if faults:
        raise faults[0]


def merge(session: Session, stores: Sequence[Path], *, compare: bool) -> tuple[int, list[str]]:
    """How many records were copied, and with `compare` the regressions that they brought."""
    for folder in stores:
        if not folder.is_dir():
            raise InputError(f"no such store: {folder}; name a folder of results")

    def present() -> list[GridTransition]:
        return regressions(all_transitions(session.reader())) if compare else []

    known = present()
    copied = sum(session.store.merge(Store(folder, session.progress.warn)) for folder in stores)
    new = unknown_to(known, present())
    return copied, [f"{each.after.label} {event(each.transition)}; {each.view}" for each in new]


def _scheduled(config: Config) -> list[Runnable]:
    suites = script.load_all(config.suites, config.repros) if config.suites else []
    return script.load_all([], config.repros) + suites


def _bisect(prober: Prober, runnable: Runnable, change: GridTransition) -> str:
    transition, case = change.transition, change.after.case
    base = replace(transition.new.resolution.request, pins=change.others, held={})
    search = make_search(prober, runnable, None, runnable.repro.arguments(case), python=base.python)
    good, bad = transition.before, transition.after
    if transition.kind == "fixed":
        good, bad = bad, good
    scope = Scope(package=transition.package, good=good, bad=bad, within=base.wanted, hold=False)
    try:
        if transition.ratio:
            return headline(
                measured(prober, search, bisection.plan(search, base, scope), keep=True)
            )
        return headline(
            replace(bisection.bisect(search, bisection.plan(search, base, scope)), case=case)
        )
    except OldOutputError:
        return f"{change.after.label}: not bisected: `matrix run` must leave out its old outputs"
    except InputError as error:  # an end no longer behaves as it did, or its wheel is gone
        return f"{change.after.label}: not bisected: {error}"
