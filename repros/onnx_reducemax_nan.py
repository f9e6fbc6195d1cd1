# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/19755"
# reported = { apache-tvm = "0.26.0" }
# failure = ["NaN was dropped"]
# tags = ["onnx-frontend", "wrong-result"]
# ///
"""ONNX ReduceMax forgets a NaN that comes first in the row.

The linked fix was taken out again, on purpose, by apache/tvm#19847.
"""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 13]>
    g (float[3] v) => (float[1] m) { m = ReduceMax(v) }
""")
feeds = {"v": np.float32([np.nan, 3, 8])}

mod = from_onnx(model)
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(feeds["v"])).numpy()
assert np.isnan(got).all(), f"NaN was dropped, got {got}"
