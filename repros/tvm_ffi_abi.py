# /// script
# dependencies = ["apache-tvm", "numpy"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# upstream = "https://github.com/pytorch/pytorch/pull/191710"
# reported = { apache-tvm = "0.25.0.post1" }
# failure = ['undefined symbol: _ZN\w*3tvm3ffi']
# today = true
# tags = ["packaging"]
# ///
"""A plain install of TVM gets an apache-tvm-ffi that it cannot load.

The wheel is bound to the ABI of the apache-tvm-ffi it was built with, but sets only a floor on its
version. An environment from the day of the release works.
"""

import numpy as np
import tvm

assert tvm.runtime.tensor(np.float32([1, 2])).numpy().tolist() == [1, 2]
