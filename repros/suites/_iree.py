# /// script
# dependencies = ["iree-base-compiler", "iree-base-runtime", "numpy"]
#
# [tool.stackmatrix]
# unsupported = ["failed to legalize operation"]
# ///
"""The back end for IREE, compiled for this machine's CPU."""

import numpy as np
import onnx
from iree import compiler, runtime
from iree.compiler import ir
from iree.compiler.extras import onnx_importer


def load(model, shapes):
    for info in model.graph.input:
        for dim, size in zip(
            info.type.tensor_type.shape.dim, (shapes or {}).get(info.name, ()), strict=False
        ):
            dim.dim_value = size
    if any(opset.version < 17 for opset in model.opset_import if not opset.domain):
        model = onnx.version_converter.convert_version(model, 17)  # as IREE's manual advises
    model.graph.name = "main"
    info = onnx_importer.ModelInfo(onnx.shape_inference.infer_shapes(model, data_prop=True))
    module = info.create_module(context=ir.Context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    return module.get_asm()


def build(loaded):
    flags = ["--iree-llvmcpu-target-cpu=host", "--iree-input-demote-f64-to-f32=false"]
    binary = compiler.compile_str(loaded, target_backends=["llvm-cpu"], extra_args=flags)
    return runtime.load_vm_flatbuffer(binary, driver="local-sync")


def run(built, inputs):
    result = built["main"](*inputs.values())
    return [np.array(x) for x in (result if isinstance(result, tuple) else [result])]
