# /// script
# dependencies = ["apache-tvm", "numpy", "torch"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/apache/tvm/issues/18407"
# reported = { apache-tvm = "0.21.0", torch = "2.7.1" }
# failure = ["SIGSEGV"]
# cases = { workaround = ["--no-data"] }
# workaround = "Make the mask from tokens, not from tokens.data."
# tags = ["torch-frontend", "export", "mask", "crash"]
# ///
"""Importing attention with a padding mask made from tokens.data segfaults.

Export lifts `tokens.data` into a constant that has no storage, and warns of a get_attr node. The
crash comes when the importer asks torch to decompose that program. With --no-data the mask is made
from `tokens` itself.
"""

import sys

import torch
from tvm.relax.frontend.torch import from_exported_program

WIDTH, HEADS = 8, 2


class Attention(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(10, WIDTH)
        self.project = torch.nn.Linear(WIDTH, 3 * WIDTH)

    def forward(self, tokens):
        batch, length = tokens.shape
        ids = tokens if "--no-data" in sys.argv else tokens.data
        padding = ids.eq(0).unsqueeze(1).expand(batch, length, length)

        parts = self.project(self.embed(tokens)).chunk(3, dim=-1)
        q, k, v = (part.reshape(batch, length, HEADS, -1).transpose(1, 2) for part in parts)
        scores = q @ k.transpose(-1, -2)
        scores.masked_fill_(padding.unsqueeze(1), -1e9)
        return scores.softmax(-1) @ v


tokens = torch.tensor([[4, 7, 2, 0], [9, 1, 0, 0]])
from_exported_program(torch.export.export(Attention().eval(), (tokens,)))
