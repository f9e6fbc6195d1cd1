"""ONNX's own node tests, for the suites that run them through a back end.

They feed shapes, axes and weights at run time, where a model holds constants. So a test with
several inputs is a second case too, NAME-const, in which all but the first are initializers.
"""

import functools
import locale
import warnings
from pathlib import Path

import numpy as np
import onnx
from _places import check_places
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

CONSTANT = "-const"
RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomUniform"}
RANDOM |= {"RandomNormalLike", "RandomUniformLike"}


@functools.cache
def _tests():
    """Older releases ship the tests as files; newer ones generate them, from fixed seeds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = load_model_tests(kind="node")
    # An expanded test spells its operator in others, so it says nothing about that operator.
    return {test.name.removeprefix("test_"): test for test in found if "_expanded" not in test.name}


def _model(test):
    return test.model or onnx.load(Path(test.model_dir, "model.onnx"))


def cases():
    found = {}
    for name, test in sorted(_tests().items()):
        graph = _model(test).graph
        found[name] = graph.node[-1].op_type
        if graph.input[1:] and all(each.type.HasField("tensor_type") for each in graph.input[1:]):
            found[name + CONSTANT] = found[name]
    return found


def through(back_end):
    """Return a suite's `run` and `warm_up` for a back end."""
    accepts = getattr(back_end, "accepts", _is_plain_tensor)

    def run(name):
        yield "prepare"
        test = NodeTest(name)
        if test.model.graph.node[0].op_type == "StringNormalizer":
            locale.setlocale(locale.LC_CTYPE, "en_US.UTF-8")  # not every machine has it

        yield "import"
        built = back_end.load(test.model, None)
        if hasattr(back_end, "build"):
            yield "compile"
            built = back_end.build(built)

        yield "prepare"
        tensors = [each for each in test.expected if isinstance(each, np.ndarray)]
        for value in [each for each in [*test.inputs.values(), *tensors] if not accepts(each)]:
            kind = getattr(value, "dtype", "a sequence or an optional value")
            raise TypeError(f"this suite cannot pass {kind} to or from the back end")

        yield "run"
        got = back_end.run(built, test.inputs)
        # A back end may not tell one sequence from several outputs.
        is_sequence = len(test.expected) == 1 and isinstance(test.expected[0], list)
        flat = is_sequence and all(isinstance(each, np.ndarray) for each in got)
        yield from test.compare([got] if flat else got)

    def warm_up():
        """Set up once, and not in every fork, what the back end sets up on first use."""
        if getattr(back_end, "WARM_UP", False):
            list(run("relu"))

    return run, warm_up


def write(name, folder):
    """Save a case in ONNX's own layout, from which stackmatrix writes a standalone script."""
    test = NodeTest(name)
    onnx.save(test.model, folder / "model.onnx")
    for kind, values in {"input": test.inputs.values(), "output": test.expected}.items():
        for number, value in enumerate(values):
            onnx.save_tensor(numpy_helper.from_array(value), folder / f"{kind}_{number}.pb")


def _is_plain_tensor(value):
    return isinstance(value, np.ndarray) and value.dtype.type.__module__ == "numpy"


