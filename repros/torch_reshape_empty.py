# /// script
# dependencies = ["apache-tvm", "numpy", "torch"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/20255"
# reported = { apache-tvm = "0.26.0", torch = "2.9.1" }
# failure = ["Reshape expects the new shape to be convertible", "the empty axis was lost"]
# operators = ["reshape"]
# tags = ["torch-frontend", "dynamic-shape"]
# ///
"""The torch frontend reads a 0 in a reshape's target as a copy of the input's size.

That is its meaning in Relax; in torch it makes an empty axis.
"""

import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program


class Net(torch.nn.Module):
    def forward(self, x):
        return x.flatten(1, 2)


x = torch.ones(3, 2, 0, 4)

mod = from_exported_program(torch.export.export(Net(), (x,)))
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(x.numpy()))[0].numpy()
assert got.shape == (3, 0, 4), f"the empty axis was lost: {got.shape}"
