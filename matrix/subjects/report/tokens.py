"""Compare printed text by its words and values, however they are spaced or rounded. Pure."""

import contextlib
import math
import re
from collections.abc import Sequence
from functools import lru_cache

_TOKEN = re.compile(r"\d+(?:\.\d+){2,}|-?\d+\.?\d*(?:e[-+]?\d+)?|\w+|[^\s,'\"`]")
_VALUE = re.compile(r"-?\d+\.?\d*(e[-+]?\d+)?|True|False|None|(?i:nan|inf)")
_NOISE = 1e-5


def as_numpy_1_prints(text: str) -> str:
    """Return a text with `1.5` for `np.float64(1.5)`, and likewise for other scalars."""
    return re.sub(r"np\.\w+\(([^()]*)\)|np\.(True|False)_", r"\1\2", text)


@lru_cache(maxsize=50_000)
def tokens(text: str, *, exact: bool = False) -> list[str]:
    """Split printed text, so that it compares equal however numpy spells or rounds its numbers.

    >>> tokens("[np.float64(0.123456), 2]") == tokens("[0.12346 2]") != tokens("[0.12346, 2.0]")
    True
    """
    text = re.sub(r"<\w+>", "", as_numpy_1_prints(text))
    text = text.replace("\\\\", "\\")  # A string's repr doubles its backslashes.
    if exact:  # Then a space between two words counts too.
        return _TOKEN.findall(re.sub(r"(?<=\w) +(?=[^\W\d])", " \N{OPEN BOX} ", text))
    return list(map(_rounded, _TOKEN.findall(text)))


@lru_cache(maxsize=50_000)
def values(text: str, *, exact: bool = False) -> list[str]:
    """Return the numbers, booleans and the like in a text, with 2.0 as 2."""
    found = filter(_VALUE.fullmatch, tokens(text, exact=exact))
    return [re.sub(r"\.0*$", "", each).lower() for each in found]


def is_close(one: str, other: str) -> bool:
    """Tell whether two printed values are equal, allowing for how people round."""
    with contextlib.suppress(ValueError):
        return one == other or math.isclose(float(one), float(other), rel_tol=0.05, abs_tol=0.01)
    return False


def _rounded(token: str) -> str:
    if not re.fullmatch(r"-?\d+(\.\d*|\.?\d*e[-+]?\d+)", token):
        return token
    number = float(token)
    return repr(0.0 if abs(number) < _NOISE else float(f"{number:.4g}"))


@lru_cache(maxsize=50_000)
def shape_of(text: str) -> str:
    """Return a text's tokens with `#` for each value."""
    return " ".join("#" if _VALUE.fullmatch(token) else token for token in tokens(text))


def contains(whole: Sequence[str], part: Sequence[str]) -> bool:
    """Tell whether these tokens follow each other in the whole."""
    return f" {' '.join(part)} " in f" {' '.join(whole)} "
