"""`matrix show`, `matrix site` and `matrix recommend`. They read the store, and run nothing."""

import argparse
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rich.text import Text

from matrix.cli.boundary import FOUND, NOT_FOUND
from matrix.cli.console import print_lines, warn
from matrix.errors import InputError
from matrix.intake import script
from matrix.intake.config import Config, load_config
from matrix.lock import PLATFORM, names_of, parse_requirement, spell
from matrix.probe import Prober
from matrix.progress import plural
from matrix.report import advice, export, terminal
from matrix.report.cells import Cell, Reader, Results
from matrix.report.changes import Finding, findings
from matrix.report.operators import supports
from matrix.report.recommend import best_stack
from matrix.report.wording import event
from matrix.repro import Repro
from matrix.store import Store

_NO_RESULTS = "no results yet; `matrix run` or `bisect` makes some"


def show(args: argparse.Namespace) -> int:
    config = load_config()
    reader = open_reader(args.results, config)
    names = _stored_names(args.repro, reader, config)
    results = (reader.results_of(each) for each in reader.repros if not names or each.name in names)
    cells = (cell for each in results for cell in each.cells)
    if args.json:
        sys.stdout.writelines(export.json_lines(cells))
    elif args.csv:
        sys.stdout.write(export.csv_text(cells))
    else:
        print_results(reader, results, every_operator=args.all)
    return FOUND


def report_run(
    args: argparse.Namespace,
    prober: Prober,
    repros: Sequence[Repro],
    requests: Mapping[str, set[str]],
) -> int:
    """The end of `matrix run`: the cells that it asked for, and the regressions among them."""

    def asked(cell: Cell) -> bool:
        others_build = cell.setting.builds and not prober.workshop.sources.find_links
        wanted = requests[cell.repro.name]
        return not others_build and any(r.request.id in wanted for r in cell.setting.resolutions)

    reader = Reader(prober.store, repros, prober.settings.id)
    results = [reader.results_of(repro) for repro in reader.repros if repro.name in requests]
    if not args.no_table:
        shown = [replace(each, cells=list(filter(asked, each.cells))) for each in results]
        print_results(reader, shown, every_operator=False)
    if not args.fail_on_regression:
        return FOUND
    found = (finding for each in results for finding in findings(reader, each, only=asked))
    regressions = [finding for finding in found if finding.transition.kind == "broke"]
    for finding in regressions:
        print(f"regression: {finding.after.label} {event(finding.transition)}", file=sys.stderr)
    return NOT_FOUND if regressions else FOUND


def print_results(reader: Reader, results: Iterable[Results], *, every_operator: bool) -> None:
    sections: list[Iterable[Text]] = []
    plain: list[Cell] = []
    changes: list[Finding] = []
    for each in results:
        plain += [cell for cell in each.cells if not cell.outcome]
        found = findings(reader, each)
        if each.repro.suite:
            for support in supports(each.cells):
                sections.append(terminal.support_lines(support, every_operator=every_operator))
            sections += [terminal.finding_lines(found)] * bool(found)
        else:
            changes += found
    if plain:
        width = shutil.get_terminal_size((120, 0)).columns
        sections[:0] = [
            terminal.grid_lines(plain, width),
            *[terminal.finding_lines(changes)] * bool(changes),
        ]
    print_lines(_joined(sections or [[Text(_NO_RESULTS)]]))


def _joined(sections: Sequence[Iterable[Text]]) -> Iterator[Text]:
    for number, section in enumerate(sections):
        yield from [Text()] * bool(number)
        yield from section


def site(args: argparse.Namespace) -> int:
    from matrix.report.site.render import render_site

    if args.out.exists() and not args.out.is_dir():
        raise InputError(f"--out: {args.out} is a file; name a folder")
    config = load_config()
    pages = render_site(open_reader(args.results, config), list(config.axes), args.out)
    print(f"{args.out / 'index.html'} and {plural(pages - 1, 'more page')}")
    return FOUND


def recommend(args: argparse.Namespace) -> int:
    config = load_config()
    limits = [str(parse_requirement(text, "--with")) for text in args.extra]
    reader = open_reader(args.results, config)
    chosen = _stored_names(args.repro, reader, config)
    if suite := next((each for each in reader.repros if each.suite and each.name in chosen), None):
        raise InputError(
            f"{suite.name} is a suite; choose repros, and see `matrix show` for suites"
        )
    platform = args.platform or PLATFORM
    stored = [c for each in reader.repros if not each.suite for c in reader.results_of(each).cells]
    here = [cell for cell in stored if cell.setting.view.platform == platform]
    cells = advice.usable_cells(reader, here)

    axes = list(config.axes)
    repros = chosen or advice.general_repros(cells, axes)
    stack = best_stack(cells, repros, axes=axes, limits=limits, strict=bool(chosen))
    if stack and not (chosen and (stack.doubts or stack.apart)):
        untested = set(names_of(limits)) - {"python", *stack.lock, *stack.versions}
        notes = [
            f"{name} was in none of these runs, so it is not pinned" for name in sorted(untested)
        ]
        notes += () if chosen else advice.uncounted(stack, cells, repros)
        sys.stdout.write(advice.requirements(stack, platform, notes))
        return FOUND

    if stack:
        lines = [f"no tested stack passes them all; the closest is {spell(stack.versions)}"]
        lines += advice.reasons(stack)
    elif here:
        within = f" within {', '.join(limits)}" if limits else ""
        subject = f"{', '.join(chosen)} was not" if chosen else "nothing was"
        lines = [f"{subject} run{within}; `matrix run --pin NAME==V` tests a version"]
    else:
        others = sorted({cell.setting.view.platform for cell in stored})
        lines = [
            f"nothing was run on {platform}; try --platform {others[0]}" if others else _NO_RESULTS
        ]
    print("\n".join(lines), file=sys.stderr)
    return NOT_FOUND


def open_reader(results: Path, config: Config) -> Reader:
    """Where a repro's file is at hand, its present header decides the verdicts."""
    store = Store(results, warn)
    at_hand: list[Repro] = []
    for stored in store.repros():
        places = (Path(stored.origin), config.folder / stored.origin, config.repros / stored.origin)
        if path := next(filter(os.path.isfile, places), None):
            try:
                at_hand.append(script.load(path, stored.packages).repro)
            except InputError as error:
                warn(f"{error} (using the stored header)")
    reader = Reader(store, at_hand)
    for name in reader.outdated:
        warn(f"{name} has changed since it ran, so its results are those of its earlier text")
    return reader


def _stored_names(given: Sequence[str], reader: Reader, config: Config) -> list[str]:
    """Results read without the file, so a name need only be in the store."""
    stored = [repro.name for repro in reader.repros]
    names = []
    for text in given:
        name = text if text in stored else Path(text).stem
        if name not in stored:
            script.find(text, config.repros)  # one that exists has merely not been run
        names.append(name)
    return names
