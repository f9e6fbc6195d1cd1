"""ONNX's own node tests, for the suites that run them through a backend."""

import functools
import warnings
from pathlib import Path

import numpy as np
import onnx
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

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
    return {name: _model(test).graph.node[-1].op_type for name, test in sorted(_tests().items())}


class NodeTest:
    def __init__(self, name):
        self._test = test = _tests()[name]
        self.model = _model(test)
        graph = self.model.graph
        if test.data_sets:
            inputs, outputs = test.data_sets[0]
        else:
            inputs, outputs = self._read("input", graph.input), self._read("output", graph.output)
        self.inputs = {
            info.name: _value(each) for info, each in zip(graph.input, inputs, strict=False)
        }
        self.expected = [_value(each) for each in outputs]

    def _read(self, kind, infos):
        for number, info in enumerate(infos):
            path = Path(self._test.model_dir, "test_data_set_0", f"{kind}_{number}.pb")
            if not path.exists():
                return
            proto = {"sequence_type": onnx.SequenceProto, "optional_type": onnx.OptionalProto}.get(
                info.type.WhichOneof("value"), onnx.TensorProto
            )
            yield proto.FromString(path.read_bytes())

    @property
    def random(self):
        """Then only shape and dtype can be right or wrong."""
        nodes = self.model.graph.node
        training = any(
            node.op_type == "Dropout"
            and len(node.input) == 3
            and all(self.inputs.get(name, True) for name in node.input[1:])
            for node in nodes
        )
        return training or any(node.op_type in RANDOM for node in nodes)

    def check(self, got, expected=None):
        expected = self.expected if expected is None else expected
        assert len(got) == len(expected), f"{len(got)} values, expected {len(expected)}"
        for one, want in zip(got, expected, strict=True):
            if want is None or one is None:
                assert one is want, "an optional value is present on one side only"
            elif isinstance(want, list):
                assert isinstance(one, list), "a tensor, expected a sequence"
                self.check(one, want)
            else:
                self._check_tensor(one, want)

    def _check_tensor(self, got, want):
        assert isinstance(got, np.ndarray), "a sequence, expected a tensor"
        assert got.shape == want.shape, f"shape {got.shape}, expected {want.shape}"
        if want.dtype.kind in "OUS":
            assert_array_equal(got.astype(str), want.astype(str))
            return
        assert got.dtype == want.dtype, f"dtype {got.dtype}, expected {want.dtype}"
        if self.random:
            return
        if want.dtype.kind in "biu":
            assert_array_equal(got, want)
            return
        rtol, atol = self._test.rtol, self._test.atol
        if want.dtype.name == "bfloat16":  # two of its steps, as ONNX's own runner allows
            rtol = max(rtol, 2**-6)
        wide = np.complex128 if want.dtype.kind == "c" else np.float64
        got, want = got.astype(wide), want.astype(wide)
        # An expected zero among large values cannot be hit within the usual atol of 1e-7.
        rounding = 1e-5 * np.abs(want[np.isfinite(want)]).max(initial=0)
        assert_allclose(got, want, rtol=rtol, atol=max(atol, rounding))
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
    return None if data is None else np.asarray(data)
