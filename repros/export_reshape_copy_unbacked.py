# /// script
# dependencies = ["torch", "numpy"]
#
# [tool.stackmatrix]
# package = "torch"
# upstream = "https://github.com/pytorch/pytorch/issues/162110"
# reported = { torch = "2.9.1" }
# failure = ['Could not guard on data-dependent expression Eq\((\d+\*)?u\d+, 0\)']
# tags = ["export", "mask", "dynamic-shape"]
# ///
"""torch.export cannot trace _reshape_copy of a tensor whose size depends on the data."""

import torch


class Net(torch.nn.Module):
    def forward(self, x, keep):
        rows = x[keep]
        return torch.ops.aten._reshape_copy(rows, [rows.shape[0], 2, 2])


inputs = torch.arange(12.0).reshape(3, 4), torch.tensor([True, False, True])
program = torch.export.export(Net(), inputs).run_decompositions()
torch.testing.assert_close(program.module()(*inputs), Net()(*inputs))
