"""The tasks for a `torch.export` file, which run beside the torch that is its reference."""

from __future__ import annotations

import re
from typing import Any

import _task
import numpy as np
import torch
from _inputs import attempts
from _small import Values
from _torch_pieces import Pieces, Program, as_arrays, eagerly, operator_name


def reference(path: str, by: str, by_value: bool, shapes: Any, inputs: str) -> dict[str, Any]:
    program = Program(path)
    tries = list(attempts(program.slots, shapes, inputs))
    fed, (values, random) = _task.first_accepted(tries, program.run)
    for node in program.nodes:
        if not random.isdisjoint(node.all_input_nodes):
            random.add(node)
    *_, last = program.module.graph.nodes
    outputs = []
    for node, spec, value in zip(
        last.args[0], program.exported.graph_signature.output_specs, values[last]
    ):
        if spec.kind.name == "USER_OUTPUT" and value is not None:
            sizes = getattr(node.meta.get("val"), "shape", ()) if node in random else ()
            agreeing = "rank" if any(type(size) is not int for size in sizes) else "shape"
            array = value.numpy(force=True) if torch.is_tensor(value) else np.asarray(value)
            outputs.append((spec.arg.name, agreeing if node in random else "values", array))
    dtypes = {value.dtype for value in values.values() if torch.is_tensor(value)}
    return {"by": by} | _task.about_reference(
        fed,
        outputs,
        by_value=by_value,
        quantised=any("quantize" in operator_name(node) for node in program.nodes),
        halves=not dtypes.isdisjoint([torch.float16, torch.bfloat16]),
    )


def trace(path: str, by: str, by_value: bool) -> dict[str, Any]:
    """A piece gets its values from the torch beside the back end, which is the reference's."""
    program = Program(path)
    nodes = [(node.name, operator_name(node)) for node in program.nodes]
    numbers = {node: number for number, node in enumerate(program.nodes)}
    sources = [list(map(numbers.get, node.all_input_nodes)) for node in program.nodes]
    return {"nodes": nodes, "units": program.units, "sources": sources}


def convert(path: str, shapes: Any, inputs: str) -> dict[str, Any]:
    """To ONNX, with inputs that eager torch accepts."""
    program = Program(path)
    fed, _ = _task.first_accepted(list(attempts(program.slots, shapes, inputs)), program.run)
    torch.onnx.export(program.exported, (), _task.OUT / "model.onnx", dynamo=True, optimize=False)
    np.savez(_task.OUT / "inputs.npz", **fed)
    return {}


def write(
    path: str, by: str, dynamic: bool, units: list[int], kept: list[str] | None, **closeness: Any
) -> dict[str, Any]:
    """Some nodes as text, with seeded values of small sizes but for what is `kept`."""
    module, inputs, outputs = Pieces(path, dynamic=dynamic).module(units)
    values = Values(as_arrays(inputs), as_arrays(dict(module.named_buffers())), kept)
    for node in module.graph.nodes:  # a list of numbers is mostly a shape
        node.args = tuple(
            [values.setting(n) if type(n) is int else n for n in each]
            if isinstance(each, list)
            else each
            for each in node.args
        )
    text = [
        "import torch",
        *values.lines(),
        *_class_text("Small", module),
        "module = Small()",
        *(f"module.register_buffer({n!r}, torch.tensor(weights[{n!r}]))" for n in values.weights),
        "model = torch.export.export(module, tuple(map(torch.tensor, inputs.values())))",
    ]
    made = values.evaluated(text)
    expected = eagerly(made["module"], list(map(torch.tensor, made["inputs"].values())))
    return values.about(text, outputs, expected, **closeness)


def _class_text(name: str, module: Any) -> list[str]:
    """With a class of its own for each branch or body."""
    module.recompile()
    code = re.sub(
        r";  (\w+ = )+None|\bdevice\(type='cpu'\)", lambda m: "" if m[1] else "'cpu'", module.code
    )
    code = re.sub(r"(?<![\w.])(inf|nan)\b", r"np.\1", code)
    inner = [
        line
        for attribute, child in module.named_children()
        for line in [*_class_text(attribute, child), f"{attribute} = {attribute}()"]
    ]
    body = [line for line in [*inner, *code.strip().splitlines()] if line.strip()]
    return ["", "", f"class {name}(torch.nn.Module):", *(f"    {line}" for line in body), "", ""]


if __name__ == "__main__":
    _task.main(reference, trace, convert, write)
