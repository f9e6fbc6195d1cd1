# /// script
# dependencies = ["torch", "numpy"]
#
# [tool.stackmatrix]
# package = "torch"
# upstream = "https://github.com/pytorch/pytorch/issues/146795"
# reported = { torch = "2.9.1" }
# failure = ["SIGFPE"]
# tags = ["crash"]
# ///
"""torch.pixel_shuffle kills the process when the square of its factor overflows."""

import torch

try:
    torch.pixel_shuffle(torch.ones(4, 2, 2), 2**32)
except (RuntimeError, ValueError):
    pass  # refusing the factor is the right behaviour
else:
    raise AssertionError("an impossible factor was accepted")
