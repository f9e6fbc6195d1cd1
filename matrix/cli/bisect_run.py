"""`bisect`: check the flags, search, and print the answer."""

import argparse
import shlex
from dataclasses import replace
from pathlib import Path

from matrix.cli.boundary import FOUND, NOT_FOUND
from matrix.cli.console import Console, print_lines
from matrix.cli.searching import make_search
from matrix.cli.wiring import open_prober
from matrix.errors import InputError
from matrix.files import digest
from matrix.intake import script
from matrix.intake.config import Config, axis_version, load_config
from matrix.intake.freeze import read_pair
from matrix.intake.tables import checked_pattern
from matrix.lock import (
    Versions,
    exact_version,
    package_name,
    parse_requirement,
    parse_version,
    version_key,
)
from matrix.probe import Prober
from matrix.redact import redact
from matrix.report.answer_json import answer_json
from matrix.report.answer_markdown import answer_markdown
from matrix.report.answer_terminal import answer_lines
from matrix.repro import Repro, Runnable
from matrix.search import suspects
from matrix.search.answer import Answer, Transition
from matrix.search.bisection import Search, bisect
from matrix.search.candidates import Scope
from matrix.search.culprit import find_culprit

_REPEATS_FOR_GARBAGE = 5

# Flag -> its name in the namespace. These choose releases, which two given environments settle.
_RANGE_FLAGS = {
    "--package": "package",
    "--good": "good",
    "--bad": "bad",
    "--from": "first",
    "--to": "last",
    "--with": "extra",
    "--all": "all",
    "--today": "today",
}
# All that decide the answer, for the command that reruns it.
_RERUN_FLAGS = _RANGE_FLAGS | {
    f"--{name.replace('_', '-')}": name
    for name in (
        "case",
        "match",
        "fail_if_output",
        "timeout",
        "repeat",
        "python",
        "pre",
        "good_env",
        "bad_env",
    )
}


def run(args: argparse.Namespace) -> int:
    _check(args)
    config = load_config()
    runnable = _runnable(args, config)
    python = axis_version("python", args.python or runnable.repro.default_python(), "--python")
    if args.git:
        suspects.check_clone(args.git)

    with open_prober(args, config) as (prober, console):
        backend = prober.workshop.sources.torch_backend
        files = read_pair(args.good_env, args.bad_env, python, backend) if args.good_env else None
        if runnable.inferred and not files:
            console.say(f"no header, so installing: {', '.join(runnable.repro.dependencies)}")
        search = _search(args, prober, console, runnable, python)
        if files:
            answer = find_culprit(search, *files, python, pre=args.pre)
        else:
            answer = _bisect(args, search, prober, python)
            if answer.repro.repeat == 1 and answer.rests_on_luck:
                args.repeat = _REPEATS_FOR_GARBAGE
                console.say(f"the error shows uninitialised memory, so --repeat {args.repeat}")
                search = _search(args, prober, console, runnable, python)
                answer = _bisect(args, search, prober, python)
    if args.git:
        ranked = (_with_suspects(each, args.git, answer.repro) for each in answer.transitions)
        answer = replace(answer, transitions=tuple(ranked))
    answer = replace(answer, case=args.case, notes=(*runnable.notes, *answer.notes))

    if args.json:
        print(answer_json(answer))
    elif args.markdown:
        print(answer_markdown(answer, _rerun_command(args, answer.repro), runnable.side_files))
    else:
        print_lines(answer_lines(answer))
    return FOUND if answer.found else NOT_FOUND


def _check(args: argparse.Namespace) -> None:
    if bool(args.repro) == any(args.command[:1]):
        raise InputError("give either --repro FILE, or --package NAME and a command after `--`")
    if bool(args.good_env) != bool(args.bad_env):
        raise InputError("--good-env and --bad-env go together; give both")
    if args.good_env:
        if clash := next((flag for flag, key in _RANGE_FLAGS.items() if getattr(args, key)), None):
            raise InputError(
                f"{clash} cannot go with --good-env, as the files decide; leave it out"
            )
    elif args.command and not args.package:
        raise InputError("a command needs --package NAME, the package whose releases to search")
    for flag in ("--good", "--bad", "--from", "--to"):
        if text := getattr(args, _RANGE_FLAGS[flag]):
            setattr(args, _RANGE_FLAGS[flag], parse_version(text, flag))
    if args.good and args.bad and version_key(args.good) == version_key(args.bad):
        raise InputError(f"--good and --bad are both {args.good}; name two releases")
    if args.first and args.last and version_key(args.first) > version_key(args.last):
        raise InputError(
            f"the range is empty: --from {args.first} is after --to {args.last}; swap them"
        )
    args.package = args.package and package_name(args.package, "--package")
    args.requirements = [parse_requirement(text, "--with") for text in args.extra]
    for requirement in args.requirements:
        if requirement.name == "python":
            raise InputError("--with takes packages; choose the Python with --python X.Y")
    checked_pattern(args.match or "", "--match")
    checked_pattern(args.fail_if_output or "", "--fail-if-output")


