# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# reported = { apache-tvm = "0.26.0" }
# good = "0.25.0.post1"
# failure = ["Clip lost the NaN"]
# tags = ["onnx-frontend", "wrong-result"]
# ///
"""ONNX Clip turns NaN into its lower bound.

`matrix compare` found this. As with Sign, apache/tvm#19847 took the guard out on purpose.
"""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 18]>
    g (float[3] x, float low, float high) => (float[3] y) { y = Clip(x, low, high) }
""")
feeds = [np.float32([np.nan, 0.5, 7]), np.array(-1, np.float32), np.array(1, np.float32)]

vm = relax.VirtualMachine(tvm.compile(from_onnx(model), target="llvm"), tvm.cpu())
got = vm["main"](*map(tvm.runtime.tensor, feeds)).numpy()
np.testing.assert_array_equal(got, np.float32([np.nan, 0.5, 1]), err_msg="Clip lost the NaN")
