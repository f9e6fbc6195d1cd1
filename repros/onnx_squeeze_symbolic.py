# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# reported = { apache-tvm = "0.27.0.post1" }
# good = "0.26.0"
# failure = ["Squeeze axis \\d+ has a symbolic extent"]
# tags = ["onnx-frontend", "dynamic-shape"]
# ///
"""ONNX Squeeze is refused on an axis whose size is symbolic.

The model is valid, as that size is 1 when it runs. `matrix compare` found this.
"""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 18]>
    g (float[batch,3] x) => (float[3] y) <int64[1] axes = {0}> { y = Squeeze(x, axes) }
""")
x = np.float32([[2, 4, 8]])

vm = relax.VirtualMachine(tvm.compile(from_onnx(model), target="llvm"), tvm.cpu())
np.testing.assert_array_equal(vm["main"](tvm.runtime.tensor(x)).numpy(), x[0], strict=True)
