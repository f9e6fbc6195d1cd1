"""API drift: a name that the script itself asks for, and the release lacks. Pure."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from matrix import ecosystem
from matrix.judge.printed import remarkable
from matrix.judge.signature import script_line
from matrix.model.observation import Observation, Raised
from matrix.plumbing.text import plain

_Patterns = dict[re.Pattern[str], str]

_MISSING: _Patterns = {
    re.compile(r"No module named '([\w.]+)'"): r"\1",
    re.compile(r"cannot import name '(\w+)' from '([\w.]+)'"): r"\2.\1",
    re.compile(r"module '([\w.]+)' has no attribute '(\w+)'"): r"\1.\2",
    re.compile(r"([\w.]+)\(\) got an unexpected keyword argument '(\w+)'"): r"\1(\2=)",
    re.compile(r"type object '(\w+)' has no attribute '(\w+)'"): r"\1.\2",
    re.compile(r"`(\w+\.[\w.]+)` (was|has been) removed"): r"\1",
    re.compile(r"'(?!NoneType)([A-Z]\w*)' object has no attribute '(\w+)'"): r"\1.\2",
    re.compile(r"`(\w+)` (was|has been) removed"): r".\1",  # the dot tells it from a module
}
_UNOWNED = {re.compile(r"AttributeError: (\w+)($|\. Did you mean)"): r".\1"}
_KINDS = {"ImportError", "ModuleNotFoundError", "AttributeError", "TypeError"}
# A frame as Python prints it, or as pytest does.
_PRINTED_FRAME = re.compile(
    r'^ +File "(?!<frozen)(.+)", line \d+, in (?!__getattr__|import_module)|^(\S+):\d+: \w+Error$',
    re.MULTILINE,
)


class Drift(NamedTuple):
    name: str
    provider: str = ""
    """The package and version that hold the top of that name, where that is known."""


def missing_name(kind: str, message: str) -> str:
    """What an exception says is not there.

    >>> missing_name("ImportError", "cannot import name 'arith' from 'tvm' (tvm/__init__.py)")
    'tvm.arith'
    """
    if kind in _KINDS:
        for pattern, name in _MISSING.items():
            if found := pattern.match(message):
                return found.expand(name)
    return ""


def raised_drift(run: Observation) -> Drift | None:
    for error in (*filter(raised_by_script, _fatal(run.errors)), *_in_parsed_source(run.errors)):
        if name := error.missing or missing_name(error.type, error.message):
            return Drift(name, error.provider)
    return None


def printed_drift(run: Observation, said: str, source: str, unless: str = "") -> Drift | None:
    """For a command, or a script that caught the error and only printed it, or `said` it in an
    error of its own. What the pattern `unless` matches is not read."""
    if run.signal or run.stopped or run.errors[1:] or not all(map(raised_by_script, run.errors)):
        return None
    exits = all(error.type == "SystemExit" for error in run.errors)
    output = plain(f"{run.stdout}\n{run.stderr}") if exits else ""
    if frames := list(_PRINTED_FRAME.finditer(output)):
        if "site-packages" in frames[-1][0]:
            return None
        lines = [said, *remarkable(output[frames[-1].end() :])]
        return next(map(Drift, _names_in(lines, unless, _MISSING | _UNOWNED)), None)
    # With no traceback, the script must at least spell the name.
    words = set(re.findall(r"\w+", source))
    names = _names_in([said, *remarkable(output)], unless, _MISSING)
    return next((Drift(name) for name in names if _is_spelt(name, words)), None)


def _names_in(lines: list[str], unless: str, patterns: _Patterns) -> Iterator[str]:
    for line in lines:
        rest = re.sub(unless, "", line) if unless else line
        yield from (m.expand(name) for each, name in patterns.items() if (m := each.search(rest)))


def _is_spelt(name: str, words: set[str]) -> bool:
    """Every script says `.shape`, so a class that lacks it may have been asked by the package."""
    last = re.findall(r"\w+", name)[-1]
    return last in words and not (name[0].isupper() and last in ecosystem.COMMON_ATTRIBUTES)


def raised_by_script(error: Raised) -> bool:
    frames = [
        frame
        for frame in error.frames
        if frame.function != "__getattr__" and not frame.file.startswith("<frozen importlib")
    ]
    while frames and frames[-1].function == "import_module":
        frames.pop()
    return bool(frames) and frames[-1].origin == "script"


def _in_parsed_source(errors: tuple[Raised, ...]) -> Iterator[Raised]:
    """A package may evaluate the script's functions itself, and then has no frame of the script."""
    for outer, error in pairwise(errors):
        evaluated = error.frames and error.frames[-1].file == ecosystem.PARSED_FILE
        if evaluated and re.search(ecosystem.POINTS_AT_SCRIPT, plain(outer.message)):
            yield error


def _fatal(errors: tuple[Raised, ...]) -> Iterator[Raised]:
    """What was being handled matters only if the script then gave up: else it has a fallback."""
    for outer, error in zip((None, *errors), errors, strict=False):
        if outer and error.link == "context" and not _gave_up(outer):
            return
        yield error


def _gave_up(error: Raised) -> bool:
    surrender = re.match(r"raise\b|assert False\b|\w+\.fail\(", script_line(error.frames))
    return error.type == "SystemExit" or bool(surrender)
