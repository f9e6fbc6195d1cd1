# /// script
# dependencies = ["apache-tvm", "numpy"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/20039"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ['(?s)CodeGenVM cannot handle this intrinsic.*relax\.nn\.conv1d']
# tags = ["relax-pass", "dynamic-shape"]
# ///
"""A grouped convolution over a symbolic number of channels cannot be built.

LegalizeOps skips it, so it reaches the VM's code generator unlowered.
"""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Mod:
    @R.function
    def main(x: R.Tensor((1, "c", 3), "float32"), w: R.Tensor((2, "c // 2", 1), "float32")):
        return R.nn.conv1d(x, w, groups=2)


vm = relax.VirtualMachine(tvm.compile(Mod, target="llvm"), tvm.cpu())
x, w = np.arange(12, dtype="float32").reshape(1, 4, 3), np.ones((2, 2, 1), "float32")
got = vm["main"](tvm.runtime.tensor(x), tvm.runtime.tensor(w)).numpy()
np.testing.assert_array_equal(got, [[[3, 5, 7], [15, 17, 19]]])
