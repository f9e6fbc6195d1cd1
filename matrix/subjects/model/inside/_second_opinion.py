"""Where the specification is silent, as on the maximum of a row with NaN, onnxruntime's answer is
only one of the right ones. ONNX's own evaluator may give another."""

from __future__ import annotations

from typing import Any

import numpy as np
from _compare import arrays, differing

MOST_BYTES = 5_000_000
"""Of a model and its inputs. The evaluator is slow."""


def second_opinion(model: Any, inputs: dict[str, Any], expected: list[Any]) -> list[Any]:
    """Its outputs, if it has any that differ in their values alone."""
    sizes = [len(each.raw_data) for each in model.graph.initializer]
    if sum([*sizes, *(10 * value.nbytes for value in inputs.values())]) > MOST_BYTES:
        return []
    try:
        from onnx.reference import ReferenceEvaluator

        with np.errstate(all="ignore"):
            found = arrays(ReferenceEvaluator(model).run(None, inputs))[: len(expected)]
    except Exception:  # it has no opinion
        return []
    return comparable(found, expected) if disagree(found, expected) else []


def comparable(found: list[Any], expected: list[Any]) -> list[Any]:
    """Nothing, unless all have the same shapes and dtypes."""
    forms = [[(each.shape, each.dtype) for each in values] for values in (found, expected)]
    return found if forms[0] == forms[1] else []


def disagree(found: list[Any], expected: list[Any]) -> bool:
    if found and not comparable(found, expected):
        return True
    return any(differing(*pair, 0.001, False).any() for pair in zip(found, expected))
