"""What an ONNX graph says of its values: where they are used, and what they depend on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import onnx
from _inputs import Refusal, Slot
from onnx import helper, numpy_helper

RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomUniform"}
RANDOM |= {"RandomNormalLike", "RandomUniformLike"}
_REARRANGING = {"Cast", "Concat", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze"}
_REARRANGING |= {"Transpose", "Unsqueeze"}


def subgraphs(node: Any) -> list[Any]:
    return [each.g for each in node.attribute if each.HasField("g")]


def within(node: Any) -> Iterator[Any]:
    """The node, and all in its branches and bodies."""
    yield node
    for graph in subgraphs(node):
        for inner in graph.node:
            yield from within(inner)


def needs(node: Any) -> list[str]:
    """Its inputs, and the outer values that its branches and bodies use."""
    names = list(node.input)
    for graph in subgraphs(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in needs(inner)]
        names += [name for name in (*used, *(o.name for o in graph.output)) if name not in own]
    return list(dict.fromkeys(filter(None, names)))


def constants(graph: Any) -> dict[str, Any]:
    made = {
        node.output[0]: node.attribute[0].t
        for node in graph.node
        if node.op_type == "Constant" and node.attribute[0].HasField("t")
    }
    return {each.name: each for each in graph.initializer} | made


def following(graph: Any, start: set[str], through: Callable[[Any], bool]) -> set[str]:
    """These values, and those that come from them through such nodes."""
    found = set(start)
    for node in graph.node:
        if through(node) and not found.isdisjoint(needs(node)):
            found.update(node.output)
    return found


def random_values(model: Any) -> set[str]:
    """The outputs of the nodes that draw random numbers."""
    fixed, drawing = constants(model.graph), set(RANDOM)

    def draws(node: Any) -> bool:
        if node.op_type != "Dropout" or not any(node.input[2:]):
            return node.op_type in drawing
        return node.input[2] not in fixed or bool(numpy_helper.to_array(fixed[node.input[2]]))

    drawing.update(f.name for f in model.functions if any(map(draws, f.node)))
    return {name for n in model.graph.node if any(map(draws, within(n))) for name in n.output}


def static_values(graph: Any, random: set[str]) -> set[str]:
    """Those that follow from constants and shapes alone, so that a compiler knows them."""
    found = {each.name for each in graph.initializer}
    for node in graph.node:
        if node.op_type in {"Shape", "Size"} or found.issuperset(needs(node)):
            found.update(set(node.output) - random)
    return found


def narrow_floats(model: Any) -> set[str]:
    """The values of a type that numpy lacks, such as bfloat16, which onnxruntime cannot give."""
    types = {
        each.name: each.type.tensor_type.elem_type
        for each in onnx.shape_inference.infer_shapes(model).graph.value_info
    }
    return {name for name, kind in types.items() if kind >= onnx.TensorProto.BFLOAT16}


def sized_by_data(model: Any, values: Mapping[str, Any], static: set[str]) -> set[str]:
    """The outputs whose shape does not follow from their node's input shapes and static inputs."""
    opsets = {each.domain: each.version for each in model.opset_import}
    found: set[str] = set()
    for node in model.graph.node:
        if static.issuperset(node.output) or not set(needs(node)) <= values.keys():
            continue
        given = {name: values[name] for name in needs(node)}
        types = {name: value_info(name, x, x.shape).type for name, x in given.items()}
        data = {
            n: numpy_helper.from_array(x) for n, x in given.items() if n in static and x.size < 1000
        }
        try:
            schema = onnx.defs.get_schema(node.op_type, opsets[node.domain], node.domain)
            inferred = onnx.shape_inference.infer_node_outputs(schema, node, types, data)
        except Exception:  # no schema, or one that cannot tell
            continue
        found.update(name for name, kind in inferred.items() if not _is_fixed(kind.tensor_type))
    return found


def _is_fixed(kind: Any) -> bool:
    return kind.HasField("shape") and all(dim.HasField("dim_value") for dim in kind.shape.dim)


def value_info(name: str, value: Any, shape: Any) -> Any:
    kind = value.dtype if value.dtype.kind != "U" else value.astype(object).dtype
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(kind), shape)


def dims(info: Any) -> list[int | str]:
    """Some exporters write -1 for a size that is not fixed."""
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param
        for dim in info.type.tensor_type.shape.dim
    ]


def slots(graph: Any) -> list[Slot]:
    tables, found = constants(graph), []
    for info in [each for each in graph.input if each.name not in tables]:
        if not info.type.HasField("tensor_type"):
            raise Refusal(f"the input {info.name} is no tensor; write a script that feeds it")
        same = following(graph, {info.name}, lambda node: node.op_type in _REARRANGING)
        rows = [
            tables[node.input[0]].dims[next((a.i for a in node.attribute if a.name == "axis"), 0)]
            for node in graph.node
            if node.op_type == "Gather" and node.input[0] in tables and node.input[1] in same
        ]
        dtype = helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
        found.append(
            Slot(
                info.name,
                dtype,
                dims(info) if info.type.tensor_type.HasField("shape") else None,
                min(rows, default=0),
            )
        )
    return found
