# /// script
# dependencies = ["apache-tvm", "numpy"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/19578"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ["expected zeros, first row is"]
# tags = ["codegen", "wrong-result"]
# ///
"""A matmul over an empty inner axis returns unwritten memory instead of zeros."""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Mod:
    @R.function
    def main(a: R.Tensor((8, 0), "float32"), b: R.Tensor((0, 8), "float32")):
        return R.matmul(a, b)

    @R.function
    def soil(x: R.Tensor((8, 8), "float32")):
        return R.add(x, x)


vm = relax.VirtualMachine(tvm.compile(Mod, target="llvm"), tvm.cpu())
# New memory is sometimes all zeros, so hand the VM's pool a used buffer of the same size.
vm["soil"](tvm.runtime.tensor(np.ones((8, 8), "float32")))
args = [tvm.runtime.tensor(np.empty(s, "float32")) for s in [(8, 0), (0, 8)]]
got = vm["main"](*args).numpy()
assert not got.any(), f"expected zeros, first row is {got[0]}"
