# /// script
# dependencies = ["apache-tvm", "numpy", "torch"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/20138"
# reported = { apache-tvm = "0.26.0", torch = "2.9.1" }
# failure = ['torch\.cond took the wrong branch']
# tags = ["torch-frontend", "control-flow", "dynamic-shape", "wrong-result"]
# ///
"""The torch frontend takes a comparison of sizes as true, so torch.cond goes astray."""

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program


class Net(torch.nn.Module):
    def forward(self, x):
        return torch.cond(x.shape[0] > 4, lambda x: x + 100, lambda x: x - 100, (x,))


program = torch.export.export(Net(), (torch.ones(6),), dynamic_shapes=[{0: torch.export.Dim("n")}])
mod = from_exported_program(program)
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(np.float32([1, 2, 3])))[0].numpy()
np.testing.assert_array_equal(got, [-99, -98, -97], err_msg="torch.cond took the wrong branch")
