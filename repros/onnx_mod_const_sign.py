# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/20170"
# reported = { apache-tvm = "0.26.0" }
# failure = ["the remainder has the wrong sign"]
# tags = ["onnx-frontend", "wrong-result"]
# ///
"""The ONNX frontend folds Mod of two constants with the wrong sign.

An integer Mod takes the sign of its divisor.
"""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 13]>
    g (int32[2] v) => (int32[2] s) <int32[2] a = {-7, 7}, int32[2] b = {4, -4}> {
        r = Mod(a, b)
        s = Add(v, r)
    }
""")
feeds = {"v": np.int32([100, 200])}
want = np.int32([101, 199])

mod = from_onnx(model)
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](*map(tvm.runtime.tensor, feeds.values())).numpy()
np.testing.assert_array_equal(got, want, strict=True, err_msg="the remainder has the wrong sign")
