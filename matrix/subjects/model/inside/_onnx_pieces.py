"""Cut some nodes out of an ONNX model, and feed them the values that the reference gave."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
from _onnx_graph import dims, needs, value_info
from _task import mapped
from onnx import helper, numpy_helper


class Pieces:
    def __init__(self, path: str, *, dynamic: bool) -> None:
        self._model = onnx.load(os.path.realpath(path))
        self._dynamic = dynamic
        self._about = json.loads(Path("trace/about.json").read_text(encoding="utf-8"))
        self._values = mapped("trace/values.bin", self._about["values"])
        self._static = set(self._about["static"])
        self._nodes = list(self._model.graph.node)
        self._needs = list(map(needs, self._nodes))

    def cut(
        self, units: Iterable[int], *, joined: bool
    ) -> tuple[Any, dict[str, Any], list[Any], list[tuple[str, str]]]:
        """A model, its inputs, the expected outputs, and their names and what is to agree.

        What a random node gives is never passed on, but fed in. Unless the piece is `joined`, so is
        a value whose size depends on data: beside fed values of fixed sizes it could fail in a way
        that the whole model does not.
        """
        graph, about, values = self._model.graph, self._about, self._values
        chosen = sorted(number for unit in units for number in about["units"][unit])
        severed = {*about["random"], *(() if joined else about["sized_by_data"])} & values.keys()
        made = dict.fromkeys(name for n in chosen for name in self._nodes[n].output if name)
        needed = dict.fromkeys(name for n in chosen for name in self._needs[n])
        fed = [name for name in needed if name not in made or name in severed]
        final = {each.name: each for each in graph.output}
        outside = set(final).union(
            *(self._needs[n] for n in set(range(len(self._nodes))) - set(chosen))
        )
        shown = [name for name in made if name in outside or (name in severed and name in needed)]
        shown = shown or [name for name in made if name not in needed][:1]
        renamed = {name: f"{name}_made" for name in made.keys() & fed}

        piece = helper.make_model(
            helper.make_graph([self._nodes[n] for n in chosen], "piece", [], []),
            ir_version=max(self._model.ir_version, 4),  # before, initializers had to be inputs too
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
        )
        for node in piece.graph.node:
            node.output[:] = [renamed.get(name, name) for name in node.output]
        inputs = self._feed(piece.graph, fed, symbolic=joined and self._dynamic)
        compared = [name for name in shown if name in values]
        piece.graph.output.extend(
            value_info(renamed.get(name, name), values[name], [None] * values[name].ndim)
            for name in compared
        )
        for name in [each for each in shown if each in about["parts"]]:
            piece.graph.output.append(final[name])
            compared += about["parts"][name]
        outputs = [(name, self._agreeing(name, name in final)) for name in compared]
        return piece, inputs, [values[name] for name in compared], outputs

    def _feed(self, piece: Any, names: list[str], *, symbolic: bool) -> dict[str, Any]:
        """What a compiler knows in the whole model, it also knows in the piece."""
        weights = {each.name: each for each in self._model.graph.initializer}
        declared = {each.name: each for each in self._model.graph.input} if symbolic else {}
        inputs = {}
        for name in names:
            if name in weights:
                piece.initializer.append(weights[name])
            elif name in self._static:
                piece.initializer.append(numpy_helper.from_array(self._values[name], name))
            else:
                value = inputs[name] = self._values[name]
                shape = (
                    value.shape
                    if name not in declared
                    else [d if d != "" else None for d in dims(declared[name])]
                )
                piece.input.append(value_info(name, value, shape))
        return inputs

    def _agreeing(self, name: str, final: bool) -> str:
        if name in self._about["random"] or not self._about["by_value"]:
            return "shape"
        size = name in self._static and not final and self._values[name].dtype == "int64"
        return "numbers" if size else "values"
