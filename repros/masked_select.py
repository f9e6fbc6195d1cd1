# /// script
# dependencies = ["apache-tvm", "numpy", "torch"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/19937"
# reported = { apache-tvm = "0.25.0.post1", torch = "2.9.1" }
# failure = ['(?s)CodeGenVM cannot handle this intrinsic.*relax\.squeeze']
# tags = ["torch-frontend", "mask", "dynamic-shape"]
# ///
"""torch.masked_select exports and imports, but the Relax VM cannot build it.

The importer squeezes the result of nonzero, whose length is known only at run time, and nothing
lowers that squeeze.
"""

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program


class Select(torch.nn.Module):
    def forward(self, x, mask):
        return torch.masked_select(x, mask)


x = torch.arange(1.0, 7.0).reshape(2, 3)
mask = torch.tensor([[True, False, True], [False, False, True]])

mod = from_exported_program(torch.export.export(Select(), (x, mask)))
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(x.numpy()), tvm.runtime.tensor(mask.numpy()))[0].numpy()
np.testing.assert_array_equal(got, Select()(x, mask).numpy(), strict=True)
