# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/19541"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ["SIGFPE"]
# tags = ["onnx-frontend", "codegen", "crash"]
# ///
"""Integer Div by a run-time zero kills the process.

Any result, or an error that can be caught, would do.
"""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 14]>
    g (int32[2] n, int32[2] d) => (int32[2] q) { q = Div(n, d) }
""")
feeds = {"n": np.int32([12, 5]), "d": np.int32([4, 0])}

mod = from_onnx(model)
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
main = vm["main"]
args = [tvm.runtime.tensor(a) for a in feeds.values()]
try:
    main(*args)
except Exception as err:
    print("refused cleanly:", err)
