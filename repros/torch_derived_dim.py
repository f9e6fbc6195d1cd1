# /// script
# dependencies = ["apache-tvm", "numpy", "torch"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/20128"
# reported = { apache-tvm = "0.26.0", torch = "2.9.1" }
# failure = ['(?s)CodeGenVM cannot handle this intrinsic.*relax\.add']
# tags = ["torch-frontend", "dynamic-shape"]
# ///
"""The torch frontend forgets that one input's length is twice another's."""

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program


class Net(torch.nn.Module):
    def forward(self, short, long):
        return torch.cat([short, short]) + long


n = torch.export.Dim("n", max=16)
example = torch.ones(3), torch.ones(6)
mod = from_exported_program(torch.export.export(Net(), example, dynamic_shapes=[[n], [2 * n]]))
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
short, long = np.float32([1, 2]), np.float32([10, 20, 30, 40])
got = vm["main"](tvm.runtime.tensor(short), tvm.runtime.tensor(long))[0].numpy()
np.testing.assert_array_equal(got, [11, 22, 31, 42])
