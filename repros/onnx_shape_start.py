# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/20050"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ["Reshape expects the new shape to be convertible"]
# tags = ["onnx-frontend", "dynamic-shape"]
# ///
"""The ONNX frontend ignores the start attribute of Shape."""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 15]>
    g (float[4,2,3] like, float[6] flat) => (float[2,3] y) {
        tail = Shape<start = 1>(like)
        y = Reshape(flat, tail)
    }
""")

vm = relax.VirtualMachine(tvm.compile(from_onnx(model), target="llvm"), tvm.cpu())
like, flat = np.zeros((4, 2, 3), "float32"), np.arange(6, dtype="float32")
got = vm["main"](tvm.runtime.tensor(like), tvm.runtime.tensor(flat)).numpy()
np.testing.assert_array_equal(got, flat.reshape(2, 3), strict=True)
