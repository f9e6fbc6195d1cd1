# /// script
# requires-python = ">=3.11"
# dependencies = ["coreai-torch", "numpy", "torch"]
#
# [tool.stackmatrix]
# package = "coreai-torch"
# upstream = "https://github.com/apple/coreai-torch/issues/11"
# reported = { coreai-torch = "0.4.0", torch = "2.11.0" }
# failure = ["output (normed|decoded) differs from eager torch"]
# cases = { workaround = ["--float-mask"] }
# platform = "macos 27"
# workaround = "Make the mask with float arithmetic, and do not compare int64 indices."
# tags = ["mask", "buffer-reuse", "wrong-result"]
# ///
"""Core AI overwrites a live tensor when a mask is made by comparing int64 indices.

A LayerNorm's result is an output, the query of a bilinear sampler, and a later residual. Once the
sampler has run it reads back as garbage. With --float-mask the sampler's bounds check uses float
arithmetic alone.

The report is from macOS 27, where the wheel uses the system's runtime. Elsewhere it uses its own,
so a pass on Linux says nothing about macOS.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from coreai.runtime import NDArray, SpecializationOptions
from coreai_torch import TorchConverter, get_decomp_table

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


async def run(asset, inputs):
    options = SpecializationOptions.cpu_only() if sys.platform == "darwin" else None
    async with asset.executable(options) as model:
        outputs = await model.load_function("main")({k: NDArray(v) for k, v in inputs.items()})
        return {name: array.numpy().copy() for name, array in outputs.items()}


torch.manual_seed(0)
net = Decoder().eval().requires_grad_(False)
inputs = {
    "queries": torch.randn(QUERIES, CHANNELS),
    "positions": torch.randn(QUERIES, CHANNELS),
    "image": torch.randn(HEADS, DEPTH, SIDE * SIDE),
}
want = dict(zip(["normed", "decoded"], net(**inputs), strict=True))
program = torch.export.export(net, tuple(inputs.values()))

converter = TorchConverter().add_exported_program(
    program.run_decompositions(get_decomp_table()), input_names=[*inputs], output_names=[*want]
)
with tempfile.TemporaryDirectory() as folder:
    asset = converter.to_coreai().save_asset(Path(folder, "decoder.aimodel"))
    got = asyncio.run(run(asset, inputs))

for name in want:
    message = f"output {name} differs from eager torch"
    np.testing.assert_allclose(got[name], want[name].numpy(), atol=1e-3, err_msg=message)
