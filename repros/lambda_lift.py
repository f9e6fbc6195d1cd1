# /// script
# dependencies = ["apache-tvm", "numpy"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/17389"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ['reg < frame->register_file\.size\(\)']
# cases = { workaround = ["--flat"] }
# workaround = "Put the impure call in the outer function, with no nested one."
# tags = ["relax-pass", "vm", "control-flow"]
# ///
"""After LambdaLift, calling a nested impure function reads a VM register out of bounds.

The module builds, and fails only when it runs. With --flat, main does the printing itself.
"""

import sys

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Nested:
    @R.function(pure=False)
    def main(x: R.Tensor((), "int32")) -> R.Tensor((), "int32"):
        @R.function(pure=False)
        def greet() -> R.Tuple:
            return R.print(format="hello")

        _ = greet()
        return x


@I.ir_module
class Flat:
    @R.function(pure=False)
    def main(x: R.Tensor((), "int32")) -> R.Tensor((), "int32"):
        _ = R.print(format="hello")
        return x


mod = relax.transform.LambdaLift()(Flat if "--flat" in sys.argv else Nested)
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(np.array(7, "int32"))).numpy()
assert got == 7, got
