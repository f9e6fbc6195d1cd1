# /// script
# dependencies = ["apache-tvm", "expecttest", "numpy", "setuptools", "torch"]
#
# [tool.stackmatrix]
# suite = true
# cases-from = "torch"
# timeout = 60
# back-end = "_tvm.py"
# ///
"""torch's OpInfo operators through torch.export and TVM, against eager torch.

An operator has up to three cases, each one of its sample inputs: `add`, `add-2` and `add-3`.
"""

import functools
import itertools
import re
import textwrap
import warnings

import _tvm
import numpy as np
import torch
import torch._dynamo  # torch.export would load these two anew in every case
import torch.export._trace
from _by_hand import main
from _places import check_places
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree
from tvm.relax.frontend.torch import from_exported_program

warnings.simplefilter("ignore")

SAMPLES = 3
STANDALONE = """\
from math import inf, nan

import torch
import tvm
from torch import device
from tvm.relax.frontend.torch import from_exported_program


class Model(torch.nn.Module):
{forward}


inputs = [{inputs}]
program = torch.export.export(Model(), tuple(x.clone() for x in inputs))
loaded = from_exported_program(program, run_ep_decomposition=False)
built = tvm.relax.VirtualMachine(tvm.compile(loaded, target="llvm"), tvm.cpu())
outputs = built["main"](*(tvm.runtime.tensor(x.numpy()) for x in inputs))
for got, want in zip(outputs, Model()(*inputs)):
    got = torch.tensor(got.numpy())
    torch.testing.assert_close(got, want, rtol=1e-3, atol=1e-3, equal_nan=True)
"""
UNINITIALISED = re.compile("empty|resize")
OPERATORS = {".".join(filter(None, [op.name, op.variant_test_name])): op for op in op_db}


def samples(op):
    """A few of its sample inputs, spread out. Empty tensors and scalars only for want of others."""
    supported = op.supported_dtypes("cpu")
    dtype = next((d for d in (torch.float32, torch.int64, torch.bool) if d in supported), None)
    if dtype is None:
        return []
    torch.manual_seed(0)
    found = list(itertools.islice(op.sample_inputs("cpu", dtype), 24))
    ordinary = [each for each in found if all(t.numel() for t in tensors_in(each))]
    found = [each for each in ordinary if all(t.dim() for t in tensors_in(each)[:1])] or found
    spread = {(len(found) - 1) * n // (SAMPLES - 1) for n in range(SAMPLES)}
    return [found[position] for position in sorted(spread)] if found else []


def tensors_in(sample):
    leaves = pytree.tree_leaves((sample.input, sample.args, sample.kwargs))
    return [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]


@functools.cache
def cases():
    found = {}
    for name, op in sorted(OPERATORS.items()):
        for number in range(1, len(samples(op)) + 1):
            found[name if number == 1 else f"{name}-{number}"] = op.name
    return found


class Call(torch.nn.Module):
    """One call of an operator. Its tensors are inputs, and its other arguments are constants."""

    def __init__(self, op, sample):
        super().__init__()
        self.op = op
        self.leaves, self.spec = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))

    def forward(self, *tensors):
        given = iter(tensors)
        leaves = [next(given) if isinstance(x, torch.Tensor) else x for x in self.leaves]
        first, args, kwargs = pytree.tree_unflatten(leaves, self.spec)
        return tuple(pytree.tree_leaves(self.op(first, *args, **kwargs)))


def prepared(name):
    """Return a case's module, and its input arrays."""
    operator, _, number = name.partition("-")
    op = OPERATORS[operator]
    sample = samples(op)[int(number or 1) - 1]
    return Call(op, sample), [tensor.detach().numpy().copy() for tensor in tensors_in(sample)]


def run(name):
    yield "prepare"
    call, arrays = prepared(name)

    def inputs():
        return tuple(torch.from_numpy(array.copy()) for array in arrays)

    expected = call(*inputs())
    if not expected or not all(isinstance(each, torch.Tensor) for each in expected):
        raise TypeError("this suite compares only tensors")
    expected = [each.numpy(force=True) for each in expected]
    arguments = {str(n): array.copy(order="C") for n, array in enumerate(arrays)}
    for array in arguments.values():
        _tvm.tvm.runtime.tensor(array)  # A dtype that TVM cannot hold is not tested.

    # TVM's importer would run torch's decompositions itself. Here a fault in them stays torch's.
    yield "export"
    program = torch.export.export(call, inputs()).run_decompositions(decompositions())
    by_value = not (UNINITIALISED.search(call.op.name) or is_random(program))
    compare([each.numpy(force=True) for each in program.module()(*inputs())], expected, by_value)

    yield "import"
    module = from_exported_program(program, run_ep_decomposition=False)

    yield "compile"
    built = _tvm.build(module)

    yield "run"
    got = _tvm.run(built, arguments)

    yield "compare"
    outputs = program.graph_signature.output_specs
    if len(got) == len(outputs):  # inputs that the operator changes in place come back too
        got = [
            each for each, spec in zip(got, outputs, strict=True) if spec.kind.name == "USER_OUTPUT"
        ]
    compare(got, expected, by_value)


@functools.cache
def decompositions():
    """The default table, which takes a fifth of a case's time to build."""
    return torch.export.default_decompositions().materialize()


def is_random(program):
    tags = [getattr(node.target, "tags", ()) for node in program.graph.nodes]
    return any(torch.Tag.nondeterministic_seeded in each for each in tags)


def compare(got, expected, by_value):
    assert len(got) == len(expected), f"{len(got)} outputs, expected {len(expected)}"
    for number, (one, want) in enumerate(zip(got, expected, strict=True)):
        wrong = f"output {number} has"
        assert one.shape == want.shape, f"{wrong} shape {one.shape}, expected {want.shape}"
        assert one.dtype == want.dtype, f"{wrong} dtype {one.dtype}, expected {want.dtype}"
        tolerance = 1e-3 * (want.dtype.kind in "fc")
        if by_value:
            check_places(one, want, ~np.isclose(one, want, tolerance, tolerance, True), wrong)


def write(name, folder):
    """Write a case as a script that needs no other file: its exported graph, and its inputs."""
    call, arrays = prepared(name)
    inputs = tuple(map(torch.from_numpy, arrays))
    program = torch.export.export(call, inputs).run_decompositions(decompositions())
    body = program.graph_module.code.strip()
    body = re.sub(r";  \w+( = \w+)* = None$", "", body, flags=re.MULTILINE)
    body = re.sub(r"(?m)^.*_assert_tensor_metadata.*\n", "", body)
    tensors = [
        f"torch.tensor({t.tolist()}, dtype={t.dtype}).reshape({list(t.shape)})" for t in inputs
    ]
    text = STANDALONE.format(forward=textwrap.indent(body, "    "), inputs=", ".join(tensors))
    (folder / "script.py").write_text(text, encoding="utf-8")


def warm_up():
    """What the libraries set up on first use is then set up once, and not in every fork."""
    list(run("abs"))


if __name__ == "__main__":
    main(cases, run)
