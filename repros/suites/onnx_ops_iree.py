# /// script
# dependencies = ["iree-base-compiler", "iree-base-runtime", "numpy", "onnx"]
#
# [tool.stackmatrix]
# suite = true
# cases-from = "onnx"
# conditions = { "-const" = "every input but the first is a constant" }
# timeout = 60
# back-end = "_iree.py"
# ///
"""ONNX's node tests through IREE."""

import _iree
from _by_hand import main
from _onnx_tests import cases, through, write  # noqa: F401

run, warm_up = through(_iree)

if __name__ == "__main__":
    main(cases, run)
