# /// script
# dependencies = ["onnxruntime", "onnx", "numpy"]
#
# [tool.stackmatrix]
# package = "onnxruntime"
# upstream = "https://github.com/microsoft/onnxruntime/issues/28348"
# reported = { onnxruntime = "1.23.2" }
# failure = ["the fused Reshape gave"]
# tags = ["optimizer", "wrong-result"]
# ///
"""onnxruntime forgets allowzero when it fuses two Reshapes of an empty tensor.

The fused node reads each 0 of its target as a copy of the input's size.
"""

import numpy as np
import onnx.parser
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17]>
    g (float[0,4,3] x) => (float[a,b,c] y) <int64[3] one = {6, 2, -1}, int64[3] two = {0, 0, 5}> {
        between = Reshape(x, one)
        y = Reshape<allowzero = 1>(between, two)
    }
""")

session = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
got = session.run(None, {"x": np.zeros((0, 4, 3), "float32")})[0]
assert got.shape == (0, 0, 5), f"the fused Reshape gave {got.shape}"
