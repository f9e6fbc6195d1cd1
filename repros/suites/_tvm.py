"""What the TVM suites share: a build for the CPU, and values in and out of the Relax VM."""

import numpy as np
import tvm
from tvm import relax


def build(module):
    return relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())["main"]


def to_tvm(array):
    if not isinstance(array, np.ndarray):
        raise TypeError("this suite can pass only tensors to TVM")
    return tvm.runtime.tensor(array.copy(order="C"))


def from_tvm(value):
    """An array, or a list of values. TVM gives a shape or a size a type of its own."""
    if isinstance(value, tvm.runtime.Tensor):
        return value.numpy()
    if isinstance(value, int | float) or type(value).__name__ in {"Shape", "ShapeTuple"}:
        return np.array(value, dtype="int64" if isinstance(value, tuple) else None)
    return [from_tvm(each) for each in value]