class NodeTest:
    def __init__(self, name):
        self._test = test = _tests()[name.removesuffix(CONSTANT)]
        self.model = onnx.ModelProto()
        self.model.CopyFrom(_model(test))
        graph = self.model.graph
        if test.data_sets:
            inputs, outputs = test.data_sets[0]
        else:
            inputs, outputs = self._read("input", graph.input), self._read("output", graph.output)
        self.inputs = {
            info.name: _value(each) for info, each in zip(graph.input, inputs, strict=False)
        }
        self.expected = [_value(each) for each in outputs]
        self.random = self._is_random()
        self._outputs = self._output_names()
        if name.endswith(CONSTANT):
            self._make_constant(list(self.inputs)[1:])

    def _make_constant(self, names):
        graph = self.model.graph
        graph.initializer.extend(numpy_helper.from_array(self.inputs.pop(n), n) for n in names)
        del graph.input[1:]
        self.model.ir_version = max(self.model.ir_version, 4)  # before, they had to be inputs too

    def _read(self, kind, infos):
        for number, info in enumerate(infos):
            path = Path(self._test.model_dir, "test_data_set_0", f"{kind}_{number}.pb")
            if not path.exists():
                return
            proto = {"sequence_type": onnx.SequenceProto, "optional_type": onnx.OptionalProto}.get(
                info.type.WhichOneof("value"), onnx.TensorProto
            )
            yield proto.FromString(path.read_bytes())

    def _is_random(self):
        """Then only shape and dtype can be right or wrong."""
        nodes = self.model.graph.node
        training = any(
            node.op_type == "Dropout"
            and len(node.input) == 3
            and all(self.inputs.get(name, True) for name in node.input[1:])
            for node in nodes
        )
        return training or any(node.op_type in RANDOM for node in nodes)

    def compare(self, got):
        """Yields its stages. The optional outputs come last, so that their fault is told apart."""
        names = self._outputs
        for stage, optional in (("compare", False), ("compare optional", True)):
            for number in [n for n in range(len(self.expected)) if names[n][1] == optional]:
                yield stage
                try:
                    assert number < len(got), "is missing"
                    self._check(got[number], self.expected[number])
                except AssertionError as error:
                    name = f"the optional {names[number][0]}" if optional else names[number][0]
                    raise AssertionError(f"{name} {error}") from None
        assert len(got) == len(self.expected), f"{len(got)} outputs, expected {len(self.expected)}"

    def _output_names(self):
        """Each output's name in the operator's specification, and whether it is optional there.
        The first counts as the main one, even of an operator such as LSTM that requires none."""
        node, found = self.model.graph.node[-1], []
        opsets = {each.domain: each.version for each in self.model.opset_import}
        formal = onnx.defs.get_schema(node.op_type, opsets[node.domain], node.domain).outputs
        specified = dict(zip(node.output, formal, strict=False))
        for number, info in enumerate(self.model.graph.output):
            spec = specified.get(info.name)
            option = spec.option.name if spec else "Variadic"
            name = info.name if option == "Variadic" else spec.name
            found.append((name, option == "Optional" and number > 0))
        return found

    def _check(self, got, want):
        if want is None or got is None:
            assert got is want, "is present on one side only"
        elif isinstance(want, list):
            assert isinstance(got, list), "is a tensor, and not a sequence"
            assert len(got) == len(want), f"has {len(got)} values, expected {len(want)}"
            for pair in zip(got, want, strict=True):
                self._check(*pair)
        else:
            self._check_tensor(got, want)

    def _check_tensor(self, got, want):
        assert isinstance(got, np.ndarray), "is a sequence, and not a tensor"
        assert got.shape == want.shape, f"has shape {got.shape}, expected {want.shape}"
        if want.dtype.kind in "OUS":
            assert np.array_equal(got.astype(str), want.astype(str)), f"is {got}, expected {want}"
            return
        assert got.dtype == want.dtype, f"has dtype {got.dtype}, expected {want.dtype}"
        if self.random:
            return
        if want.dtype.kind in "biu":
            check_places(got, want, got != want)
            return
        rtol, atol = self._test.rtol, self._test.atol
        if want.dtype.name == "bfloat16":  # two of its steps, as ONNX's own runner allows
            rtol = max(rtol, 2**-6)
        wide = np.complex128 if want.dtype.kind == "c" else np.float64
        got, want = got.astype(wide), want.astype(wide)
        # An expected zero among large values cannot be hit within the usual atol of 1e-7.
        rounding = 1e-5 * np.abs(want[np.isfinite(want)]).max(initial=0)
        check_places(got, want, ~np.isclose(got, want, rtol, max(atol, rounding), equal_nan=True))
        if not np.allclose(got, want, rtol=rtol, atol=atol, equal_nan=True):
            raise ArithmeticError("outside the test's tolerance, but only by rounding error")


def _value(data):
    """An array, a list of values, or None."""
    if isinstance(data, onnx.TensorProto):
        return numpy_helper.to_array(data)
    if isinstance(data, onnx.SequenceProto):
        return numpy_helper.to_list(data)
    if isinstance(data, onnx.OptionalProto):
        return numpy_helper.to_optional(data)
    if isinstance(data, list):
        return [_value(each) for each in data]
    return None if data is None else np.array(data, order="C")
