# /// script
# dependencies = ["apache-tvm", "numpy", "torch"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/20232"
# reported = { apache-tvm = "0.26.0", torch = "2.9.1" }
# failure = ["the chunks have lengths"]
# cases = { workaround = ["--decompose"] }
# workaround = "Import with run_ep_decomposition=True, which is the default."
# operators = ["split"]
# tags = ["torch-frontend", "wrong-result"]
# ///
"""The torch frontend cuts x.split(5) of seven elements into four and three.

It turns the size of a chunk into a number of equal sections. With --decompose, the importer's
default, torch rewrites the operator first and the result is right.
"""

import sys

import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program


class Net(torch.nn.Module):
    def forward(self, x):
        return x.split(5)


x = torch.arange(7.0)

program = torch.export.export(Net(), (x,))
mod = from_exported_program(program, run_ep_decomposition="--decompose" in sys.argv)
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
lengths = [chunk.shape[0] for chunk in vm["main"](tvm.runtime.tensor(x.numpy()))]
assert lengths == [5, 2], f"the chunks have lengths {lengths}"
