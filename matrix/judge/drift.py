"""Recognise API drift: the script itself uses a name that the release does not have. Pure."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from matrix.core import ecosystem
from matrix.core.observation import Observation, Raised
from matrix.core.utils.text import plain
from matrix.judge.chains import Chain, causes, raised_by_script
from matrix.judge.printed import relevant_lines
from matrix.judge.signature import script_line

_MISSING = {
    re.compile(r"No module named '([\w.]+)'"): r"\1",
    re.compile(r"cannot import name '(\w+)' from '([\w.]+)'"): r"\2.\1",
    re.compile(r"module '([\w.]+)' has no attribute '(\w+)'"): r"\1.\2",
    re.compile(r"([\w.]+)\(\) got an unexpected keyword argument '(\w+)'"): r"\1(\2=)",
    re.compile(r"type object '(\w+)' has no attribute '(\w+)'"): r"\1.\2",
    re.compile(r"`(\w+\.[\w.]+)` (was|has been) removed"): r"\1",
    re.compile(r"'(?!NoneType)([A-Z]\w*)' object has no attribute '(\w+)'"): r"\1.\2",
    re.compile(r"`(\w+)` (was|has been) removed"): r".\1",  # The dot marks it as an attribute.
}
_BARE_ATTRIBUTE = {re.compile(r"AttributeError: (\w+)($|\. Did you mean)"): r".\1"}
_KINDS = {"ImportError", "ModuleNotFoundError", "AttributeError", "TypeError"}
# This matches a frame as Python prints it, or as pytest does.
_PRINTED_FRAME = re.compile(
    r'^ +File "(?!<frozen)(.+)", line \d+, in (?!__getattr__|import_module)|^(\S+):\d+: \w+Error$',
    re.MULTILINE,
)


class Drift(NamedTuple):
    name: str
    provider: str = ""
    """The package and version that provide the first part of the name, if known."""


def missing_name(kind: str, message: str) -> str:
    """Return the name that an exception says is missing, or an empty string.

    >>> missing_name("ImportError", "cannot import name 'arith' from 'tvm' (tvm/__init__.py)")
    'tvm.arith'
    """
    if kind in _KINDS:
        for pattern, name in _MISSING.items():
            if match := pattern.match(message):
                return match.expand(name)
    return ""


def drift_in(chain: Chain) -> Drift | None:
    for error in (*filter(raised_by_script, causes(chain)), *_in_parsed_source(chain)):
        if name := error.missing or missing_name(error.type, error.message):
            return Drift(name, error.provider)
    return None


def printed_drift(run: Observation, unless: str = "") -> Drift | None:
    """Find drift in the output of a run whose caught exceptions were not recorded.

    A command is such a run. Text that matches the pattern `unless` is ignored.
    """
    if run.caught is not None or run.signal or run.stopped:
        return None
    script_errors = [error for error in run.errors if raised_by_script(error)]
    if any(error.type != "SystemExit" and error not in script_errors for error in run.errors[:1]):
        return None
    exits = all(error.type == "SystemExit" for error in run.errors[:1])
    output = plain(f"{run.stdout}\n{run.stderr}") if exits else ""
    frames = list(_PRINTED_FRAME.finditer(output))
    if frames and "site-packages" in frames[-1][0]:
        return None
    patterns = _MISSING | _BARE_ATTRIBUTE if frames else _MISSING
    gave_up = exits or script_line(run.frames).startswith("raise")
    lines = [
        *map(str, script_errors if gave_up else script_errors[:1]),
        *relevant_lines(output[frames[-1].end() if frames else 0 :]),
    ]
    for line in lines:
        rest = re.sub(unless, "", line) if unless else line
        for pattern, name in patterns.items():
            if match := pattern.search(rest):
                return Drift(match.expand(name))
    return None


def _in_parsed_source(errors: tuple[Raised, ...]) -> Iterator[Raised]:
    """Yield the errors that arose while a package evaluated the script's source itself.

    Such errors have no frame of the script, though the script caused them.
    """
    for outer, error in pairwise(errors):
        evaluated = error.frames and error.frames[-1].file == ecosystem.PARSED_FILE
        if evaluated and re.search(ecosystem.POINTS_AT_SCRIPT, plain(outer.message)):
            yield error
