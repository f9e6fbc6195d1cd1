"""The `matrix` command: its subcommands' flags. Their implementations are in subcommands.py."""

import argparse
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from matrix.cli.boundary import Parser, guarded
from matrix.cli.console import Console
from matrix.cli.options import (
    add_commits,
    add_models,
    add_reports,
    add_results,
    add_running,
    add_sources,
    add_version,
    add_with,
    given,
    split_command,
)


def time(text: str) -> datetime:
    """Parse an ISO timestamp. argparse shows this function's name in its error message."""
    return datetime.fromisoformat(text)


def parser() -> Parser:
    root = Parser(prog="matrix", description="Run repros on a grid of wheels, and report on them.")
    add_version(root)
    commands = root.add_subparsers(required=True, metavar="COMMAND", parser_class=Parser)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        subparser.set_defaults(command=name)
        return subparser

    def add_repros(subparser: argparse.ArgumentParser, summary: str) -> None:
        subparser.add_argument(
            "--repro", dest="repros", metavar="FILE", action="append", help=summary
        )

    def add_selection(subparser: argparse.ArgumentParser) -> None:
        add = subparser.add_argument
        add("--shipped", action="store_true", help="the repros that come with stackmatrix")
        add(
            "--tag",
            dest="tags",
            metavar="TAG",
            action="append",
            help="only the repros with this tag",
        )
        add(
            "--without",
            metavar="PACKAGE",
            action="append",
            help="skip the repros that need this package",
        )

    def add_grid(subparser: argparse.ArgumentParser) -> None:
        add_repros(subparser, "only this one; a suite runs only when named")
        add_selection(subparser)
        add = subparser.add_argument
        add(
            "--pin",
            metavar="NAME==V",
            action="append",
            default=[],
            help="a version to run on; repeat it for more",
        )
        add("--sample", type=int, metavar="N", help="a fixed sample of each suite's cases")

    run = command("run", "run the repros on the grid in pyproject.toml")
    add_grid(run)
    add_with(run)
    add = run.add_argument
    add("--only", metavar="GLOB", nargs="+", action="extend", help="a suite's operators or cases")
    add("--today", action="store_true", help="resolve as a plain install would now")
    add("--together", action="store_true", help="one environment for all the repros' packages")
    add(
        "--fail-on-regression", action="store_true", help="exit 1 if a later release breaks a repro"
    )
    add("--fail-on-bug", action="store_true", help="exit 1 if any run shows a bug")
    add("--no-table", action="store_true", help="print only the count of runs")
    add("--explain", action="store_true", help="find a failing model's nodes too, for the site")
    add("--latency", action="store_true", help="also time a model on each release where it works")
    add_models(run)
    add_running(run)

    compare = command("compare", "find what broke between two builds, with a script for each")
    add = compare.add_argument
    add("package", metavar="PACKAGE", help="like apache-tvm")
    add("old", metavar="OLD", help="a version, latest, nightly, a wheel, or with --git any ref")
    add("new", metavar="NEW", help="the build to check, named in the same way")
    add(
        "--only",
        metavar="GLOB",
        nargs="+",
        action="extend",
        help="operators or cases, like 'Reduce*'",
    )
    add(
        "--skip", metavar="SOURCE", nargs="+", action="extend", help="onnx, repros, torch or models"
    )
    add("--out", type=Path, metavar="DIR", help="for the scripts (default: under .matrix/compare)")
    add("--backend", metavar="FILE", action="append", help="your own file that runs a model")
    add = compare.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="for programs")
    add("--markdown", action="store_true", help="for a release vote or a CI job's summary")
    add_commits(compare)
    add_running(compare)

    try_patch = command("try", "say what a patch fixes, and what it breaks")
    try_patch.set_defaults(command="try_patch")
    add = try_patch.add_argument
    add(
        "--patch",
        type=Path,
        metavar="FILE",
        required=True,
        help="a diff or a commit mail; - for stdin",
    )
    add("--package", metavar="NAME", help="the one that it changes (default: by its paths)")
    add("--json", action="store_true", help="the patched cells that are fixed, broke or changed")
    add_grid(try_patch)
    add_models(try_patch)
    add_running(try_patch)

    def pinned_command(name: str, summary: str, repro_help: str) -> argparse.ArgumentParser:
        subparser = command(name, summary)
        subparser.add_argument("--repro", metavar="FILE", required=True, help=repro_help)
        subparser.add_argument(
            "--pin",
            metavar="NAME==V",
            action="append",
            required=True,
            help="the release on which it fails",
        )
        add_models(subparser)
        add_running(subparser)
        return subparser

    explain = pinned_command(
        "explain",
        "name the nodes of a model that are at fault",
        "FILE.onnx, FILE.pt2 or hf://OWNER/NAME/FILE",
    )
    explain.add_argument(
        "--seconds", type=float, metavar="S", help="for faults behind the first (default: 120)"
    )
    explain.add_argument("--json", action="store_true", help="an object for each of those nodes")

    add = pinned_command(
        "shrink", "cut a model or a script down to a small repro", "a model, a script or a report"
    ).add_argument
    add("--out", type=Path, metavar="FILE", help="default: small.py, or the next free name")
    add("--good", metavar="V", help="a release that passes (default: search for them)")
    add("--case", metavar="NAME", help="the case to shrink, if --repro is a suite")

    shell = pinned_command(
        "shell",
        "open a shell with a repro and some versions installed, or run what follows --",
        "the repro to have at hand",
    )
    add_with(shell)
    shell.add_argument("--today", action="store_true", help="resolve as a plain install would now")

    ranges = command("ranges", "test your project's declared ranges, release by release")
    add = ranges.add_argument
    add("--repro", metavar="PATH", help="its tests (default: tests/)")
    add_with(ranges)
    add("--package", dest="packages", metavar="NAME", action="append", help="only this dependency")
    add("--python", metavar="X.Y", help="default: the one that runs this tool")
    add("--all", action="store_true", help="run every release, and not a sample of them")
    add("--floors", action="store_true", help="check only the lower bounds, and print their edit")
    add("--timeout", type=float, metavar="S", help="seconds per test (default: 300)")
    add("--fail-on-bug", action="store_true", help="exit 1 if a declared release fails")
    add("--json", action="store_true", help="for programs")
    add_running(ranges)

    init = command("init", "set your repository up to test its dependencies and publish a page")
    add_with(init)
    init.add_argument(
        "--from",
        dest="install",
        metavar="SOURCE",
        help="where CI installs stackmatrix from (default: where this copy came from)",
    )
    add_sources(init)

    new = command("new", "write a report's or a model's script into repros/, to read and edit")
    add = new.add_argument
    add(
        "report",
        metavar="REPORT",
        help="Markdown, a mail, plain text, a notebook, a model or a suite; - for stdin",
    )
    add("--name", help="default: the report's file name")
    add("--case", metavar="NAME", help="write this case of a suite as a script of its own")
    add("--package", metavar="NAME", help="the one that it is about")
    add(
        "--with",
        dest="requirements",
        metavar="NAME",
        action="append",
        help="a package that it needs",
    )
    add_reports(new)
    add_models(new)
    add_running(new)

    show = command("show", "print the stored results")
    add_repros(show, "only this one")
    show.add_argument("--all", action="store_true", help="list every operator, and every test")
    show.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML there")
    add = show.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="an object for each repro, case and environment")
    add("--csv", action="store_true", help="a row for each")
    add("--markdown", action="store_true", help="for the summary of a CI job")
    add_results(show)

    summary = command("summary", "say what is broken, and what is new")
    add = summary.add_argument
    add("--since", type=time, metavar="TIME", help="compare with then, like 2026-12-01T08:00")
    add("--site", type=Path, metavar="DIR", help="also render the site there")
    add_results(summary)

    add_selection(command("repros", "list the repros, with their tags"))

    site = command("site", "render the static site")
    site.add_argument(
        "--out", type=Path, default=Path("site/public"), metavar="DIR", help="default: %(default)s"
    )
    site.add_argument("--url", help="where it will be served, for the links in its feed")
    add_results(site)

    recommend = command("recommend", "print tested versions as a requirements file")
    add_repros(recommend, "a repro that must pass (default: take the fewest known bugs)")
    add = recommend.add_argument
    add(
        "--with",
        dest="requirements",
        metavar="REQ",
        action="append",
        help="a limit, like 'torch<2.10'",
    )
    add("--platform", metavar="NAME", help="like macos-arm64 (default: this machine's)")
    add_results(recommend)

    cache = command("cache", "show the cached environments")
    cache.add_argument("--prune", action="store_true", help="remove those that are not in use")
    cache.add_argument("--disk-budget", metavar="SIZE", help="with --prune, keep this much")
    add_results(cache)

    plan = command("plan", "print the schedule's jobs as JSON, with `latest` settled")
    add_sources(plan)

    job = command("job", "run one job of the plan")
    job.add_argument("planned", metavar="JSON", help="one element of what `matrix plan` printed")
    add_running(job)

    add_running(command("triage", "narrow each stored break and fix down to its release"))

    merge = command("merge", "copy other stores into this one")
    merge.add_argument("stores", type=Path, nargs="*", metavar="DIR")
    merge.add_argument(
        "--fail-on-regression", action="store_true", help="exit 1 if they bring a new one"
    )
    add_results(merge)
    return root


def main(argv: Sequence[str] | None = None) -> int:
    def command(console: Console) -> int:
        flags, rest = split_command(argv)
        shell = flags[:1] == ["shell"]  # For any other subcommand, `--` only ends the flags.
        keywords = given(parser().parse_args(flags if shell else argv))
        keywords |= {"words": rest} if shell else {}

        from matrix.cli import subcommands  # The import is late so that --help stays fast.

        code: int = getattr(subcommands, keywords.pop("command"))(
            console, **keywords, progress=console
        )
        return code

    return guarded("matrix", command)
