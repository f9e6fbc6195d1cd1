# /// script
# dependencies = ["apache-tvm", "numpy"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/20190"
# reported = { apache-tvm = "0.26.0" }
# failure = ["the live tensor was overwritten"]
# tags = ["relax-pass", "buffer-reuse", "dynamic-shape", "wrong-result"]
# ///
"""The memory planner reuses a tensor that is still live through a match_cast.

match_cast copies nothing, but the planner does not count its result as an alias.
"""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Mod:
    @R.function
    def main(x: R.Tensor((4,), "float32")):
        squared = R.square(x)
        alias = R.match_cast(squared, R.Tensor((4,), "float32"))
        negated = R.negative(x)
        return R.add(alias, negated)


vm = relax.VirtualMachine(tvm.compile(Mod, target="llvm"), tvm.cpu())
x = np.float32([2, 3, 5, 7])
got = vm["main"](tvm.runtime.tensor(x)).numpy()
np.testing.assert_array_equal(got, x * x - x, err_msg="the live tensor was overwritten")
