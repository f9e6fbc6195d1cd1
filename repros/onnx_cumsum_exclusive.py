# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/19773"
# reported = { apache-tvm = "0.25.0rc0" }
# failure = ["Exclusive option not yet supported"]
# tags = ["onnx-frontend"]
# ///
"""The ONNX frontend rejects CumSum with exclusive=1.

Only the first release candidate of 0.25.0 has this bug.
"""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 14]>
    g (float[4] v) => (float[4] s) <int64 ax = {0}> { s = CumSum<exclusive = 1>(v, ax) }
""")
feeds = {"v": np.float32([2, 3, 5, 7])}
want = np.float32([0, 2, 5, 10])

mod = from_onnx(model)
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](*map(tvm.runtime.tensor, feeds.values())).numpy()
np.testing.assert_array_equal(got, want, strict=True)
