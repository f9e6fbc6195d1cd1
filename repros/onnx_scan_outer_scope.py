# /// script
# dependencies = ["onnx", "numpy"]
#
# [tool.stackmatrix]
# package = "onnx"
# upstream = "https://github.com/onnx/onnx/pull/7964"
# reported = { onnx = "1.21.0" }
# failure = ["Unable to find input 'scale'", "KeyError: 'scale'"]
# tags = ["control-flow"]
# ///
"""ONNX's reference evaluator hides the outer graph's values from the body of a Scan."""

import numpy as np
import onnx.parser
from onnx.reference import ReferenceEvaluator

model = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17]>
    g (float[1] start, float[3,1] xs) => (float[1] total, float[3,1] ys) <float scale = {10}> {
        total, ys = Scan<
            num_scan_inputs = 1,
            body = step (float[1] before, float[1] x) => (float[1] after, float[1] y) {
                y = Mul(x, scale)
                after = Add(before, y)
            }
        >(start, xs)
    }
""")

feeds = {"start": np.float32([0]), "xs": np.float32([[1], [2], [3]])}
total, _ = ReferenceEvaluator(model).run(None, feeds)
assert total.tolist() == [60], total