def _runnable(args: argparse.Namespace, config: Config) -> Runnable:
    given = [*filter(None, [args.package]), *(each.name for each in args.requirements)]
    if args.command:
        repro = Repro(
            name=Path(args.command[0]).name if len(args.command) == 1 else "the command",
            text="",
            code=digest(args.command),
            dependencies=(*given[:1], *["pytest"] * ("pytest" in args.command[:3])),
        )
        return Runnable(repro=repro, command=args.command)
    path = script.find(args.repro, config.repros)
    pinned = {each.name for each in args.requirements if exact_version(each)} - {args.package}
    runnable = script.load(path, given, pinned=pinned, infer=not args.good_env)
    if runnable.repro.suite and not args.case:
        raise InputError(f"{path} is a suite; choose one of its cases with --case NAME")
    return runnable


def _search(
    args: argparse.Namespace, prober: Prober, console: Console, runnable: Runnable, python: str
) -> Search:
    """The flags decide this search's verdicts. The store keeps the header as it was written."""
    written = runnable.repro
    repro = replace(
        written,
        failure=(args.match,) if args.match else written.failure,
        fail_if_output=args.fail_if_output or written.fail_if_output,
        timeout=args.timeout or written.timeout,
        repeat=args.repeat or written.repeat,
    )
    # Without the pattern, a later reader would take a script that only prints for a pass.
    stored = replace(written, fail_if_output=repro.fail_if_output)
    makes_cells = not runnable.command and not args.good_env
    return make_search(
        prober,
        console,
        replace(runnable, repro=repro),
        stored if makes_cells else None,
        case=args.case,
        python=python,
    )


def _bisect(args: argparse.Namespace, search: Search, prober: Prober, python: str) -> Answer:
    repro, index = search.runnable.repro, prober.workshop.index
    package = args.package or repro.package
    if not package:
        raise InputError(f"{repro.name} depends on no package; name one with --package NAME")
    if package == repro.cases_from:
        raise InputError(
            f"{repro.name} takes its cases from {package}, whose releases may give one name to "
            f"different tests; hold it with --with {package}==VERSION, and search another package"
        )
    if not repro.allows_python(python):
        raise InputError(
            f"{repro.name} needs Python {repro.requires_python}; choose one with --python"
        )

    pins: Versions = {}
    extra = []
    for requirement in args.requirements:
        version = exact_version(requirement)
        if version and requirement.name != package:
            version = index.require(requirement.name, version, python).version
            if pins.setdefault(requirement.name, version) != version:
                raise InputError(f"--with pins {requirement.name} twice; keep one")
        if requirement.name not in pins or requirement.extras:
            index.releases(requirement.name, python)  # an unknown name is said at once
            if str(requirement) not in repro.dependencies:
                extra.append(str(requirement))
    good, bad = (v and index.require(package, v, python).version for v in (args.good, args.bad))
    base = replace(repro.request(python, today=args.today), pins=pins, extra=tuple(sorted(extra)))
    scope = Scope(
        package=package,
        good=good,
        bad=bad,
        first=args.first,
        last=args.last,
        within=base.wanted,
        pre=args.pre,
        everything=args.all,
    )
    return bisect(search, base, scope)


def _with_suspects(transition: Transition, clone: Path, repro: Repro) -> Transition:
    if transition.innocent:
        return transition
    ends = transition.package, transition.before, transition.after
    sides = transition.old.judgement, transition.new.judgement
    runs = [side.observation for side in sides if side.observation and side.verdict != "pass"]
    return replace(transition, suspects=suspects.find_suspects(clone, *ends, repro.text, runs))


def _rerun_command(args: argparse.Namespace, repro: Repro) -> str:
    words = ["bisect", *["--repro", repro.origin] * bool(args.repro)]
    for flag, key in _RERUN_FLAGS.items():
        given = getattr(args, key)
        for value in given if isinstance(given, list) else [given] * bool(given):
            text = value.name if isinstance(value, Path) else str(value)
            words += (
                [flag] if value is True else [f"{flag}={text}"] if text[0] == "-" else [flag, text]
            )
    words += [f"--env={text.partition('=')[0]}" for text in args.env]
    words += [f"--find-links={Path(location).name}" for location in args.find_links]
    words += ["--", *args.command] * bool(args.command)
    return redact(shlex.join(words))
