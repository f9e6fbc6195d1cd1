# /// script
# dependencies = ["onnxruntime", "onnx", "numpy"]
#
# [tool.stackmatrix]
# package = "onnxruntime"
# upstream = "https://github.com/microsoft/onnxruntime/issues/28413"
# reported = { onnxruntime = "1.26.0" }
# failure = ["Unexpected tensor string type"]
# tags = ["optimizer"]
# ///
"""onnxruntime cannot load a node with a one-element string tensor as an attribute.

The fault is in the pass that eliminates common subexpressions.
"""

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper

lookup = helper.make_node(
    "LabelEncoder",
    ["code"],
    ["colour"],
    domain="ai.onnx.ml",
    keys_tensor=helper.make_tensor("k", TensorProto.INT64, [2], [10, 20]),
    values_tensor=helper.make_tensor("v", TensorProto.STRING, [2], [b"red", b"blue"]),
    default_tensor=helper.make_tensor("d", TensorProto.STRING, [1], [b"none"]),
)
graph = helper.make_graph(
    [lookup],
    "g",
    [helper.make_tensor_value_info("code", TensorProto.INT64, [2])],
    [helper.make_tensor_value_info("colour", TensorProto.STRING, [2])],
)
opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 4)]
model = helper.make_model(graph, ir_version=8, opset_imports=opsets)
session = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
assert session.run(None, {"code": np.int64([20, 7])})[0].tolist() == ["blue", "none"]
