"""Compare a back end's outputs with the reference's."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def arrays(value: Any) -> list[Any]:
    """The tensors in a result, in order."""
    if hasattr(value, "numpy"):
        return [value.numpy()]
    if isinstance(value, (np.ndarray, np.generic, int, float, str)):
        array = np.asarray(value)
        return [array.astype(str) if array.dtype == object else array]
    parts = value.values() if isinstance(value, dict) else () if value is None else value
    return [array for part in parts for array in arrays(part)]


def allowed(want: Any, tolerance: float) -> float:
    """The absolute difference. A value near zero carries the rounding of the larger ones that it
    came from, so this follows the size of a typical value."""
    sizes = np.abs(want[np.isfinite(want) & (want != 0)]).astype("float64")
    return tolerance * max(float(np.median(sizes)) if sizes.size else 0, 0.01)


def allowed_overall(want: Any, tolerance: float) -> float:
    """For a quantised model: the length of the difference. One rounding that goes the other way
    there is a whole step, and spreads, so no single value need be close."""
    spread = np.linalg.norm(want - want.mean(dtype="float64") if want.size > 1 else want)
    return float(tolerance * spread + (want.dtype.itemsize == 1))


def compare(
    result: Any,
    expected: Sequence[Any],
    outputs: Sequence[Sequence[str]],
    tolerance: float,
    quantised: bool,
) -> None:
    """`outputs` gives each one's name and what is to agree: its `values`; only its `shape` or its
    `rank`, as it is random; or only its `numbers`, as it is a size that is held in any form.

    Where two references disagree, `expected` goes on with the second's, and either value is right.
    The largest error is printed, whether or not it is within the tolerance.
    """
    found, second = arrays(result), expected[len(outputs) :] or expected
    assert len(found) >= len(outputs), f"{len(found)} outputs, expected {len(outputs)}"
    largest, mismatches = [], []
    for (name, agreeing), got, want, other in zip(outputs, found, expected, second):
        if agreeing == "numbers":
            got, want = got.astype(want.dtype).ravel(), want.ravel()
        same = got.ndim == want.ndim if agreeing == "rank" else got.shape == want.shape
        assert same, f"{name} has shape {got.shape}, expected {want.shape}"
        same = got.dtype == want.dtype or got.dtype.kind == want.dtype.kind == "U"
        assert same, f"{name} has dtype {got.dtype}, expected {want.dtype}"
        if agreeing in {"values", "numbers"} and want.size:
            other = other.reshape(want.shape)
            sizes = np.minimum(errors(got, want), errors(got, other))
            largest.append(sizes.max())
            off = differing(got, want, tolerance, quantised)
            off &= differing(got, other, tolerance, quantised)
            if np.any(off):
                at = np.where(off, sizes, -1).argmax()
                message = (
                    f"{name} has wrong values in {np.sum(off)} of {want.size} places; the largest "
                    f"error is {sizes.flat[at]:.3g}: got {got.flat[at]!s}, "
                    f"expected {want.flat[at]!s}"
                )
                mismatches.append((sizes.flat[at], message))
    if largest:
        print(f"largest difference: {max(largest):.3g}", file=sys.stderr)
    assert not mismatches, max(mismatches, key=lambda each: each[0])[1]


def errors(got: Any, want: Any) -> Any:
    """The size of each difference. A stray NaN, or another text, is infinitely far off."""
    if want.dtype.kind not in "fciub":
        return np.where(got == want, 0, np.inf)
    with np.errstate(invalid="ignore"):
        sizes = np.abs(got.astype(np.result_type(want, "float64")) - want)
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    return np.where(same, 0, np.where(np.isnan(sizes), np.inf, sizes))


def print_latency(infer: Callable[[], object]) -> None:
    """Print the seconds of at least five inferences, and of more until three seconds are spent."""
    times: list[float] = []
    while len(times) < 5 or (sum(times) < 3 and len(times) < 200):
        started = time.perf_counter()
        infer()
        times.append(time.perf_counter() - started)
    print("latency:", *(f"{seconds:.3g}" for seconds in times))


def differing(got: Any, want: Any, tolerance: float, quantised: bool) -> Any:
    if quantised and is_rounded(want):
        length = np.linalg.norm(got.astype("float64") - want)
        if length <= allowed_overall(want, tolerance):
            return False
    if want.dtype.kind not in "fc":
        return got != want
    close = min(tolerance, 0.001) if quantised else tolerance
    wide = "complex128" if want.dtype.kind == "c" else "float64"
    return ~np.isclose(
        got.astype(wide), want.astype(wide), close, allowed(want, close), equal_nan=True
    )


def is_rounded(want: Any) -> bool:
    """And not an index, a size or a flag."""
    return bool(
        want.dtype.kind in "fiu" and want.dtype != "int64" and want.size and np.isfinite(want).all()
    )
