# /// script
# dependencies = ["onnx"]
#
# [tool.stackmatrix]
# package = "onnx"
# upstream = "https://github.com/onnx/onnx/issues/6981"
# reported = { onnx = "1.17.0" }
# failure = ["SIGSEGV"]
# tags = ["crash"]
# ///
"""ONNX's shape inference crashes on an Einsum that is given a scalar for a matrix.

The model is invalid, so an error that can be caught would do.
"""

import contextlib

import onnx.parser
from onnx import shape_inference

model = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17]>
    g (float a, float[3,4] b) => (float[m,n] y) { y = Einsum<equation = "ij,jk->ik">(a, b) }
""")

with contextlib.suppress(shape_inference.InferenceError):
    shape_inference.infer_shapes(model, strict_mode=True)
