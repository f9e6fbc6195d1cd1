"""Make a generated case smaller, and write it as a few lines of Python."""

from __future__ import annotations

import base64
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
from _case import Case, case_of, tolerance_of
from _compare import allowed
from _onnx_text import parsed_text
from _small import FEW, literal
from onnx.reference import ReferenceEvaluator


def smaller(case: Case) -> Iterator[Case]:
    """Yield versions of a case with fewer nodes or smaller sizes, the smallest first."""
    for part in _parts(case):
        largest = max((size for x in part.values.values() for size in x.shape), default=0)
        for most in [*range(2, min(4, largest)), largest]:
            yield part.but(
                values={
                    n: x if _is_setting(part, n) else _cropped(x, most)
                    for n, x in part.values.items()
                },
                dims={
                    name: [min(dim, most) if isinstance(dim, int) else dim for dim in dims]
                    for name, dims in part.dims.items()
                },
            )


def _parts(case: Case) -> Iterator[Case]:
    """Yield each run of consecutive nodes, shortest first, fed with the values that reach it."""
    count = len(case.nodes)
    if count > 1:
        values = ReferenceEvaluator(case.model()).run(None, case.inputs, intermediate=True)
        for length in range(1, count):
            for nodes in (case.nodes[n : n + length] for n in range(count - length + 1)):
                made = {name for node in nodes for name in node.output}
                used = [name for node in nodes for name in node.input if name and name not in made]
                fed = {name: np.asarray(values[name]) for name in used}
                inner = fed.keys() - case.values.keys()
                dims = {name: [f"n{size}" for size in fed[name].shape] for name in inner}
                yield case.but(
                    nodes=nodes,
                    values=fed,
                    outputs=list(nodes[-1].output),
                    constants=case.constants.intersection(fed).union(() if case.inputs else inner),
                    dims={n: d for n, d in (case.dims | dims).items() if n in fed and case.dims},
                    expected=[],
                )
    yield case


def _is_setting(case: Case, name: str) -> bool:
    """Tell whether a value is a list of axes or sizes, and not data."""
    value = case.values[name]
    return name != next(iter(case.values)) and value.ndim < 2 and value.dtype == "int64"


def _cropped(value: Any, most: int) -> Any:
    return np.array(value[(slice(most),) * value.ndim])


def case_text(case: Case, check: Callable[[Case], Case | None] | None) -> dict[str, Any] | None:
    """Return the lines that define `model` and `inputs`, and those that check each output.

    With `check`, numbers are shortened first, and it computes the outputs or rejects the case.
    """
    if check:
        values = {name: _shortened(x) for name, x in case.values.items()}
        if not (checked := check(case.but(values=values))):
            return None
        case = checked
    model = case.model()
    items = [f"{name!r}: {_text(x)}" for name, x in case.inputs.items()]
    lines = parsed_text(model) or [f"model = onnx.load_from_string({model.SerializeToString()!r})"]
    if len(one_line := f"inputs = {{{', '.join(items)}}}") <= 100 or not items[1:]:
        lines.append(one_line)
    else:
        lines += ["inputs = {", *(f"    {item}," for item in items), "}"]
    made: dict[str, Any] = {"np": np, "onnx": onnx, "base64": base64, "zlib": zlib}
    exec("\n".join(lines), made)
    # The text may round a constant, so it must still give these outputs.
    if check and not (checked := check(case_of(made["model"], list(made["inputs"].values()), []))):
        return None
    expected = checked.expected if check and checked else case.expected
    tolerance = tolerance_of([*case.values.values(), *expected])
    checks = [line for n, want in enumerate(expected) for line in _checks(n, want, tolerance)]
    return {
        "choices": [],
        "model": ["import onnx", *lines],
        "checks": checks,
        "operators": list(dict.fromkeys(node.op_type for node in case.nodes)),
    }


def _shortened(value: Any) -> Any:
    """Round floats to two digits, or replace a large array of ordinary ones by a simple pattern."""
    if value.dtype.kind != "f":
        return value
    if value.size > FEW and np.isfinite(value).all():
        return _pattern(value.shape, value.dtype, bool(value.min() > 0))
    return np.array([float(f"{x:.2g}") for x in value.flat], value.dtype).reshape(value.shape)


def _pattern(shape: Any, dtype: Any, positive: bool) -> Any:
    return eval(_pattern_text(shape, dtype, positive), {"np": np})


def _pattern_text(shape: Any, dtype: Any, positive: bool) -> str:
    low = 0.1 if positive else -1
    return f"np.random.RandomState(0).uniform({low}, 1, {shape}).astype({dtype.name!r})"


def _text(value: Any) -> str:
    for positive in (False, True) if value.size > FEW and value.dtype.kind == "f" else ():
        if np.array_equal(value, _pattern(value.shape, value.dtype, positive)):
            return _pattern_text(value.shape, value.dtype, positive)
    return literal(value)


def _checks(number: int, want: Any, tolerance: float) -> list[str]:
    got, text = f"outputs[{number}]", literal(want)
    if want.dtype.kind == "f":
        limits = f"rtol={tolerance:g}, atol={allowed(want, tolerance):.2g}"
        text = (
            re.sub(r"\d\.\d{6,}", lambda digits: f"{float(digits[0]):.6g}", text)
            if want.size <= FEW
            else text
        )
        check = f"np.testing.assert_allclose({got}, want, {limits})"
    else:
        check = f"np.testing.assert_array_equal({got}, want)"
    form = f"({got}.dtype, {got}.shape)"
    return [f"want = {text}", f"assert {form} == (want.dtype, want.shape), {form}", check]
