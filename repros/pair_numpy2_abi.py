# /// script
# dependencies = ["numpy", "onnxruntime==1.18.0"]
#
# [tool.stackmatrix]
# package = "numpy"
# upstream = "https://github.com/microsoft/onnxruntime/issues/21063"
# reported = { numpy = "2.0.0" }
# failure = ['^ImportError:?\s*$']
# good = "1.26.4"
# tags = ["packaging"]
# ///
"""onnxruntime 1.18.0, built against numpy 1, does not work with numpy 2.

Its wheel sets no upper bound on numpy. The import fails with an ImportError that has no message.
"""

import numpy as np
import onnxruntime as ort

data = np.float32([1, 2, 3])
assert ort.OrtValue.ortvalue_from_numpy(data).numpy().tolist() == [1, 2, 3]
