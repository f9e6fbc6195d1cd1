# /// script
# dependencies = ["openvino", "numpy", "onnx"]
#
# [tool.stackmatrix]
# suite = true
# cases-from = "onnx"
# conditions = { "-const" = "every input but the first is a constant" }
# timeout = 60
# back-end = "_openvino.py"
# ///
"""ONNX's node tests through OpenVINO."""

import _openvino
from _by_hand import main
from _onnx_tests import cases, through, write  # noqa: F401

run, warm_up = through(_openvino)

if __name__ == "__main__":
    main(cases, run)
