# /// script
# dependencies = ["onnxruntime", "onnx", "numpy"]
#
# [tool.stackmatrix]
# package = "onnxruntime"
# upstream = "https://github.com/microsoft/onnxruntime/issues/32130"
# reported = { onnxruntime = "1.27.0" }
# failure = ["the constant mask was not folded"]
# tags = ["optimizer", "mask"]
# ///
"""onnxruntime stops folding a constant GreaterOrEqual mask below opset 16.

The answers stay right, but the mask is computed again on every run.
"""

import tempfile
from pathlib import Path

import onnx.parser
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 13]>
    g (float[3] x) => (float[3] y) <int64[3] at = {0, 1, 2}, int64 first = {1}, float zero = {0}> {
        mask = GreaterOrEqual(at, first)
        y = Where(mask, x, zero)
    }
""")

with tempfile.TemporaryDirectory() as folder:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(Path(folder, "optimized.onnx"))
    ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    left = [node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node]
assert left == ["Where"], f"the constant mask was not folded: {left}"
