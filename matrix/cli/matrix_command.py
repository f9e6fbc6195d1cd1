"""`matrix`: its subcommands and their flags. Each is imported only when it is asked for."""

import argparse
import importlib
from collections.abc import Sequence
from pathlib import Path

from matrix.cli.boundary import Parser, guarded
from matrix.cli.options import add_results, add_running, add_sources, positive


def parser() -> Parser:
    made = Parser(prog="matrix", description="Run repros on a grid of wheels, and report on them.")
    commands = made.add_subparsers(required=True, metavar="COMMAND", parser_class=Parser)

    def command(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        added.set_defaults(module=module, function=name)
        return added

    def repros(added: argparse.ArgumentParser, summary: str) -> None:
        added.add_argument("--repro", metavar="FILE", action="append", default=[], help=summary)

    run = command("run", "matrix_run", "run the repros on the grid in pyproject.toml")
    repros(run, "only this one; a suite runs only when named")
    add = run.add_argument
    add(
        "--pin",
        metavar="NAME==V",
        action="append",
        default=[],
        help="replace that axis; repeat it for several versions",
    )
    add("--today", action="store_true", help="resolve as a plain install would now")
    add("--together", action="store_true", help="one environment for all the repros' packages")
    add("--sample", type=positive(int), metavar="N", help="a fixed sample of each suite's cases")
    add(
        "--fail-on-regression", action="store_true", help="exit 1 if a later release breaks a repro"
    )
    add("--no-table", action="store_true", help="print only the count of runs")
    add_running(run)

    show = command("show", "matrix_reports", "print the stored results")
    repros(show, "only this one")
    show.add_argument("--all", action="store_true", help="list every operator of a suite")
    add = show.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="an object for each repro, case and environment")
    add("--csv", action="store_true", help="a row for each")
    add_results(show)

    site = command("site", "matrix_reports", "render the static site")
    site.add_argument(
        "--out", type=Path, default=Path("site/public"), metavar="DIR", help="default: %(default)s"
    )
    add_results(site)

    recommend = command("recommend", "matrix_reports", "print a tested lock as a requirements file")
    repros(recommend, "a repro that must pass (default: take the fewest known bugs)")
    add = recommend.add_argument
    add(
        "--with",
        dest="extra",
        metavar="REQ",
        action="append",
        default=[],
        help="a limit, like 'torch<2.10'",
    )
    add("--platform", metavar="NAME", help="like macos-arm64 (default: this machine's)")
    add_results(recommend)

    cache = command("cache", "matrix_cache", "show the cached environments")
    cache.add_argument("--prune", action="store_true", help="remove those that are not in use")
    cache.add_argument("--disk-budget", metavar="SIZE", help="with --prune, keep this much")
    add_results(cache)

    plan = command(
        "plan", "matrix_schedule", "print the schedule's jobs as JSON, with `latest` settled"
    )
    add_sources(plan)

    job = command("job", "matrix_schedule", "run one job of the plan")
    job.add_argument("job", metavar="JSON", help="one element of what `matrix plan` printed")
    add_running(job)

    add_running(
        command(
            "triage", "matrix_schedule", "bisect the transitions that are still wide or unchecked"
        )
    )

    merge = command("merge", "matrix_schedule", "copy other stores into this one")
    merge.add_argument("stores", type=Path, nargs="*", metavar="DIR")
    merge.add_argument(
        "--fail-on-regression", action="store_true", help="exit 1 if they bring a new one"
    )
    add_results(merge)
    return made


def main(argv: Sequence[str] | None = None) -> int:
    def command() -> int:
        args = parser().parse_args(argv)
        module = importlib.import_module(f"matrix.cli.{args.module}")
        code: int = getattr(module, args.function)(args)
        return code

    return guarded("matrix", command)
