# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/20117"
# reported = { apache-tvm = "0.26.0" }
# failure = ["only integer scalar arrays can be converted to a scalar index"]
# tags = ["onnx-frontend"]
# ///
"""The ONNX frontend cannot fold Min of two constant vectors."""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 13]>
    g (float[2] v) => (float[2] s) <float[2] a = {1, 9}, float[2] b = {4, 2}> {
        lo = Min(a, b)
        s = Mul(v, lo)
    }
""")
feeds = {"v": np.float32([3, 5])}
want = np.float32([3, 10])

mod = from_onnx(model)
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](*map(tvm.runtime.tensor, feeds.values())).numpy()
np.testing.assert_array_equal(got, want, strict=True)
