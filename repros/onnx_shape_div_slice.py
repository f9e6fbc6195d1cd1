# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/19975"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ["multiple types of integer divisions"]
# operators = ["Div"]
# tags = ["onnx-frontend", "dynamic-shape"]
# ///
"""The ONNX frontend cannot divide a symbolic dimension by an integer.

It folds the Div with true division, where ONNX truncates.
"""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 13]>
    g (float[n] x) => (float[m] y) <int64 first = {0}, int64 two = {2}, int64[1] zero = {0}> {
        shape = Shape(x)
        length = Gather(shape, first)
        half = Div(length, two)
        end = Unsqueeze(half, zero)
        y = Slice(x, zero, end, zero)
    }
""")

vm = relax.VirtualMachine(tvm.compile(from_onnx(model), target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(np.arange(7, dtype="float32"))).numpy()
np.testing.assert_array_equal(got, np.float32([0, 1, 2]), strict=True)
