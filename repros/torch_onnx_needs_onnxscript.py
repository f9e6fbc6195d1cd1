# /// script
# dependencies = ["torch", "onnx", "numpy"]
#
# [tool.stackmatrix]
# package = "torch"
# upstream = "https://github.com/open-edge-platform/anomalib/issues/3050"
# reported = { torch = "2.9.1" }
# failure = ["No module named 'onnxscript'"]
# tags = ["export", "packaging"]
# ///
"""A plain torch.onnx.export needs onnxscript, which torch does not declare."""

import os
import tempfile

import onnx
import torch

with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "linear.onnx")
    torch.onnx.export(torch.nn.Linear(3, 2).eval(), (torch.ones(1, 3),), path)
    onnx.checker.check_model(path)
