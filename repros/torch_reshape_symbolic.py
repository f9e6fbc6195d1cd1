# /// script
# dependencies = ["apache-tvm", "numpy", "torch"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/20377"
# reported = { apache-tvm = "0.27.0.post1", torch = "2.9.1" }
# failure = ["Cannot use and / or / not operator to Expr"]
# operators = ["reshape"]
# tags = ["torch-frontend", "dynamic-shape"]
# ///
"""The torch frontend cannot reshape an empty dynamic batch to a shape of the same rank.

Its check for a reshape that changes nothing asks a symbolic comparison for a truth value.
"""

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program


class Net(torch.nn.Module):
    def forward(self, x):
        return x.reshape(x.shape[0], 0, x.shape[0])


batch = torch.export.Dim("batch")
mod = from_exported_program(
    torch.export.export(Net(), (torch.ones(3, 0, 4),), dynamic_shapes=[{0: batch}])
)
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(np.ones((2, 0, 4), "float32")))[0].numpy()
assert got.shape == (2, 0, 2), got.shape
