# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/20064"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ['Expected `ir\.PrimExpr` but got', 'Cannot convert R\.max\(']
# tags = ["onnx-frontend", "dynamic-shape"]
# ///
"""The ONNX frontend rejects a Range whose limit is known only at run time.

This is how a model turns a batch's sequence lengths into positions, on the way to a padding mask.
"""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 13]>
    g (int64[3] lengths) => (int64[n] positions) <int64 start = {0}, int64 step = {1}> {
        longest = ReduceMax<keepdims = 0>(lengths)
        positions = Range(start, longest, step)
    }
""")

vm = relax.VirtualMachine(tvm.compile(from_onnx(model), target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(np.int64([2, 5, 3]))).numpy()
np.testing.assert_array_equal(got, np.int64([0, 1, 2, 3, 4]), strict=True)
