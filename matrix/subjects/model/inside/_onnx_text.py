"""An ONNX model as Python, in the calls of `onnx.helper` that every release of onnx has."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from _onnx_graph import dims, within
from _small import Values, literal
from onnx import helper, numpy_helper


def model_text(model: Any, values: Values) -> list[str]:
    graph = model.graph
    used = {(n.domain, n.op_type) for node in graph.node for n in within(node)}
    calls = any((each.domain, each.name) in used for each in model.functions)
    domains = {"", *(domain for domain, _ in used)}
    opsets = [
        f"helper.make_opsetid({each.domain!r}, {each.version})"
        for each in model.opset_import
        if each.domain in domains or calls
    ]
    functions = [f"onnx.parser.parse_function({_quoted(each)})" for each in model.functions]
    more = f", functions=[{', '.join(functions)}]" if calls else ""
    weights = "[numpy_helper.from_array(value, name) for name, value in weights.items()]"
    return [
        "import onnx",
        "from onnx import TensorProto, helper, numpy_helper",
        *values.lines(),
        "nodes = [",
        *(f"    {_node(node)}," for node in graph.node),
        "]",
        "graph = helper.make_graph(",
        "    nodes,",
        "    'small',",
        f"    [{', '.join(_info(each, values) for each in graph.input)}],",
        f"    [{', '.join(_info(each, values) for each in graph.output)}],",
        *([f"    {weights},"] if values.weights else []),
        ")",
        f"opsets = [{', '.join(opsets)}]",
        f"model = helper.make_model(graph, opset_imports=opsets{more})",
        f"model.ir_version = {model.ir_version}",
    ]


def parsed_text(model: Any) -> list[str]:
    """Return the lines that define `model` in ONNX's own text, or none if that is too long."""
    text = onnx.printer.to_text(model)
    header, _, graph = text.partition(">")
    lines = [" ".join(header.split()).replace("< ", "<") + ">", *graph.strip().splitlines()]
    if len(text) > 1500 or "\\" in text or "'''" in text:
        return []
    try:
        onnx.checker.check_model(onnx.parser.parse_model(text))
    except Exception:  # The printer writes some names and numbers that the parser cannot read.
        return []
    return [f"model = onnx.parser.parse_model('''{lines[0]}", *lines[1:-1], f"{lines[-1]}''')"]


def _node(node: Any) -> str:
    words = [repr(node.op_type), repr(list(node.input)), repr(list(node.output))]
    words += [f"domain={node.domain!r}"] if node.domain else []
    for each in node.attribute:
        value = _attribute(helper.get_attribute_value(each))
        if value != "[]":  # of which make_node cannot tell the type
            plain = each.name.isidentifier() and each.name.isascii()
            words.append(f"{each.name}={value}" if plain else f"**{{{each.name!r}: {value}}}")
    return f"helper.make_node({', '.join(words)})"


def _attribute(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_attribute, value))}]"
    if isinstance(value, onnx.TensorProto):
        return f"numpy_helper.from_array({literal(numpy_helper.to_array(value))})"
    if isinstance(value, onnx.GraphProto):
        return f"onnx.parser.parse_graph({_quoted(value)})"
    if isinstance(value, float):
        return str(np.float32(value)) if np.isfinite(value) else f"float('{value}')"
    return repr(value.decode() if isinstance(value, bytes) else value)


def _quoted(proto: Any) -> str:
    text = onnx.printer.to_text(proto)
    return repr(text) if "\\" in text or "'''" in text else f"'''{text}\n'''"


def _info(info: Any, values: Values) -> str:
    if not info.type.HasField("tensor_type"):
        return f"onnx.ValueInfoProto.FromString({info.SerializeToString()!r})"
    shape = [values.size(dim) if isinstance(dim, int) else dim or None for dim in dims(info)]
    kind = onnx.TensorProto.DataType.Name(info.type.tensor_type.elem_type)
    return f"helper.make_tensor_value_info({info.name!r}, TensorProto.{kind}, {shape})"
