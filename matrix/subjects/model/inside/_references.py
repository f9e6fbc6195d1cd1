"""Decide whether a generated case counts, and if so what its outputs must be."""

from __future__ import annotations

import warnings

import numpy as np
import onnx
import onnxruntime as ort
from _case import Case, tolerance_of
from _compare import differing
from onnx.reference import ReferenceEvaluator

_OPTIONS = ort.SessionOptions()
_OPTIONS.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
_OPTIONS.intra_op_num_threads = 1
_OPTIONS.log_severity_level = 4
ort.set_default_logger_severity(4)
_MARGIN = 0.2
"""The share of the tolerance within which the two references must agree."""


def with_expected(case: Case) -> Case | None:
    """Return the case with its outputs, if it is valid ONNX and both references agree on them."""
    try:
        model = case.but(expected=[]).model()
        providers = ["CPUExecutionProvider"]
        first = ort.InferenceSession(model.SerializeToString(), _OPTIONS, providers).run(
            None, case.inputs
        )
        case = case.but(expected=first)
        onnx.checker.check_model(model := case.model(), full_check=True)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            second = list(map(np.asarray, ReferenceEvaluator(model).run(None, case.inputs)))
        tolerance = _MARGIN * tolerance_of([*case.values.values(), *first])
        agree = all(
            (a.dtype, a.shape) == (b.dtype, b.shape)
            and a.dtype.kind in "fiub"
            and not differing(a, b, tolerance, False).any()
            for a, b in zip(first, second)
        )
    except Exception:  # Either may refuse a case in any way.
        return None
    return case if agree and len(first) == len(second) else None
