# /// script
# dependencies = ["torch", "numpy"]
#
# [tool.stackmatrix]
# package = "torch"
# upstream = "https://github.com/pytorch/pytorch/pull/181084"
# reported = { torch = "2.9.1" }
# failure = ['Could not guard on data-dependent expression (Eq|Ne)\(u\d+, 1\)']
# tags = ["export", "mask", "dynamic-shape"]
# ///
"""torch.export fails on masked attention over a batch that a boolean mask has filtered.

The check of the mask's shape asks whether the batch has one row, which depends on the data.
"""

import torch


class Net(torch.nn.Module):
    def forward(self, x, mask, keep):
        x, mask = x[keep], mask[keep]
        return torch.nn.functional.scaled_dot_product_attention(x, x, x, attn_mask=mask)


torch.manual_seed(0)
inputs = torch.randn(3, 2, 4, 8), torch.randn(3, 1, 4, 4), torch.tensor([True, False, True])
torch.testing.assert_close(torch.export.export(Net(), inputs).module()(*inputs), Net()(*inputs))
