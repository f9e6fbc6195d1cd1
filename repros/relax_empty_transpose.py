# /// script
# dependencies = ["apache-tvm", "numpy"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/17745"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ["Divide by zero"]
# tags = ["relax-pass"]
# ///
"""Compiling a transpose of an empty tensor divides by zero.

The division is in the check for reshape patterns, which apache/tvm#19958 fixed. The releases that
have that fix fail further on.
"""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Mod:
    @R.function
    def main(a: R.Tensor((2, 0, 5), "float32")):
        with R.dataflow():
            t = R.permute_dims(a, [1, 0, 2])
            out = R.add(t, t)
            R.output(out)
        return out


vm = relax.VirtualMachine(tvm.compile(Mod, target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(np.empty((2, 0, 5), "float32"))).numpy()
assert got.shape == (0, 2, 5), got.shape
