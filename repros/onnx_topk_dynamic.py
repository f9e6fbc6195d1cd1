# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/19965"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ["TopK k must be a constant"]
# tags = ["onnx-frontend", "dynamic-shape"]
# ///
"""The ONNX frontend rejects a TopK whose k is known only at run time.

Detectors such as Faster R-CNN cap k by the number of boxes that they found.
"""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 13]>
    g (float[5] scores, int64[1] k) => (float[n] best, int64[n] index) {
        best, index = TopK(scores, k)
    }
""")

vm = relax.VirtualMachine(tvm.compile(from_onnx(model), target="llvm"), tvm.cpu())
scores, k = np.float32([1, 8, 2, 9, 4]), np.int64([2])
got = vm["main"](tvm.runtime.tensor(scores), tvm.runtime.tensor(k))
assert [part.numpy().tolist() for part in got] == [[9, 8], [3, 1]]
