# /// script
# dependencies = ["onnxruntime", "onnx", "numpy"]
#
# [tool.stackmatrix]
# package = "onnxruntime"
# upstream = "https://github.com/microsoft/onnxruntime/issues/32413"
# reported = { onnxruntime = "1.26.0" }
# failure = ["Node input 'copy' is not a graph input"]
# operators = ["Div", "Mul"]
# tags = ["optimizer"]
# ///
"""onnxruntime leaves a dangling input when it fuses Div and Mul after an Identity."""

import numpy as np
import onnx.parser
import onnxruntime as ort

model = onnx.parser.parse_model("""
<ir_version: 8, opset_import: ["" : 17]>
g (float[3] x) => (float[3] y) <float one = {1.0}, float scale = {1.0}, float shift = {0.0}> {
    copy = Identity(x)
    inverse = Div(one, scale)
    scaled = Mul(copy, inverse)
    y = Add(scaled, shift)
}""")
session = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
assert session.run(None, {"x": np.float32([2, 4, 6])})[0].tolist() == [2, 4, 6]
