# /// script
# dependencies = ["apache-tvm", "numpy", "torch"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# reported = { apache-tvm = "0.25.0.post1", torch = "2.9.1" }
# failure = ["the wrong column was read"]
# operators = ["select"]
# tags = ["torch-frontend", "wrong-result"]
# ///
"""Through the torch frontend, x[:, -1] silently reads the wrong elements.

Found by comparing with eager torch; no upstream report is known.
"""

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program


class Net(torch.nn.Module):
    def forward(self, x):
        return x[:, -1]


x = torch.arange(1.0, 7.0).reshape(2, 3)
want = Net()(x).numpy()

mod = from_exported_program(torch.export.export(Net(), (x,)))
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(x.numpy()))[0].numpy()
np.testing.assert_array_equal(got, want, strict=True, err_msg="the wrong column was read")
