# /// script
# dependencies = ["onnxruntime", "onnx", "numpy"]
#
# [tool.stackmatrix]
# package = "onnxruntime"
# upstream = "https://github.com/microsoft/onnxruntime/issues/20559"
# reported = { onnxruntime = "1.17.3" }
# failure = ["Unsupported model IR version"]
# tags = ["packaging"]
# ///
"""onnx stamps new models with an IR version that onnxruntime refuses.

Neither package bounds the other, so this returns whenever onnx raises its IR version first.
"""

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper

x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [2]) for n in "xy")
graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "g", [x], [y])
# The opset is fixed and the IR version is left to onnx on purpose.
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
session = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
assert session.run(None, {"x": np.float32([1, -2])})[0].tolist() == [-1, 2]
