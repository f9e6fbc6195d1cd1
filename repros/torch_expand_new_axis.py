# /// script
# dependencies = ["apache-tvm", "numpy", "torch"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/20137"
# reported = { apache-tvm = "0.26.0", torch = "2.9.1" }
# failure = ["ShapeExpr index out of range"]
# operators = ["expand"]
# tags = ["torch-frontend"]
# ///
"""The torch frontend reads -1 from the wrong axis when expand adds a leading one."""

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program


class Net(torch.nn.Module):
    def forward(self, x):
        return x.expand(4, -1, -1)


x = torch.arange(6.0).reshape(2, 3)
want = Net()(x).numpy()

mod = from_exported_program(torch.export.export(Net(), (x,)))
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(x.numpy()))[0].numpy()
np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6, strict=True)
