"""Short seeded chains of operators, for the bugs of fusion and constant folding.

Each step takes the last one's output. No step rounds or compares, since that would turn a harmless
rounding difference into a wrong result.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from _case import Case
from onnx import helper
from onnx.reference import ReferenceEvaluator

OPSET = 17
Step = tuple[str, list[Any], dict[str, Any]]
"""An operator, its inputs after the first, and its attributes. None stands for the first input."""


def _weights(rng: Any, *shape: int) -> Any:
    """Quarters, or else all zeros or all ones, which simplifiers look for."""
    fill = rng.choice([0, 1, np.nan], p=[0.1, 0.15, 0.75])
    numbers = rng.randint(-8, 9, shape) / 4 if np.isnan(fill) else np.full(shape, fill)
    return np.asarray(numbers, "float32")


def _ints(*numbers: Any) -> Any:
    return np.array(numbers, "int64")


def _unary(rng: Any, shape: Any) -> Step:
    return (
        rng.choice(["Relu", "Neg", "Abs", "Sigmoid", "Tanh", "Identity", "Erf", "LeakyRelu"]),
        [],
        {},
    )


def _binary(rng: Any, shape: Any) -> Step:
    operator = rng.choice(["Add", "Sub", "Mul", "Div", "Max", "Min"])
    other = _weights(rng, *shape[rng.randint(len(shape) + 1) :])
    if operator == "Div":
        return operator, [np.asarray(np.abs(other) + 1)], {}
    return operator, [None if rng.rand() < 0.2 else other], {}


def _reduce(rng: Any, shape: Any) -> Step:
    attributes = {"axes": [rng.randint(-len(shape), len(shape))], "keepdims": rng.randint(2)}
    return rng.choice(["ReduceMean", "ReduceMax", "ReduceMin"]), [], attributes


def _slice(rng: Any, shape: Any) -> Step:
    start, end, step = [(1, 99, 1), (0, -1, 1), (0, 99, 2), (-1, -99, -1)][rng.randint(4)]
    return "Slice", [_ints(start), _ints(end), _ints(rng.randint(len(shape))), _ints(step)], {}


def _pad(rng: Any, shape: Any) -> Step:
    sides = [0] * (len(shape) - 2) + [rng.randint(2)] * min(2, len(shape))
    return "Pad", [_ints(*sides, *sides), np.array(rng.choice([0, 0, 1]), "float32")], {}


def _pool(rng: Any, shape: Any) -> Step:
    attributes = {"kernel_shape": [2, 2], "pads": [rng.randint(2)] * 4}
    return rng.choice(["MaxPool", "AveragePool"]), [], attributes


def _conv(rng: Any, shape: Any) -> Step:
    bias = [_weights(rng, 2)] * rng.randint(2)
    return "Conv", [_weights(rng, 2, shape[1], 2, 2), *bias], {"pads": [rng.randint(2)] * 4}


def _batch_norm(rng: Any, shape: Any) -> Step:
    scale, bias, mean, spread = (_weights(rng, shape[1]) for _ in range(4))
    return "BatchNormalization", [scale, bias, mean, np.abs(spread) + 1], {}


_ANY_RANK: list[Callable[[Any, Any], Step]] = [
    *[_unary, _binary] * 3,
    _reduce,
    _slice,
    _pad,
    lambda rng, shape: ("Transpose", [], {"perm": rng.permutation(len(shape)).tolist()}),
    lambda rng, shape: ("Reshape", [_ints(*[(-1, shape[-1]), (0, -1)][rng.randint(2)])], {}),
    lambda rng, shape: ("Unsqueeze", [_ints(rng.randint(-1, len(shape)))], {}),
    lambda rng, shape: ("Expand", [_ints(2, *[1] * len(shape))], {}),
    lambda rng, shape: ("Concat", [None], {"axis": rng.randint(-len(shape), len(shape))}),
    lambda rng, shape: ("Gather", [_ints(-1, 0)], {"axis": rng.randint(len(shape))}),
    lambda rng, shape: ("MatMul", [_weights(rng, shape[-1], 3)], {}),
    lambda rng, shape: ("Softmax", [], {"axis": rng.randint(-len(shape), len(shape))}),
    lambda rng, shape: ("Clip", [np.array(x, "float32") for x in (rng.randint(-1, 1), 1)], {}),
]
_IMAGES = [_pool, _conv, _batch_norm, _pad] * 3


def chain(seed: int) -> Case:
    """Return a chain of two to five nodes."""
    rng = np.random.RandomState(seed)
    shape = [(3, 4), (2, 3, 4), (1, 2, 4, 4)][rng.randint(3)]
    last, x = "x", (rng.randint(-8, 9, shape) / 4).astype("float32")
    case = Case(nodes=[], opsets={"": OPSET}, values={last: x}, outputs=[])
    for number in range(rng.randint(2, 6)):
        steps = [*_ANY_RANK, *_IMAGES * (len(shape) == 4)]
        operator, others, attributes = steps[rng.randint(len(steps))](rng, shape)
        names = [last if w is None else f"w{number}{n}" for n, w in enumerate(others)]
        weights = {name: w for name, w in zip(names, others) if w is not None}
        node = helper.make_node(operator, [last, *names], [last := f"t{number}"], **attributes)
        case = case.but(
            nodes=[*case.nodes, node],
            values=case.values | weights,
            constants=case.constants.union(weights),
            outputs=[last],
        )
        shape = ReferenceEvaluator(case.model()).run(None, case.inputs)[0].shape
        if not shape:
            break
    return case
