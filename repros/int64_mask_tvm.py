# /// script
# dependencies = ["apache-tvm", "numpy", "torch"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apple/coreai-torch/issues/11"
# failure = ["output (normed|decoded) differs from eager torch"]
# cases = { workaround = ["--float-mask"] }
# workaround = "Make the mask with float arithmetic, and do not compare int64 indices."
# tags = ["torch-frontend", "mask", "buffer-reuse", "wrong-result"]
# ///
"""Control: the int64 mask that makes Core AI overwrite a live tensor, run through TVM.

This is the graph of int64_mask_clobber.py. The linked report is about Core AI, not TVM: a pass here
shows that the graph is sound, and that TVM's memory planner keeps the LayerNorm's result alive.
"""

import sys

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

SIDE, CHANNELS, HEADS, QUERIES, POINTS = 36, 256, 8, 300, 2
DEPTH = CHANNELS // HEADS


def in_bounds(i):
    if "--float-mask" in sys.argv:
        return 1 - (i - i.clamp(0, SIDE - 1)).abs().clamp(max=1)
    i = i.long()
    return ((i >= 0) & (i < SIDE)).to(torch.float32)


def sample(image, x, y):
    """Read each head's flattened image between its pixels, with zeros beyond the edges."""
    left, top = x.floor(), y.floor()
    total = 0
    for column, weight_x in (left, left + 1 - x), (left + 1, x - left):
        for row, weight_y in (top, top + 1 - y), (top + 1, y - top):
            index = row.clamp(0, SIDE - 1).long() * SIDE + column.clamp(0, SIDE - 1).long()
            corner = image.gather(2, index.expand(HEADS, DEPTH, QUERIES * POINTS))
            total = total + corner * (weight_x * weight_y * in_bounds(column) * in_bounds(row))
    return total


class Decoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = torch.nn.LayerNorm(CHANNELS), torch.nn.LayerNorm(CHANNELS)
        self.locate = torch.nn.Linear(CHANNELS, HEADS * POINTS * 2)

    def forward(self, queries, positions, image):
        normed = self.first(queries)
        spots = self.locate(normed + positions) * (SIDE / 2) + SIDE / 2  # some fall outside
        spots = spots.reshape(QUERIES, HEADS, POINTS, 2).permute(3, 1, 0, 2)
        spots = spots.reshape(2, HEADS, 1, QUERIES * POINTS)
        seen = sample(image, spots[0], spots[1]).reshape(CHANNELS, QUERIES, POINTS).mean(-1)
        return normed, self.last(normed + seen.transpose(0, 1))


torch.manual_seed(0)
net = Decoder().eval().requires_grad_(False)
inputs = {
    "queries": torch.randn(QUERIES, CHANNELS),
    "positions": torch.randn(QUERIES, CHANNELS),
    "image": torch.randn(HEADS, DEPTH, SIDE * SIDE),
}
want = dict(zip(["normed", "decoded"], net(**inputs), strict=True))
program = torch.export.export(net, tuple(inputs.values()))

vm = relax.VirtualMachine(tvm.compile(from_exported_program(program), target="llvm"), tvm.cpu())
got = vm["main"](*(tvm.runtime.tensor(value.numpy()) for value in inputs.values()))

for name, output in zip(want, got, strict=True):
    message = f"output {name} differs from eager torch"
    np.testing.assert_allclose(output.numpy(), want[name].numpy(), atol=1e-3, err_msg=message)
