# /// script
# dependencies = ["apache-tvm", "numpy", "torch"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/19936"
# reported = { apache-tvm = "0.25.0.post1", torch = "2.9.1" }
# failure = ["Expected integer argument as LHS of >> operator"]
# tags = ["torch-frontend", "relax-pass"]
# ///
"""torch.bucketize of floats imports, but is lowered with floating-point indices."""

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program


class Net(torch.nn.Module):
    def forward(self, x, edges):
        return torch.bucketize(x, edges)


x, edges = torch.tensor([0.5, 2.5, 9.0]), torch.tensor([1.0, 2.0, 4.0])

mod = from_exported_program(torch.export.export(Net(), (x, edges)))
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(x.numpy()), tvm.runtime.tensor(edges.numpy()))[0].numpy()
np.testing.assert_array_equal(got, np.int64([0, 2, 3]), strict=True)
