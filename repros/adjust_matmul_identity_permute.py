# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/20277"
# reported = { apache-tvm = "0.26.0" }
# failure = ["reordering changed the product"]
# tags = ["relax-pass", "optimizer", "wrong-result"]
# ///
"""AdjustMatmulOrder mistakes a no-op permutation for a transpose."""

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 13]>
    g (float[1,3] u, float[3,3] p, float[3,3] q) => (float[1,3] s) {
        pq = MatMul(p, q)
        same = Transpose<perm = [0, 1]>(pq)
        s = MatMul(u, same)
    }
""")
feeds = {
    "u": np.float32([[1, 0, 2]]),
    "p": np.arange(9, dtype="float32").reshape(3, 3),
    "q": np.tri(3, dtype="float32"),
}
want = feeds["u"] @ feeds["p"] @ feeds["q"]

mod = from_onnx(model)
mod = relax.transform.AdjustMatmulOrder()(mod)
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](*map(tvm.runtime.tensor, feeds.values())).numpy()
np.testing.assert_array_equal(got, want, strict=True, err_msg="reordering changed the product")
