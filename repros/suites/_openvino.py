# /// script
# dependencies = ["openvino", "numpy"]
#
# [tool.stackmatrix]
# unsupported = ["No conversion rule found", "(?i)doesn't support|not implemented"]
# ///
"""The back end for OpenVINO's CPU device."""

import sys

sys.modules["openvino_telemetry"] = None  # OpenVINO then sends nothing.

import openvino as ov  # noqa: E402


def load(model, shapes):
    return ov.Core().read_model(model.SerializeToString())


def load_file(path, shapes):
    return ov.Core().read_model(path)


def build(loaded):
    # On some CPUs it would otherwise compute in bfloat16.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    return ov.Core().compile_model(loaded, "CPU", settings)


def run(built, inputs):
    # It may drop an input that nothing uses, or rename one that is also an output.
    names = [next(n for n in inputs if n in port.get_names()) for port in built.inputs]
    return list(built([inputs[name] for name in names]).to_tuple())
