# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/19991"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ["Expand did not add the leading axis"]
# tags = ["onnx-frontend", "dynamic-shape", "wrong-result"]
# ///
"""The ONNX frontend drops an Expand that only adds a leading axis."""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 13]>
    g (float[3] x, float[1,3] like) => (float[1,3] y) {
        shape = Shape(like)
        y = Expand(x, shape)
    }
""")

vm = relax.VirtualMachine(tvm.compile(from_onnx(model), target="llvm"), tvm.cpu())
x, like = np.float32([2, 3, 5]), np.zeros((1, 3), "float32")
got = vm["main"](tvm.runtime.tensor(x), tvm.runtime.tensor(like)).numpy()
assert got.shape == (1, 3), f"Expand did not add the leading axis: {got.shape}"
np.testing.assert_array_equal(got, [x])
