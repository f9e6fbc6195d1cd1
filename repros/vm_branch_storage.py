# /// script
# dependencies = ["apache-tvm", "numpy"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/17348"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ["SIGSEGV"]
# tags = ["relax-pass", "vm", "control-flow", "buffer-reuse", "crash"]
# ///
"""The VM crashes in the else arm of an If when both arms need scratch tensors.

The memory planner lets the else arm reuse storage that only the other arm allocates.
"""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Mod:
    @R.function
    def main(flag: R.Tensor((), "bool"), v: R.Tensor((3,), "float32")):
        if flag:
            a = R.exp(v)
            b = R.negative(v)
            out = R.subtract(a, b)
        else:
            c = R.abs(v)
            d = R.square(v)
            out = R.subtract(d, c)
        return out


vm = relax.VirtualMachine(tvm.compile(Mod, target="llvm"), tvm.cpu())
v = np.float32([-2, 3, 5])
got = vm["main"](tvm.runtime.tensor(np.array(False)), tvm.runtime.tensor(v)).numpy()
np.testing.assert_allclose(got, v * v - abs(v))
