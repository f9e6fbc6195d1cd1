# /// script
# dependencies = ["apache-tvm", "numpy", "torch"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/pull/20138"
# reported = { apache-tvm = "0.26.0", torch = "2.9.1" }
# failure = ["the fill value was narrowed"]
# cases = { workaround = ["--decompose"] }
# workaround = "Import with run_ep_decomposition=True, which is the default."
# operators = ["masked_fill"]
# tags = ["torch-frontend", "mask", "wrong-result"]
# ///
"""The torch frontend narrows the value of an int64 masked_fill to 32 bits.

With --decompose, the importer's default, torch rewrites the operator first and the result is right.
"""

import sys

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program


class Net(torch.nn.Module):
    def forward(self, ids, mask):
        return ids.masked_fill(mask, 2**40)


ids, mask = torch.tensor([4, 7, 2]), torch.tensor([False, True, False])

program = torch.export.export(Net(), (ids, mask))
mod = from_exported_program(program, run_ep_decomposition="--decompose" in sys.argv)
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
got = vm["main"](tvm.runtime.tensor(ids.numpy()), tvm.runtime.tensor(mask.numpy()))[0].numpy()
np.testing.assert_array_equal(got, [4, 2**40, 2], err_msg="the fill value was narrowed")
