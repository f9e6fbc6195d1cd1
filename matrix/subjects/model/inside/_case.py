"""A generated test case: a small ONNX graph, its inputs, and the outputs that it must give."""

from __future__ import annotations

import pickle
from dataclasses import dataclass, field, replace
from typing import Any

import onnx
from onnx import helper, numpy_helper


@dataclass(frozen=True)
class Case:
    """A graph in a form that is easy to vary. `model()` gives the ONNX model."""

    nodes: list[Any]
    opsets: dict[str, int]
    values: dict[str, Any]
    """The arrays that the nodes start from, by name."""
    outputs: list[str]
    constants: frozenset[str] = frozenset()
    """The values that are initializers. The others are inputs."""
    dims: dict[str, list[Any]] = field(default_factory=dict)
    """The declared sizes of an input, where some are names or None."""
    expected: list[Any] = field(default_factory=list)

    @property
    def inputs(self) -> dict[str, Any]:
        return {name: x for name, x in self.values.items() if name not in self.constants}

    def but(self, **changes: Any) -> Case:
        return replace(self, **changes)

    def model(self) -> Any:
        """Return the model. Its outputs have no type until `expected` is known."""
        inputs = [_info(n, x, self.dims.get(n, x.shape)) for n, x in self.inputs.items()]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.outputs]
        for number, x in enumerate(self.expected):
            shape = [None] * x.ndim if self.dims else x.shape
            outputs[number] = _info(self.outputs[number], x, shape)
        weights = [numpy_helper.from_array(self.values[n], n) for n in sorted(self.constants)]
        opsets = [helper.make_opsetid(*each) for each in self.opsets.items()]
        model = helper.make_model(
            helper.make_graph(self.nodes, "g", inputs, outputs, weights), opset_imports=opsets
        )
        model.ir_version = max(4, helper.find_min_ir_version_for(opsets, ignore_unknown=True))
        return model

    def dumps(self) -> bytes:
        """Serialise it in types that do not depend on numpy's release."""
        inputs, expected = (
            [numpy_helper.from_array(x).SerializeToString() for x in arrays]
            for arrays in (self.inputs.values(), self.expected)
        )
        return pickle.dumps((self.model().SerializeToString(), inputs, expected), protocol=4)


def case_of(model: Any, inputs: list[Any], expected: list[Any]) -> Case:
    graph = model.graph
    weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    infos = [info for info in graph.input if info.name not in weights]
    dims = {
        info.name: [
            dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None
            for dim in info.type.tensor_type.shape.dim
        ]
        for info in infos
    }
    values = dict(zip((info.name for info in infos), inputs))
    return Case(
        nodes=list(graph.node),
        opsets={each.domain: each.version for each in model.opset_import},
        values=values | weights,
        outputs=[info.name for info in graph.output],
        constants=frozenset(weights),
        dims={n: dims[n] for n, x in values.items() if dims[n] and tuple(dims[n]) != x.shape},
        expected=expected,
    )


def load(path: str, start: int, size: int) -> tuple[Any, list[Any], list[Any]]:
    """Read one case of a file of them: its model, its inputs and its expected outputs."""
    with open(path, "rb") as file:
        file.seek(start)
        model, *tensors = pickle.loads(file.read(size))
    inputs, expected = (
        [numpy_helper.to_array(onnx.TensorProto.FromString(x)).copy() for x in each]
        for each in tensors
    )
    return onnx.ModelProto.FromString(model), inputs, expected


def tolerance_of(arrays: list[Any]) -> float:
    return 0.02 if any(x.dtype == "float16" for x in arrays) else 0.001


def _info(name: str, value: Any, shape: Any) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)
