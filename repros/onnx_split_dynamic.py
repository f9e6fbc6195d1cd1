# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/17866"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ["Dynamic Split not yet supported"]
# tags = ["onnx-frontend", "dynamic-shape"]
# ///
"""The ONNX frontend rejects a Split whose sizes are known only at run time."""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 13]>
    g (float[5] x, int64[2] sizes) => (float[m] head, float[n] tail) {
        head, tail = Split(x, sizes)
    }
""")

vm = relax.VirtualMachine(tvm.compile(from_onnx(model), target="llvm"), tvm.cpu())
x, sizes = np.arange(5, dtype="float32"), np.int64([2, 3])
got = vm["main"](tvm.runtime.tensor(x), tvm.runtime.tensor(sizes))
assert [part.numpy().tolist() for part in got] == [[0, 1], [2, 3, 4]]
