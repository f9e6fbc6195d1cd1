# /// script
# dependencies = ["apache-tvm", "numpy"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/20134"
# reported = { apache-tvm = "0.26.0" }
# failure = ["the reshaped view was overwritten"]
# tags = ["relax-pass", "buffer-reuse", "wrong-result"]
# ///
"""The memory planner reuses a tensor that is still live through vm.builtin.reshape.

DispatchSortScan emits such calls before memory is planned. Here the call is written out, so that no
GPU target is needed.
"""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R

# TVM 0.26 renamed the keyword that gives a packed call's result type.
KEYWORD = "sinfo_args" if hasattr(relax, "TensorStructInfo") else "ty_args"
TYPE = {KEYWORD: R.Tensor((1, 4), "float32")}


@I.ir_module
class Mod:
    @R.function
    def main(x: R.Tensor((4,), "float32")):
        squared = R.square(x)
        view = R.call_pure_packed("vm.builtin.reshape", squared, R.shape([1, 4]), **TYPE)
        negated = R.negative(x)
        return R.add(view, negated)


vm = relax.VirtualMachine(tvm.compile(Mod, target="llvm"), tvm.cpu())
x = np.float32([2, 3, 5, 7])
got = vm["main"](tvm.runtime.tensor(x)).numpy()
np.testing.assert_array_equal(got, [x * x - x], err_msg="the reshaped view was overwritten")
