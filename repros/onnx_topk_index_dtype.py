# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/19972"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ["uses datatype int32 on the LHS"]
# tags = ["onnx-frontend"]
# ///
"""The ONNX frontend gives TopK int32 indices, which int64 arithmetic then rejects.

Detectors divide such indices by the width of a map, to find their rows.
"""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 13]>
    g (float[6] scores) => (int64[2] rows) <int64[1] k = {2}, int64 width = {3}> {
        best, index = TopK(scores, k)
        rows = Div(index, width)
    }
""")

vm = relax.VirtualMachine(tvm.compile(from_onnx(model), target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(np.float32([1, 8, 2, 3, 9, 4]))).numpy()
np.testing.assert_array_equal(got, np.int64([1, 0]), strict=True)
