# /// script
# dependencies = ["apache-tvm", "numpy"]
#
# [tool.stackmatrix]
# unsupported = [
#     "^OpNotImplemented",
#     "must be a constant|unknown dtype|datatype should be one of|only applies to",
# ]
# ///
"""The back end for TVM: its Relax VM, compiled for the CPU with no tuning."""

import numpy as np
import tvm
from tvm import relax

WARM_UP = True


def load(model, shapes):
    from tvm.relax.frontend.onnx import from_onnx

    return from_onnx(model, shape_dict=shapes)


def load_program(program):
    from tvm.relax.frontend.torch import from_exported_program

    return from_exported_program(program)


def build(loaded):
    return relax.VirtualMachine(tvm.compile(loaded, target="llvm"), tvm.cpu())


def run(built, inputs):
    result = built["main"](*map(tvm.runtime.tensor, inputs.values()))
    parts = [result] if isinstance(result, (tvm.runtime.Tensor, tuple, int, float)) else result
    parts = [np.array(x, "int64") if isinstance(x, tuple) else x for x in parts]  # a shape
    return [x.numpy() if hasattr(x, "numpy") else np.array(x) for x in parts]


def accepts(value):
    return isinstance(value, np.ndarray)
