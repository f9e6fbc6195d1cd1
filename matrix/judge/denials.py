"""Recognise operations that the sandbox denied, so that they are never taken for the bug. Pure."""

import re

from matrix.core.observation import Observation, Raised
from matrix.core.utils.text import one_line
from matrix.judge.chains import caught_chains, causes, split
from matrix.judge.machine import is_network_error
from matrix.judge.signature import normalise

_ERRNOS = {"EACCES", "EPERM", "EROFS", "EXDEV", "ENETUNREACH"}
# Native code and child processes raise no exception. They only print the system's error message.
_SYSTEM_MESSAGES = re.compile(
    r"(?m)^.*(Permission denied|Operation not permitted|Read-only file system|Network is unreach"
    r"|error number 13\b|name resolution|Name or service not known|not resolve host).*"
)


def fatal_denial(run: Observation) -> str:
    """Return the denial that made the run fail, or that it swallowed and so skipped its work."""
    chains = (*split(run.errors), *caught_chains(run)) if run.sandboxed else ()
    return next((str(e) for chain in chains for e in causes(chain) if _is_denial(e)), "")


def denials(run: Observation) -> dict[str, str]:
    """Return every denial that left a trace in the run, keyed by its normalised text."""
    if not run.sandboxed:
        return {}
    errors = (*run.errors, *(error for each in run.caught or () for error in each.errors))
    lines = [str(error) for error in errors if _is_denial(error)]
    lines += system_refusals(f"{run.stdout}\n{run.stderr}")
    return {normalise(line): line for line in lines}


def system_refusals(output: str) -> list[str]:
    """Return the lines in which a program reports that the system refused it something."""
    return [match[0].strip() for match in _SYSTEM_MESSAGES.finditer(output)]


def denial_summary(denial: str) -> str:
    return f"stopped by the sandbox, which --no-sandbox turns off: {one_line(denial)}"


def _is_denial(error: Raised) -> bool:
    return error.errno in _ERRNOS or is_network_error(error) or bool(system_refusals(error.message))
