# /// script
# dependencies = ["torch", "onnx", "onnxscript", "onnxruntime", "numpy"]
#
# [tool.stackmatrix]
# package = "onnxscript"
# upstream = "https://github.com/pytorch/pytorch/issues/166797"
# reported = { onnxscript = "0.5.6", torch = "2.9.1" }
# failure = ["exported model is off by"]
# tags = ["export", "optimizer", "wrong-result"]
# ///
"""Exporting bias-free Conv and BatchNorm pairs to ONNX gives a Conv the wrong bias.

It looks like a torch regression, but the faulty fusion is onnxscript's.
"""

import numpy as np
import onnxruntime as ort
import torch
from torch import nn


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = (
            nn.Sequential(nn.Conv2d(2, 3, 1, bias=False), nn.BatchNorm2d(3)) for _ in range(2)
        )
        for branch in (self.left, self.right):
            for tensor in (
                branch[1].weight,
                branch[1].bias,
                branch[1].running_mean,
                branch[1].running_var,
            ):
                nn.init.uniform_(tensor, 0.5, 2.0)

    def forward(self, x):
        return self.left(x) - self.right(x)


torch.manual_seed(0)
net, x = Branches().eval(), torch.rand(1, 2, 4, 4)
program = torch.onnx.export(net, (x,), dynamo=True, verbose=False)
session = ort.InferenceSession(
    program.model_proto.SerializeToString(), providers=["CPUExecutionProvider"]
)
gap = np.abs(session.run(None, {"x": x.numpy()})[0] - net(x).detach().numpy()).max()
assert gap < 1e-4, f"exported model is off by {gap:.2f}"
