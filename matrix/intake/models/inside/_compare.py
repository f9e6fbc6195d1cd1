"""Compare a back end's outputs with the reference's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np


def arrays(value: Any) -> list[Any]:
    """The tensors in a result, in order. TVM gives a shape or a size a type of its own."""
    if hasattr(value, "numpy"):
        return [value.numpy()]
    if type(value).__name__ in {"Shape", "ShapeTuple"}:
        return [np.array(value, dtype="int64")]
    if isinstance(value, (np.ndarray, np.generic, int, float, str)):
        array = np.asarray(value)
        return [array.astype(str) if array.dtype == object else array]
    parts = value.values() if isinstance(value, dict) else () if value is None else value
    return [array for part in parts for array in arrays(part)]


def allowed(want: Any, tolerance: float) -> tuple[float, float]:
    """The relative and the absolute difference. A value near zero carries the rounding of the
    larger ones that it came from, so the second follows the size of a typical value."""
    if want.dtype.kind not in "fc":
        return 0, int(want.dtype.itemsize == 1 and want.dtype != bool and tolerance > 0.02)
    sizes = np.abs(want[np.isfinite(want) & (want != 0)])
    typical = float(np.median(sizes.astype("float64"))) if sizes.size else 0
    return tolerance, tolerance * max(typical, 0.01)


def compare(
    result: Any, expected: Sequence[Any], outputs: Sequence[Sequence[str]], tolerance: float
) -> None:
    """`outputs` gives each one's name and what is to agree: its `values`; only its `shape` or its
    `rank`, as it is random; or only its `numbers`, as it is a size that is held in any form."""
    found = arrays(result)
    assert len(found) >= len(expected), f"{len(found)} outputs, expected {len(expected)}"
    for (name, agreeing), got, want in zip(outputs, found, expected):
        wrong = f"output {name} is wrong:"
        if agreeing == "numbers":
            got, want = got.astype(want.dtype).ravel(), want.ravel()
        same = got.ndim == want.ndim if agreeing == "rank" else got.shape == want.shape
        assert same, f"{wrong} shape {got.shape}, expected {want.shape}"
        same = got.dtype == want.dtype or got.dtype.kind == want.dtype.kind == "U"
        assert same, f"{wrong} dtype {got.dtype}, expected {want.dtype}"
        if agreeing in {"values", "numbers"}:
            off = np.flatnonzero(_differing(got, want, *allowed(want, tolerance)))
            assert not off.size, (
                f"{wrong} it differs in {off.size} of {want.size} places, "
                f"first with {got.flat[off[0]]!s} for {want.flat[off[0]]!s}"
            )


def _differing(got: Any, want: Any, relative: float, absolute: float) -> Any:
    if not relative and not absolute:
        return got != want
    wide = "complex128" if want.dtype.kind == "c" else "float64"
    return ~np.isclose(got.astype(wide), want.astype(wide), relative, absolute, equal_nan=True)
