"""Flags that several commands share. Nothing here may be slow to import."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matrix import __version__


def add_version(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--version", action="version", version=f"%(prog)s (stackmatrix) {__version__}"
    )


def add_results(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--results",
        type=Path,
        default=Path(".matrix/results"),
        metavar="DIR",
        help="where results are stored (default: %(default)s)",
    )


def add_sources(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("wheels").add_argument
    add(
        "--index-url",
        metavar="URL",
        help="the package index (default: UV_DEFAULT_INDEX or PIP_INDEX_URL)",
    )
    add("--find-links", metavar="DIR", action="append", default=[], help="wheels that you built")
    add("--nightly-index", metavar="URL", help="another index of nightly builds")
    add("--offline", action="store_true", help="use only what is cached")
    add("--refresh", action="store_true", help="ask the index again for the newest releases")
    add("--torch-backend", choices=["cpu"], help="take torch from PyTorch's CPU index")
    add("--disk-budget", metavar="SIZE", help="the space for all environments (default: 40GB)")


def add_running(parser: argparse.ArgumentParser) -> None:
    add_results(parser)
    add_sources(parser)
    add = parser.add_argument_group("running").add_argument
    add("--jobs", "-j", type=int, metavar="N", help="runs at once (default: all cores)")
    add("--scheduler", metavar="ADDRESS", help="run on a Dask cluster, like tcp://host:8786")
    add("--rerun", action="store_true", help="run again, and replace the stored results")
    add(
        "--max-runs",
        type=int,
        metavar="N",
        help="most runs of one release, for a flaky bug (default: 200)",
    )
    add("--no-fork", action="store_true", help="give every run a fresh process")
    add("--sandbox", action="store_true", help="confine your own scripts too, like reports")
    add("--no-sandbox", action="store_true", help="run reports and patches with your own rights")
    add(
        "--env",
        metavar="NAME[=VALUE]",
        action="append",
        default=[],
        help="pass an environment variable to the runs",
    )
    add("--memory", metavar="SIZE", help="most memory for a run (default: divided among the jobs)")


def add_with(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--with",
        dest="requirements",
        metavar="REQ|PATH",
        action="append",
        help="another requirement, or your project, like . or '.[onnx]'",
    )


def split_command(argv: Sequence[str] | None) -> tuple[list[str], list[str]]:
    """Split the arguments at `--` into the flags and the command that follows."""
    words = list(sys.argv[1:] if argv is None else argv)
    split = words.index("--") if "--" in words else len(words)
    return words[:split], words[split + 1 :]


def add_reports(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for a report").add_argument
    add("--block", type=int, metavar="N", help="which code block to run, if there are several")
    add(
        "--shim",
        type=Path,
        nargs="*",
        action="extend",
        metavar="FILE",
        help="add shims for renamed APIs, and run FILE before the script",
    )
    add("--no-shim", action="store_true", help="do not add shims for renamed APIs")


def add_commits(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    add = (group := parser.add_argument_group("to find the commit")).add_argument
    add("--git", type=Path, metavar="PATH", help="a clone of the package's repository")
    add(
        "--ref",
        dest="refs",
        metavar="V=REF",
        action="append",
        help="the commit of a release with no tag",
    )
    add("--tries", type=int, metavar="N", help="commits to try (default: 20)")
    add("--build", action="store_true", help="bisect the commits by building them")
    add("--build-command", metavar="CMD", help="your own build, which must leave a wheel")
    return group


def add_models(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for a model").add_argument
    add("--backend", metavar="FILE", action="append", help="your own file that runs a model")
    add(
        "--shape",
        dest="shapes",
        metavar="NAME=1x128",
        action="append",
        help="the shape of an input, or one named size",
    )
    add("--inputs", type=Path, metavar="FILE.npz", help="real inputs (default: seeded ones)")
    add("--tolerance", type=float, metavar="X", help="relative (default: 0.001 for float32)")
    add(
        "--dynamic",
        action="store_true",
        help="keep the model's dynamic dimensions",
    )


def given(args: argparse.Namespace) -> dict[str, Any]:
    """Return the flags that are not None, as keywords for the API, which uses the same names."""
    return {key: value for key, value in vars(args).items() if value is not None}
