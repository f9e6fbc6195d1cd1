# /// script
# dependencies = ["onnxruntime", "onnx", "numpy"]
#
# [tool.stackmatrix]
# package = "onnxruntime"
# upstream = "https://github.com/microsoft/onnxruntime/issues/22177"
# reported = { onnxruntime = "1.19.2" }
# failure = ['corner is \S+, should be']
# tags = ["optimizer", "wrong-result"]
# ///
"""onnxruntime folds Pad into AveragePool, which changes the averages at the border."""

import numpy as np
import onnx.parser
import onnxruntime as ort

model = onnx.parser.parse_model("""
<ir_version: 8, opset_import: ["" : 17]>
g (float[1,1,4,4] x) => (float[1,1,4,4] y) <int64[8] border = {0,0,1,1,0,0,1,1}> {
    framed = Pad(x, border)
    y = AveragePool<kernel_shape = [3,3], pads = [0,0,0,0], count_include_pad = 0>(framed)
}""")
x = np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4)
framed = np.pad(x[0, 0], 1)
want = [[framed[r : r + 3, c : c + 3].mean() for c in range(4)] for r in range(4)]
session = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
got = session.run(None, {"x": x})[0][0, 0]
assert np.allclose(got, want, atol=1e-4), f"corner is {got[0, 0]:.3f}, should be {want[0][0]:.3f}"
