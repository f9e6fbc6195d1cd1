"""Errors, split by whose fault they are. The commands print each as one line."""

from collections.abc import Iterable
from difflib import get_close_matches


class Error(Exception):
    """Any error that stackmatrix raises on purpose."""


class InputError(Error):
    """Bad usage or input.

    The message names the cause and the next step. Any choices are listed in the exception's notes.
    """


class MachineError(Error):
    """The network, the index or the disk failed. Nothing is stored about it."""


def suggest(word: str, valid: Iterable[str], otherwise: str = "") -> str:
    """Return a hint for a misspelt word: the closest match, else `otherwise`, else the choices."""
    valid = list(valid)
    if nearest := get_close_matches(word, valid, n=1):
        return f"did you mean {nearest[0]}?"
    if otherwise or not valid:
        return otherwise or "there are none"
    return f"choose from {', '.join(valid[:12])}{', ...' if len(valid) > 12 else ''}"
