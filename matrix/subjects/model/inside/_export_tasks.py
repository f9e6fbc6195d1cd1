"""Export a model of the transformers library to ONNX, at fixed shapes."""

from __future__ import annotations

from typing import Any

import _task
import numpy as np
import torch
import transformers
from _inputs import Refusal, Slot, attempts


def export(folder: str, kind: str, shapes: dict[str, list[int]]) -> dict[str, Any]:
    """`kind` is a class such as AutoModel, and `shapes` names the arguments of its forward."""
    if not hasattr(transformers, kind):
        raise Refusal(f"transformers {transformers.__version__} has no {kind}; try AutoModel")
    model = getattr(transformers, kind).from_pretrained(folder).eval()
    model.config.use_cache = False
    rows = getattr(model.config, "vocab_size", 0)
    slots = [
        Slot(name, "int64" if name.endswith(("_ids", "_mask")) else "float32", shape, rows)
        for name, shape in shapes.items()
    ]
    inputs = next(attempts(slots, {}, ""))
    tensors = {name: torch.from_numpy(value) for name, value in inputs.items()}

    def forward(self: Any, *values: Any) -> Any:
        return self.model(**dict(zip(shapes, values)))[0]

    first_output = type("FirstOutput", (torch.nn.Module,), {"forward": forward})().eval()
    first_output.model = model
    target = _task.OUT / "model.onnx"
    names = {"input_names": list(shapes), "output_names": ["output"]}
    torch.onnx.export(first_output, tuple(tensors.values()), target, dynamo=True, **names)
    np.savez(_task.OUT / "inputs.npz", **inputs)
    return {}


if __name__ == "__main__":
    _task.main(export)
