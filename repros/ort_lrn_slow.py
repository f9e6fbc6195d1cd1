# /// script
# dependencies = ["onnxruntime", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "onnxruntime"
# upstream = "https://github.com/microsoft/onnxruntime/issues/26293"
# reported = { onnxruntime = "1.21.0" }
# measure = "time"
# tags = ["measure"]
# ///
"""The CPU kernel for LRN takes several times as long as it used to."""

import numpy as np
import onnx.parser
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 13]>
    g (float[1,48,64,64] x) => (float[1,48,64,64] y) {
        y = LRN<size = 5>(x)
    }
""")
options = ort.SessionOptions()
options.intra_op_num_threads = 1
session = ort.InferenceSession(
    model.SerializeToString(), options, providers=["CPUExecutionProvider"]
)
feeds = {"x": np.random.default_rng(0).standard_normal((1, 48, 64, 64), dtype="float32")}
for _ in range(25):
    session.run(None, feeds)
