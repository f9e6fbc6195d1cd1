"""The tasks for an ONNX model, which run in the reference's environment."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import _onnx_graph as graphs
import _task
import onnx
from _compare import arrays
from _inputs import Refusal, attempts
from _onnx_pieces import Pieces
from _onnx_text import model_text, parsed_text
from _second_opinion import comparable, disagree, second_opinion
from _small import FEW, Values
from onnx import numpy_helper

_QUANTISING = {"QuantizeLinear", "DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul"}
_QUANTISING |= {"DynamicQuantizeMatMul", "DynamicQuantizeLSTM"}
_HALVES = {onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16}


def _load(path: str) -> Any:
    try:
        model = onnx.load(os.path.realpath(path))
    except Exception as error:
        raise Refusal(f"onnx cannot read it ({error}); export or download it again") from None
    if not model.graph.output:
        raise Refusal("its graph has no output; export it again")
    return model


def _runner(by: str, model: Any) -> Callable[[dict[str, Any]], list[Any]]:
    """`model` may be a path, as one of over 2 GB cannot be serialised."""
    if by == "onnx":
        from onnx.reference import ReferenceEvaluator

        return partial(ReferenceEvaluator(model).run, None)
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    source = model if isinstance(model, str) else model.SerializeToString()
    return partial(ort.InferenceSession(source, options, ["CPUExecutionProvider"]).run, None)


def reference(path: str, by: str, by_value: bool, shapes: Any, inputs: str) -> dict[str, Any]:
    """Each of the two has faults of its own, so each is checked by the other."""
    model, path = _load(path), os.path.realpath(path)
    graph = model.graph
    slots = graphs.slots(graph)
    tries = list(attempts(slots, shapes, inputs))
    fed, results = _task.first_accepted(tries, _runner(by, path))

    random = graphs.following(graph, graphs.random_values(model), lambda node: True)
    second = []
    if by == "onnx":
        with contextlib.suppress(Exception):  # onnxruntime has no opinion
            others = _runner("onnxruntime", path)(fed)
            fixed = [n for n, info in enumerate(graph.output) if info.name not in random]
            if disagree(*(arrays([each[n] for n in fixed]) for each in (results, others))):
                by, results, second = (
                    "onnxruntime",
                    others,
                    comparable(arrays(results), arrays(others)),
                )
    elif by_value and not random:
        second = second_opinion(model, fed, arrays(results))

    settled = {dim for slot in slots for dim in slot.dims or ()} - {""}
    outputs = []
    for info, result in zip(graph.output, results):
        agreeing = "values" if by_value and info.name not in random else "shape"
        sized = all(isinstance(dim, int) or dim in settled for dim in graphs.dims(info))
        if info.name in random and not sized:
            agreeing = "rank"
        outputs += [(info.name, agreeing, array) for array in arrays(result)]
    casts = [a.i for node in graph.node for a in node.attribute if a.name == "to"]
    types = [each.type.tensor_type.elem_type for each in graph.input]
    return {"by": by} | _task.about_reference(
        fed,
        outputs,
        second=second,
        by_value=by_value,
        quantised=any(node.op_type in _QUANTISING for node in graph.node),
        halves=not _HALVES.isdisjoint(
            [*casts, *types, *(each.data_type for each in graph.initializer)]
        ),
    )


def trace(path: str, by: str, by_value: bool) -> dict[str, Any]:
    """Every value of one run, and the nodes in units: no cut can go through what is no tensor."""
    model = _load(path)
    graph = model.graph
    values = dict(zip((slot.name for slot in graphs.slots(graph)), _task.read("inputs.npz")))
    makers = {name: n for n, node in enumerate(graph.node) for name in node.output if name}
    final = {each.name for each in graph.output}
    hidden = final | graphs.narrow_floats(model)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in makers if name not in hidden)
    parts = {}
    for info, value in zip(graph.output, _runner(by, model)(values)):
        if hasattr(value, "dtype") and _task.is_plain(array := arrays(value)[0]):
            values[info.name] = array
        elif info.name in final:  # a sequence or a map
            named = {f"{info.name}[{n}]": part for n, part in enumerate(arrays(value))}
            values, parts[info.name] = values | named, list(named)

    random = graphs.random_values(model)
    static = graphs.static_values(graph, random)
    weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    ties = [
        (number, makers[name])
        for number, node in enumerate(graph.node)
        for name in graphs.needs(node)
        if name in makers and name not in values
    ]
    return {
        "nodes": [(node.name or node.output[0], node.op_type) for node in graph.node],
        "units": _task.joined(len(graph.node), ties),
        "sources": [[makers.get(name) for name in graphs.needs(node)] for node in graph.node],
        "values": _task.save_mappable("values.bin", values),
        "parts": parts,
        "random": sorted(random),
        "static": sorted(static),
        "sized_by_data": sorted(graphs.sized_by_data(model, weights | values, static)),
        "by_value": by_value,
    }


def write(
    path: str, by: str, dynamic: bool, units: list[int], kept: list[str] | None, **closeness: Any
) -> dict[str, Any]:
    """Some nodes as text, with seeded values of small sizes but for what is `kept`."""
    piece, inputs, _, outputs = Pieces(path, dynamic=dynamic).cut(units, joined=True)
    weights = {each.name: numpy_helper.to_array(each) for each in piece.graph.initializer}
    nested = any(map(graphs.subgraphs, piece.graph.node))  # a branch declares sizes of its own
    values = Values(inputs, weights, kept, resize=not nested)
    text = model_text(piece, values)
    made = values.evaluated(text)
    if all(x.size <= FEW for x in made.get("weights", {}).values()) and (
        short := parsed_text(made["model"])
    ):
        text = ["import onnx", *short, *values.lines(weights=False)]
        made = values.evaluated(text)
    expected = arrays(_runner(by, made["model"])(made["inputs"]))[: len(outputs)]
    if by == "onnxruntime":
        expected += second_opinion(made["model"], made["inputs"], expected)
    return values.about(text, outputs, expected, **closeness)


if __name__ == "__main__":
    _task.main(reference, trace, write)
