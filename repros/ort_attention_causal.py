# /// script
# dependencies = ["onnxruntime", "onnx", "numpy"]
#
# [tool.stackmatrix]
# package = "onnxruntime"
# upstream = "https://github.com/microsoft/onnxruntime/pull/29050"
# reported = { onnxruntime = "1.26.0" }
# failure = ["the query saw later keys"]
# tags = ["mask", "wrong-result"]
# ///
"""onnxruntime's causal Attention lets a single query see every key.

With no cache, the mask starts at the top left, so the first query may see only the first key.
"""

import numpy as np
import onnx.parser
import onnxruntime as ort

model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 23]>
    g (float[1,1,1,2] q, float[1,1,3,2] k, float[1,1,3,2] v) => (float[1,1,1,2] y) {
        y = Attention<is_causal = 1>(q, k, v)
    }
""")

session = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
q, k = np.ones((1, 1, 1, 2), "float32"), np.ones((1, 1, 3, 2), "float32")
v = np.float32([[[[1, 2], [30, 40], [50, 60]]]])
got = session.run(None, {"q": q, "k": k, "v": v})[0]
np.testing.assert_allclose(got.ravel(), [1, 2], rtol=1e-5, err_msg="the query saw later keys")
