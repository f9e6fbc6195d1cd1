# /// script
# dependencies = ["onnxruntime", "numpy", "onnx"]
#
# [tool.stackmatrix]
# suite = true
# cases-from = "onnx"
# conditions = { "-const" = "every input but the first is a constant" }
# timeout = 60
# unsupported = [
#     "NOT_IMPLEMENTED",
#     "is not a registered function/op",
#     "only \\*guarantees\\* support",
#     "(?i)unsupported|not (yet |currently )?support|only .*support",
# ]
# ///
"""ONNX's node tests through onnxruntime."""

import locale
import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime as ort
from _by_hand import main
from _onnx_tests import NodeTest, cases


def run(name):
    yield "prepare"
    test = NodeTest(name)
    if test.model.graph.node[0].op_type == "StringNormalizer":
        locale.setlocale(locale.LC_CTYPE, "en_US.UTF-8")  # not every machine has it
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1

    yield "import"
    session = ort.InferenceSession(
        test.model.SerializeToString(), options, ["CPUExecutionProvider"]
    )

    yield "prepare"
    for value in [*test.inputs.values(), *test.expected]:
        if isinstance(value, np.ndarray) and value.dtype.type.__module__ != "numpy":
            raise TypeError(f"this suite cannot pass {value.dtype} to or from onnxruntime")

    yield "run"
    got = session.run(None, test.inputs)

    yield from test.compare(got)


if __name__ == "__main__":
    main(cases, run)
