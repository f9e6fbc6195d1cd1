# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/19543"
# reported = { apache-tvm = "0.26.0" }
# failure = ["Sign lost the NaN"]
# tags = ["onnx-frontend", "wrong-result"]
# ///
"""ONNX Sign turns NaN into 0.

The guard that fixed this was taken out again, on purpose, by apache/tvm#19847.
"""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 18]>
    g (float[3] v) => (float[3] s) { s = Sign(v) }
""")
feeds = {"v": np.float32([-0.25, np.nan, 6])}
want = np.float32([-1, np.nan, 1])

mod = from_onnx(model)
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](*map(tvm.runtime.tensor, feeds.values())).numpy()
np.testing.assert_array_equal(got, want, strict=True, err_msg="Sign lost the NaN")
