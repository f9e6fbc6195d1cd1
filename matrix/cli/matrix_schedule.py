"""`matrix plan`, `job`, `triage` and `merge`: the steps of the scheduled workflow."""

import argparse
import sys
from dataclasses import replace

import msgspec

from matrix.cli.boundary import FOUND, NOT_FOUND
from matrix.cli.console import Console, warn
from matrix.cli.matrix_reports import open_reader
from matrix.cli.matrix_run import run_with_progress
from matrix.cli.searching import make_search
from matrix.cli.wiring import load_repros, open_prober, open_workshop
from matrix.errors import InputError, MachineError
from matrix.grid import Grid
from matrix.intake.config import Config, load_config
from matrix.lock import PLATFORM, version_key
from matrix.probe import Prober
from matrix.progress import plural
from matrix.report.cells import Reader
from matrix.report.changes import Finding, findings
from matrix.report.wording import event, headline
from matrix.repro import Runnable
from matrix.schedule import PlannedJob, plan_jobs
from matrix.search.bisection import bisect
from matrix.search.candidates import Scope
from matrix.store import Store


def plan(args: argparse.Namespace) -> int:
    config = load_config()
    repros = [each.repro for each in _scheduled(config)]
    with open_workshop(args, config) as (workshop, _):
        jobs = plan_jobs(config, repros, workshop.index)
    print(msgspec.json.encode(jobs).decode())
    return FOUND


def job(args: argparse.Namespace) -> int:
    try:
        planned = msgspec.json.decode(args.job, type=PlannedJob)
    except msgspec.DecodeError as error:
        raise InputError(f"that is no job ({error}); pass one that `matrix plan` printed") from None
    config = load_config()
    runnables = load_repros(planned.repros, config)
    grid = Grid(axes=planned.axes, latest=planned.latest)
    # Today's locks change from run to run, and would repeat thousands of a suite's cases each time.
    today = [each for each in runnables if not each.repro.suite]
    faults = []
    with open_prober(args, config) as (prober, console):
        for part, members in ((grid, runnables), (replace(grid, today=True), today)):
            try:
                run_with_progress(prober, console, part, members)
            except MachineError as fault:
                faults.append(fault)
    if faults:
        raise faults[0]
    return FOUND


def triage(args: argparse.Namespace) -> int:
    """A suite's cases are bisected only where they broke: a release fixes them by the dozen."""
    config = load_config()
    runnables = _scheduled(config)
    count, faults = 0, []
    with open_prober(args, config) as (prober, console):
        reader = Reader(prober.store, [each.repro for each in runnables])
        for runnable in runnables:
            kinds = {"broke"} if runnable.repro.suite else {"broke", "fixed"}
            for finding in findings(reader, reader.results_of(runnable.repro)):
                open_question = finding.untested or not finding.checked
                local = finding.before.setting.builds or finding.after.setting.builds
                here = finding.view.platform == PLATFORM and not local
                if here and open_question and finding.transition.kind in kinds:
                    try:
                        print(_bisect(prober, console, runnable, finding), flush=True)
                        count += 1
                    except MachineError as fault:
                        faults.append(fault)
    print(f"bisected {plural(count, 'transition')}")
    if faults:
        raise faults[0]
    return FOUND


def merge(args: argparse.Namespace) -> int:
    config = load_config()
    for folder in args.stores:
        if not folder.is_dir():
            raise InputError(f"no such store: {folder}; name a folder of results")
    known = _regressions(open_reader(args.results, config)) if args.fail_on_regression else []
    store = Store(args.results, warn)
    copied = sum(store.merge(Store(folder, warn)) for folder in args.stores)
    print(f"copied {plural(copied, 'record')} from {plural(len(args.stores), 'store')}")
    if not args.fail_on_regression:
        return FOUND
    found = _regressions(open_reader(args.results, config))
    new = [each for each in found if not any(_same_regression(each, old) for old in known)]
    for each in new:
        print(
            f"new regression: {each.after.label} {event(each.transition)}; {each.view}",
            file=sys.stderr,
        )
    return NOT_FOUND if new else FOUND


def _scheduled(config: Config) -> list[Runnable]:
    return load_repros([], config) + (load_repros(config.suites, config) if config.suites else [])


def _bisect(prober: Prober, console: Console, runnable: Runnable, finding: Finding) -> str:
    transition, case = finding.transition, finding.after.case
    base = replace(transition.new.resolution.request, pins=finding.others, held={})
    search = make_search(prober, console, runnable, None, case=case, python=base.python)
    good, bad = transition.before, transition.after
    if transition.kind == "fixed":
        good, bad = bad, good
    scope = Scope(package=transition.package, good=good, bad=bad, within=base.wanted, hold=False)
    try:
        return headline(replace(bisect(search, base, scope), case=case))
    except InputError as error:  # an end no longer behaves as it did, or its wheel is gone
        return f"{finding.after.label}: not bisected: {error}"


def _regressions(reader: Reader) -> list[Finding]:
    found = (finding for each in reader.results() for finding in findings(reader, each))
    return [finding for finding in found if finding.transition.kind == "broke"]


def _same_regression(one: Finding, other: Finding) -> bool:
    """A range that has only narrowed is no news."""
    a, b = one.transition, other.transition
    alike = (one.after.label, a.package, one.view) == (other.after.label, b.package, other.view)
    return (
        alike
        and version_key(a.before) < version_key(b.after)
        and version_key(b.before) < version_key(a.after)
    )
