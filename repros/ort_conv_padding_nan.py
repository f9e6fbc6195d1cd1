# /// script
# dependencies = ["onnxruntime", "onnx", "numpy"]
#
# [tool.stackmatrix]
# package = "onnxruntime"
# reported = { onnxruntime = "1.25.0" }
# good = "1.24.4"
# failure = ["Conv lost the NaN"]
# tags = ["wrong-result"]
# ///
"""Conv of opset 22 drops a NaN among its constant weights where that meets the padding.

Padding is zeros, and zero times NaN is NaN. At opset 18 the earlier releases drop it too.
`matrix compare` found this.
"""

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 22]>
    g (float[1,1,3,3] x) => (float[1,1,2,2] y) <float[1,1,3,3] w = {nan, 1, 1, 1, 1, 1, 1, 1, 1}> {
        y = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, w)
    }
""")
session = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
(y,) = session.run(None, {"x": np.ones((1, 1, 3, 3), np.float32)})
assert np.isnan(y).all(), f"Conv lost the NaN: {y.ravel()}"
