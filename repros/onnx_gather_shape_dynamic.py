# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/19968"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ["Only constant indices supported for shape gather"]
# operators = ["Gather"]
# tags = ["onnx-frontend", "dynamic-shape"]
# ///
"""The ONNX frontend cannot Gather from a Shape with a run-time index."""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 13]>
    g (float[2,3,5] x, int64 axis) => (int64 size) {
        shape = Shape(x)
        size = Gather(shape, axis)
    }
""")

vm = relax.VirtualMachine(tvm.compile(from_onnx(model), target="llvm"), tvm.cpu())
x, axis = np.zeros((2, 3, 5), "float32"), np.array(2, "int64")
got = vm["main"](tvm.runtime.tensor(x), tvm.runtime.tensor(axis)).numpy()
assert got == 5, got
