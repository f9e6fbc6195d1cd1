"""`matrix plan`, `job`, `triage` and `merge`: the steps of the scheduled workflow."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from matrix.api.comparison import compare
from matrix.api.grid import chosen_grid
from matrix.api.results import open_reader
from matrix.api.selection import plain_loader
from matrix.core.measure import Measure
from matrix.core.store.store import Store
from matrix.core.utils.text import plural
from matrix.core.versions import PLATFORM
from matrix.engine.outputs import as_last_run
from matrix.engine.runner import SubjectRunner
from matrix.engine.session import Session
from matrix.engine.subject import Subject
from matrix.errors import InputError, MachineError
from matrix.grid.changes import (
    GridTransition,
    all_transitions,
    grid_transitions,
    regressions,
    unknown_to,
)
from matrix.grid.combinations import Combinations
from matrix.grid.reader import Reader
from matrix.grid.running import explain_cells, run_grid
from matrix.grid.schedule import PlannedJob, plan_jobs
from matrix.render.wording import event, headline
from matrix.search import bisection
from matrix.search.candidates import Scope
from matrix.search.confirm import CONFIRMING
from matrix.subjects.loader import restore
from matrix.subjects.measure.subject import Measurement
from matrix.subjects.model.entries import read_model_list


def plan(session: Session) -> str:
    """Return the scheduled jobs as JSON."""
    config = session.config
    repros = [subject.repro for subject in _scheduled(session)]
    entries = [entry for name in config.models for entry in read_model_list(name, config.repros)]
    models = {entry.name: entry.origin for entry in entries}
    return msgspec.json.encode(
        plan_jobs(config, repros, models, session.environments.index)
    ).decode()


def run_job(session: Session, text: str) -> None:
    """Run one job from `plan`, with dated locks and then with today's."""
    try:
        planned = msgspec.json.decode(text, type=PlannedJob)
    except msgspec.DecodeError as error:
        raise InputError(f"that is no job ({error}); pass one that `matrix plan` printed") from None
    if planned.compare:
        stored = session.store.comparisons()
        if planned.compare not in {(c.package, c.old, c.new) for c in stored if not c.only}:
            session.progress(compare(*planned.compare, **session.options).headline)
        return
    if planned.project:
        grid, subjects = chosen_grid(session, (), planned.axes, None, False, (), ())
        run_grid(session, grid, subjects, restore)
        return
    subjects = plain_loader(session).load_all(planned.repros)
    grid = Combinations(axes=planned.axes, latest=planned.latest)
    # Today's locks change between runs, so suites and models would be rerun every time.
    today = [s for s in subjects if not s.traits.only_by_date]
    faults = []
    for part, part_subjects in ((grid, subjects), (replace(grid, today=True), today)):
        try:
            _, ran = run_grid(session, part, part_subjects, restore)
            explain_cells(session, part_subjects, ran)
        except MachineError as fault:
            faults.append(fault)
    if faults:
        raise faults[0]


def triage(session: Session) -> Iterator[str]:
    """Bisect the grid's unsettled transitions, and yield each answer's first line.

    A suite's cases are bisected only where they broke, since a release fixes them by the dozen.
    """
    subjects = [as_last_run(r, session.store.repro(r.repro.name)) for r in _scheduled(session)]
    reader = Reader(session.store, restore, subjects)
    count, faults = 0, []
    for subject in subjects:
        kinds = {"broke"} if subject.traits.has_outcomes else {"broke", "fixed", "worse", "better"}
        for change in grid_transitions(reader, reader.results_of(subject)):
            transition = change.transition
            unsettled = change.untested or not change.checked or transition.runs < CONFIRMING
            local = change.before.setup.builds or change.after.setup.builds
            here = change.view.platform == PLATFORM and not local
            searchable = not transition.measure or transition.measure == _measure_of(subject)
            if here and unsettled and transition.kind in kinds and searchable:
                try:
                    yield _bisect(session, subject, change)
                    count += 1
                except MachineError as fault:
                    faults.append(fault)
    yield f"bisected {plural(count, 'transition')}"
    if faults:
        raise faults[0]


def merge(session: Session, stores: Sequence[Path], *, compare: bool) -> tuple[int, list[str]]:
    """Merge other stores into this one.

    Return the number of records copied and, with `compare`, the regressions that they add.
    """
    for folder in stores:
        if not folder.is_dir():
            raise InputError(f"no such store: {folder}; name a folder of results")

    def current_regressions() -> list[GridTransition]:
        return regressions(all_transitions(open_reader(session))) if compare else []

    known = current_regressions()
    copied = sum(session.store.merge(Store(folder, session.progress.warn)) for folder in stores)
    new = unknown_to(known, current_regressions())
    return copied, [f"{r.after.label} {event(r.transition)}; {r.view}" for r in new]


def _scheduled(session: Session) -> list[Subject]:
    """Return the scheduled repros and suites. A project's jobs load its tests themselves."""
    if session.config.project:
        return []
    loader, suites = plain_loader(session), session.config.suites
    return loader.load_all([]) + (loader.load_all(suites) if suites else [])


def _measure_of(subject: Subject) -> Measure | None:
    return subject.measure if isinstance(subject, Measurement) else None


def _bisect(session: Session, subject: Subject, change: GridTransition) -> str:
    """Bisect one transition of the grid, and return the answer's first line."""
    transition, case = change.transition, change.after.case
    base = replace(transition.new.resolution.request, pins=change.others, held={})
    stored = subject.repro if transition.ratio else None
    runner = SubjectRunner(session, subject, base.python, subject.arguments(case), stored)
    good, bad = transition.before, transition.after
    if transition.kind == "fixed":
        good, bad = bad, good
    scope = Scope(package=transition.package, good=good, bad=bad, within=base.wanted, hold=False)
    try:
        planned = bisection.plan(runner.search(), base, scope)
        if transition.ratio:
            answer = subject.describe(subject.search_releases(runner, planned))
        else:
            answer = replace(bisection.bisect(runner.search(), planned), case=case)
    # One end of the range no longer behaves as it did, or its wheel is gone.
    except InputError as error:
        return f"{change.after.label}: not bisected: {error}"
    if runner.subject is not subject:
        return f"{change.after.label}: not bisected: `matrix run` must leave out its old outputs"
    return headline(answer)
