"""The forms of a test: pure functions that each vary one thing about a case.

A form returns None where it does not apply. It need not check that its result is valid, since a
case counts only if ONNX's checker accepts it and two references agree on it. To add a form, write
the function and list it in `FORMS`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Optional

import numpy as np
import onnx
from _case import Case
from onnx import helper

Form = Callable[[Case], Optional[Case]]
_OLDEST_OPSET = 7
_ROUNDING_TO_INTEGERS = {"Cast", "CastLike", "QuantizeLinear", "DynamicQuantizeLinear"}


def const(case: Case) -> Case | None:
    """Every input but the first is a constant, as in a real model."""
    others = list(case.inputs)[1:]
    return case.but(constants=case.constants.union(others)) if others else None


def folded(case: Case) -> Case | None:
    """Every input is a constant, so an importer may compute the result itself."""
    return case.but(constants=frozenset(case.values), dims={})


def batch(case: Case) -> Case | None:
    """The first size is symbolic, in each input that has the first input's."""
    lead = next((x.shape[:1] for x in case.inputs.values()), ())
    alike = {n: x for n, x in _data(case).items() if n in case.inputs and x.shape[:1] == lead}
    return case.but(dims={n: ["batch", *x.shape[1:]] for n, x in alike.items()}) if lead else None


def symbolic(case: Case) -> Case | None:
    """Every size is symbolic, and equal sizes have one name. A 1 that is broadcast stays."""
    data = {name: x for name, x in _data(case).items() if name in case.inputs}
    dims = {
        name: [size if size == 1 and len(data) > 1 else f"n{size}" for size in x.shape]
        for name, x in data.items()
    }
    return case.but(dims=dims)


def unsized(case: Case) -> Case | None:
    """No size is declared. ONNX requires the rank of a graph's inputs."""
    return case.but(dims={n: [None] * x.ndim for n, x in _data(case).items() if n in case.inputs})


def nan(case: Case) -> Case | None:
    """The floats hold a NaN."""
    return _with_special(case, [np.nan])


def inf(case: Case) -> Case | None:
    """The floats hold both infinities, and a zero."""
    return _with_special(case, [np.inf, -np.inf, 0])


def dtype(name: str, case: Case) -> Case | None:
    """The data has another type. Floats are spread out before they become integers."""

    def cast(x: Any) -> Any:
        whole = x.dtype.kind == "f" and np.dtype(name).kind != "f"
        x = np.round(x * 3) if whole and (x % 1).any() else x
        return np.asarray(np.abs(x) if name.startswith("u") else x).astype(name)

    lead = next((x.dtype for x in case.values.values()), None)
    if lead is None or lead == name or lead.kind not in "fiu":
        return None
    return case.but(values={n: cast(x) if x.dtype == lead else x for n, x in case.values.items()})


def scalar(case: Case) -> Case | None:
    """The data has rank 0."""
    return _reshaped(case, lambda x: x.ravel()[:1].reshape(()) if x.size else x)


def empty(case: Case) -> Case | None:
    """The data has no rows."""
    return _reshaped(case, lambda x: x[:0])


def single(case: Case) -> Case | None:
    """The data's last size is 1."""
    return _reshaped(case, lambda x: x[..., :1])


def negative(case: Case) -> Case | None:
    """Axes and indices count from the end."""
    node = onnx.NodeProto.FromString(case.nodes[0].SerializeToString())
    lead, values = next(iter(case.values.values()), np.zeros(())), dict(case.values)
    if not lead.ndim:
        return None
    axis = next((each.i for each in node.attribute if each.name == "axis"), 0)
    for each in node.attribute:
        if each.name == "axis" and each.i >= 0:
            each.i -= lead.ndim
        elif each.name == "axes":
            each.ints[:] = [n - lead.ndim if n >= 0 else n for n in each.ints]
    for formal, name in zip(_schema(case).inputs, node.input):
        if name and formal.name in {"axis", "axes", "indices"}:
            size = lead.shape[axis % lead.ndim] if formal.name == "indices" else lead.ndim
            values[name] = np.where(values[name] >= 0, values[name] - size, values[name])
    return case.but(nodes=[node, *case.nodes[1:]], values=values)


def opset(version: int, case: Case) -> Case | None:
    """An older version of the operator, with the inputs that were then attributes."""
    (node,), older = case.nodes, _schema(case, version)
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    attributes = {name: v for name, v in attributes.items() if name in older.attributes}
    inputs = list(node.input[: older.max_input])
    for formal, name in list(zip(_schema(case).inputs, node.input))[len(inputs) :]:
        if name and (key := formal.name.lower()) in older.attributes:
            is_list = older.attributes[key].type.name.endswith("S")
            attributes[key] = case.values[name].tolist() if is_list else case.values[name].item()
    return case.but(
        nodes=[
            helper.make_node(
                node.op_type, inputs, node.output, None, None, node.domain, **attributes
            )
        ],
        opsets=case.opsets | {node.domain: version},
        values={name: x for name, x in case.values.items() if name in inputs},
        constants=case.constants.intersection(inputs),
    )


FORMS: dict[str, Form] = {
    form.__name__: form
    for form in (const, folded, batch, symbolic, unsized, nan, inf, scalar, empty, single, negative)
}
FORMS |= {name: partial(dtype, name) for name in ("float16", "float64", "int32", "int64", "uint8")}


def older_opsets(case: Case) -> dict[str, Form]:
    """Return a form for each earlier version of a one-node case's operator."""
    forms: dict[str, Form] = {}
    version = _schema(case).since_version - 1 if len(case.nodes) == 1 else 0
    while version >= _OLDEST_OPSET and onnx.defs.has(case.nodes[0].op_type, version):
        forms[f"opset{version}"] = partial(opset, version)
        version = _schema(case, version).since_version - 1
    return forms


def _schema(case: Case, version: int = 0) -> Any:
    node = case.nodes[0]
    return onnx.defs.get_schema(node.op_type, version or case.opsets[node.domain], node.domain)


def _data(case: Case) -> dict[str, Any]:
    """Return the values that are data: the first, and others of its type. A shape is none."""
    lead = next((x.dtype for x in case.values.values()), None)
    return {name: x for name, x in case.values.items() if x.dtype == lead and x.ndim}


def _reshaped(case: Case, change: Callable[[Any], Any]) -> Case | None:
    """Change each value that has the shape of the first."""
    lead = next((x.shape for x in case.values.values()), ())
    changed = {n: np.array(change(x)) for n, x in case.values.items() if x.shape == lead and lead}
    return case.but(values=case.values | changed, dims={}) if changed else None


def _with_special(case: Case, specials: list[float]) -> Case | None:
    """Put special numbers among the first two inputs' floats, at different places in each."""
    if any(node.op_type in _ROUNDING_TO_INTEGERS for node in case.nodes):
        return None  # ONNX leaves the result undefined.
    values = dict(case.values)
    floats = [n for n, x in list(values.items())[:2] if x.dtype.kind == "f" and x.size > 1]
    for offset, name in enumerate(floats):
        values[name] = values[name].copy()
        for number, special in enumerate(specials):
            values[name].flat[(offset + 2 * number) % values[name].size] = special
    return case.but(values=values) if floats else None
