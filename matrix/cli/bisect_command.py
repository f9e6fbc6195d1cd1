"""The `bisect` command: its flags and its entry point."""

from collections.abc import Sequence
from pathlib import Path

from matrix.cli.boundary import EXIT_FAILED, EXIT_OK, Parser, guarded
from matrix.cli.console import Console
from matrix.cli.options import (
    add_commits,
    add_models,
    add_reports,
    add_running,
    add_version,
    add_with,
    given,
    split_command,
)

_USAGE = """\
bisect --repro FILE [--good V] [--bad V] [options]
       bisect --repro FILE --good-env FILE --bad-env FILE [options]
       bisect --with . --repro tests --good-env HEAD:uv.lock --bad-env uv.lock
       bisect --package NAME [options] -- COMMAND..."""


def parser() -> Parser:
    root = Parser(
        prog="bisect",
        usage=_USAGE,
        description="Find the releases that broke or fixed a script, by running it on real wheels.",
        epilog="Exit: 0 found a change, 1 found none, 2 bad input, 3 network or disk, 4 our bug.",
    )
    add_version(root)
    add = root.add_argument_group("most used").add_argument
    add(
        "--repro",
        metavar="FILE",
        help="a script, a report, a notebook, a model, a folder of tests or one test; - for stdin",
    )
    add(
        "--package",
        metavar="NAME",
        help="the package whose releases are searched (default: the repro's first dependency)",
    )
    add("--good", metavar="V", help="a release that passes")
    add("--bad", metavar="V", help="a release that shows the bug")
    add = root.add_argument_group("the answer").add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="for programs")
    add("--markdown", action="store_true", help="as a comment for the upstream issue")

    add = root.add_argument_group("what counts as the bug").add_argument
    add("--case", metavar="NAME", help="run one named case of the repro or suite")
    add("--match", metavar="REGEX", help="only a failure that matches is the bug")
    add("--fail-if-output", metavar="REGEX", help="output that matches is the bug")
    add("--repeat", type=int, metavar="N", help="runs for each release, if the bug is rare")
    add("--timeout", type=float, metavar="S", help="seconds per run, or per test (default: 300)")

    add = root.add_argument_group("for a slowdown, a leak or a score").add_argument
    add(
        "--measure",
        metavar="WHAT",
        help="time, memory, a model's compile-time or run-time, or a REGEX for a printed number",
    )
    add("--higher-is-better", action="store_true", help="treat a larger number as better")
    add("--count-imports", action="store_true", help="time the script's imports too")
    add(
        "--threshold",
        type=float,
        metavar="RATIO",
        help="the smallest change that counts (default: 1.15)",
    )
    add_reports(root)
    add_models(root)

    add = (searched := root.add_argument_group("which releases to search")).add_argument
    add("--from", dest="first", metavar="V", help="the oldest release to consider")
    add("--to", dest="last", metavar="V", help="the newest release to consider")
    add_with(searched)
    add("--python", metavar="X.Y", help="default: the one that runs this tool")
    add("--pre", action="store_true", help="include pre-releases")
    add("--all", action="store_true", help="test every release in the range")
    add("--today", action="store_true", help="resolve as a plain install would now")
    add(
        "--good-env",
        type=Path,
        metavar="FILE",
        help="a pip freeze or a lock file that works; REV:FILE reads it from git",
    )
    add("--bad-env", type=Path, metavar="FILE", help="the same, for an environment that fails")

    add_commits(root).add_argument(
        "--nightly", action="store_true", help="narrow it to two nightlies"
    )

    add_running(root)
    return root


def main(argv: Sequence[str] | None = None) -> int:
    flags, rest = split_command(argv)

    def command(console: Console) -> int:
        keywords = given(parser().parse_args(flags))
        as_json, as_markdown = keywords.pop("json"), keywords.pop("markdown")

        from matrix import api  # The import is late so that --help stays fast.

        answer = api.bisect(**keywords, command=rest, progress=console)
        if as_json:
            console.answer(answer.json())
        else:
            console.answer(answer.markdown() if as_markdown else answer)
        return EXIT_OK if answer.found else EXIT_FAILED

    return guarded("bisect", command)
