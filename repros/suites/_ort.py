# /// script
# dependencies = ["onnxruntime", "numpy"]
#
# [tool.stackmatrix]
# unsupported = ["NOT_IMPLEMENTED", "is not a registered function/op", "only .guarantees. support"]
# ///
"""The back end for onnxruntime, with its default optimisations."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime as ort

OPTIONS = ort.SessionOptions()
OPTIONS.intra_op_num_threads = 1


def load(model, shapes):
    return ort.InferenceSession(model.SerializeToString(), OPTIONS, ["CPUExecutionProvider"])


def load_file(path, shapes):
    return ort.InferenceSession(path, OPTIONS, ["CPUExecutionProvider"])


def run(built, inputs):
    return built.run(None, inputs)


def accepts(value):
    return not isinstance(value, np.ndarray) or value.dtype.type.__module__ == "numpy"
