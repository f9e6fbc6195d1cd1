"""`matrix run`."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from matrix.cli.boundary import FOUND
from matrix.cli.console import Console
from matrix.cli.wiring import load_repros, open_prober
from matrix.errors import InputError, suggest
from matrix.grid import Grid, run_grid
from matrix.intake.config import Axes, axis_version, check_size, load_config
from matrix.lock import package_name
from matrix.probe import Prober
from matrix.progress import plural
from matrix.repro import Runnable


def run(args: argparse.Namespace) -> int:
    config = load_config()
    pins = _pins(args.pin)
    runnables = load_repros(args.repro, config)
    used = {name for each in runnables for name in (*each.repro.packages, each.repro.package)}
    for name in pins.keys() - used - {"python", *config.axes}:
        raise InputError(f"--pin: no repro depends on {name}; {suggest(name, sorted(used))}")
    axes = config.axes | pins
    check_size(axes, "the axes")

    grid = Grid(axes=axes, today=args.today, sample=args.sample)
    if args.together:
        # A repro of a package that is no axis needs its own releases of it.
        runnables = [r for r in runnables if args.repro or r.repro.package in axes] or runnables
        every = {each for runnable in runnables for each in runnable.repro.dependencies}
        grid = replace(grid, extra=tuple(sorted(every)))
    with open_prober(args, config) as (prober, console):
        requests = run_with_progress(prober, console, grid, runnables)
    if args.no_table and not args.fail_on_regression:
        return FOUND

    from matrix.cli.matrix_reports import report_run  # a nox session does without it

    return report_run(args, prober, [each.repro for each in runnables], requests)


def run_with_progress(
    prober: Prober, console: Console, grid: Grid, runnables: Sequence[Runnable]
) -> dict[str, set[str]]:
    before = sum(prober.ledger.new)
    requests = run_grid(
        prober,
        grid,
        runnables,
        lambda done, total: console.status(f"{done:,} of {total:,} runs done"),
    )
    new = sum(prober.ledger.new) - before
    ran = plural(new, "new run") if new else "nothing new to run"
    console.say(f"{plural(len(runnables), 'repro')}: {ran}")
    return requests


def _pins(texts: Sequence[str]) -> Axes:
    pins: Axes = {}
    for text in texts:
        given, equals, version = text.partition("==")
        if not equals:
            raise InputError(f"--pin: {text!r} is no pin; write NAME==VERSION or NAME==latest")
        name = package_name(given.strip(), "--pin")
        pins[name] = (*pins.get(name, ()), axis_version(name, version.strip(), "--pin"))
    return pins
