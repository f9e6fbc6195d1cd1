# /// script
# dependencies = ["numpy"]
#
# [tool.stackmatrix]
# package = "numpy"
# upstream = "https://github.com/numpy/numpy/issues/29355"
# reported = { numpy = "2.3.0" }
# measure = "memory"
# tags = ["measure"]
# ///
"""A running sum written to an out= array keeps that array alive for good."""

import numpy as np

steps = np.arange(500_000, dtype="float64")
for _ in range(100):
    np.cumsum(steps, out=np.zeros_like(steps))
