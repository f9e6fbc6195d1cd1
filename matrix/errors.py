"""Errors, split by whose fault they are. The CLI prints each as one line."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad usage or input. The message names the cause and the next step."""


class MachineError(Exception):
    """The network, the index or the disk failed. Nothing is stored about it."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """The next step after a misspelling: the nearest valid word, or else some of them."""
    valid = list(valid)
    if nearest := get_close_matches(word, valid, n=1):
        return f"did you mean {nearest[0]}?"
    if not valid:
        return "there are none"
    return f"choose from {', '.join(valid[:12])}{', ...' if len(valid) > 12 else ''}"
