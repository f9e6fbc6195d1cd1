# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# package = "apache-tvm"
# reported = { apache-tvm = "0.26.0" }
# good = "0.25.0.post1"
# failure = ["SIGPROF"]
# tags = ["onnx-frontend"]
# ///
"""GridSample with reflection padding takes many times as long to compile as with zeros.

`matrix compare` found this. A timer of CPU time ends the slow compile early, with SIGPROF.
"""

import signal
import time

import onnx
import tvm
from tvm.relax.frontend.onnx import from_onnx


def compile_with(padding):
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 22]>
        g (float[1,1,2,2] x, float[1,2,2,2] grid) => (float[1,1,2,2] y) {{
            y = GridSample<padding_mode = "{padding}">(x, grid)
        }}
    """)
    started = time.process_time()
    tvm.compile(from_onnx(model), target="llvm")
    return time.process_time() - started


# Reflection takes about 9 times as long on 0.25.0.post1, and about 50 times on 0.26.0.
signal.setitimer(signal.ITIMER_PROF, 20 * compile_with("zeros"))
compile_with("reflection")
signal.setitimer(signal.ITIMER_PROF, 0)
