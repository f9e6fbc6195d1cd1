# /// script
# dependencies = ["torch", "numpy"]
#
# [tool.stackmatrix]
# package = "torch"
# upstream = "https://github.com/pytorch/pytorch/issues/135047"
# reported = { torch = "2.9.1" }
# failure = ["Could not extract specialized integer from data-dependent expression"]
# tags = ["export", "control-flow", "dynamic-shape"]
# ///
"""torch.export cannot pass torch.cond a tensor whose size depends on the data.

A mixture of experts needs this to skip an expert that got no tokens.
"""

import torch


class Net(torch.nn.Module):
    def forward(self, count):
        n = count.item()
        rows = torch.ones(n, 2)
        return torch.cond(n > 0, lambda r: r + 1, lambda r: torch.zeros_like(r), (rows,))


count = torch.tensor([3])
program = torch.export.export(Net(), (count,), strict=False)
torch.testing.assert_close(program.module()(count), torch.full((3, 2), 2.0))
