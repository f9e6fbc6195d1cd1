"""Run a `torch.export` program eagerly, node by node, and cut some of its nodes out."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import _task
import torch
from _inputs import Refusal, Slot
from torch.utils import _pytree as pytree


class Program:
    def __init__(self, path: str) -> None:
        try:
            self.exported = exported = torch.export.load(path)
        except Exception as error:
            said = str(error.__cause__ or error).partition("\n")[0]
            raise Refusal(f"torch {torch.__version__} cannot load it ({said})") from None
        self.module = exported.graph_module
        graph = self.module.graph
        self.nodes = [node for node in graph.nodes if node.op == "call_function"]
        self.units = _task.joined(len(self.nodes), self._ties())
        stored = {**exported.state_dict, **exported.constants}
        examples = iter(pytree.tree_leaves(exported.example_inputs or ()))
        self.slots: list[Slot] = []
        self.fixed: dict[str, Any] = {}
        """Weights, and the arguments that are no tensors."""
        placeholders = [node for node in graph.nodes if node.op == "placeholder"]
        for node, spec in zip(placeholders, exported.graph_signature.input_specs):
            example = (
                next(examples, None) if spec.kind.name == "USER_INPUT" else stored[spec.target]
            )
            if spec.kind.name == "USER_INPUT" and torch.is_tensor(fake := node.meta["val"]):
                dims = [size if type(size) is int else str(size) for size in fake.shape]
                dtype = torch.empty(0, dtype=fake.dtype).numpy().dtype
                known = None if example is None else example.numpy(force=True)
                self.slots.append(Slot(node.name, dtype, dims, example=known))
            else:
                self.fixed[node.name] = getattr(spec.arg, "value", example)

    def _ties(self) -> list[tuple[int, int]]:
        """A node that gives several tensors stays with those that pick them out."""
        numbers = {node: number for number, node in enumerate(self.nodes)}
        picking = (node for node in self.nodes if node.target is operator.getitem)
        return [(numbers[node], numbers[node.args[0]]) for node in picking]

    def run(self, inputs: dict[str, Any]) -> tuple[dict[Any, Any], set[Any]]:
        """Every node's value as it was made, and the nodes that drew random numbers."""
        given = self.fixed | {name: torch.from_numpy(x) for name, x in inputs.items()}
        names = [node.name for node in self.module.graph.nodes if node.op == "placeholder"]
        values, random = {}, set()
        interpreter = torch.fx.Interpreter(self.module)
        run_node = interpreter.run_node

        def recorded(node: Any) -> Any:
            state = torch.get_rng_state()
            values[node] = copied(value := run_node(node))
            if not torch.equal(state, torch.get_rng_state()):
                random.add(node)
            return value

        interpreter.run_node = recorded
        torch.manual_seed(0)
        with torch.no_grad():
            interpreter.run(*(copied(given[name]) for name in names))
        return values, random


def copied(value: Any) -> Any:
    """A later node may change it in place."""
    return pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), value)


def operator_name(node: Any) -> str:
    return str(getattr(node.target, "__name__", node.target)).removesuffix(".default")


class Pieces:
    def __init__(self, path: str, *, dynamic: bool) -> None:
        self._program = program = Program(path)
        inputs = dict(zip((slot.name for slot in program.slots), _task.read("inputs.npz")))
        self._values, random = program.run(inputs)
        picked = (u for node in random for u in node.users if u.target is operator.getitem)
        self._random = {n for n in {*random, *picked} if torch.is_tensor(self._values[n])}

    def module(self, units: Iterable[int]) -> tuple[Any, dict[str, Any], list[tuple[str, str]]]:
        """These nodes, their inputs, and their outputs' names and what is to agree.
        What a random node gives is never passed on, but fed in."""
        program, values = self._program, self._values
        chosen = [program.nodes[n] for n in sorted(n for u in units for n in program.units[u])]
        passed_on = set(chosen) - self._random
        graph, root = torch.fx.Graph(), torch.nn.Module()
        fed = dict.fromkeys(
            a for node in chosen for a in node.all_input_nodes if a not in passed_on
        )
        inputs = {
            n.name: values[n]
            for n in fed
            if torch.is_tensor(values[n]) and n.name not in program.fixed and n.op != "get_attr"
        }
        made = {node: graph.placeholder(node.name) for node in fed if node.name in inputs}
        for node in [each for each in fed if each not in made]:
            if isinstance(values[node], (torch.Tensor, torch.nn.Module)):
                add = root.register_buffer if torch.is_tensor(values[node]) else root.add_module
                add(node.name, copied(values[node]))
                made[node] = graph.get_attr(node.name)
            else:
                made[node] = values[node]
        shown = {}
        for node in chosen:
            copy = graph.node_copy(node, made.__getitem__)
            made.setdefault(node, copy)
            used_up = node in passed_on and node.users and set(node.users) <= set(chosen)
            if torch.is_tensor(values[node]) and not used_up:
                shown[node] = copy
        graph.output(tuple(shown.values()))
        outputs = [(node.name, "shape" if node in self._random else "values") for node in shown]
        return torch.fx.GraphModule(root, graph), inputs, outputs

    def cut(
        self, units: Iterable[int], *, joined: bool
    ) -> tuple[Any, dict[str, Any], list[Any], list[tuple[str, str]]]:
        module, inputs, outputs = self.module(units)
        exported = torch.export.export(module, copied(tuple(inputs.values())))
        return exported, as_arrays(inputs), eagerly(module, list(inputs.values())), outputs


def as_arrays(tensors: dict[str, Any]) -> dict[str, Any]:
    return {name: tensor.contiguous().numpy(force=True) for name, tensor in tensors.items()}


def eagerly(module: Any, inputs: Sequence[Any]) -> list[Any]:
    with torch.no_grad():
        return [tensor.numpy(force=True) for tensor in module(*copied(list(inputs)))]
