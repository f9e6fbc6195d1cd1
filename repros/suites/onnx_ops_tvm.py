# /// script
# dependencies = ["apache-tvm", "numpy", "onnx"]
#
# [tool.stackmatrix]
# suite = true
# cases-from = "onnx"
# conditions = { "-const" = "every input but the first is a constant" }
# timeout = 60
# unsupported = [
#     "^OpNotImplemented",
#     "(?i)unsupported|not (yet |currently )?support|only .*support",
#     "must be a constant|unknown dtype|datatype should be one of|only applies to",
# ]
# ///
"""ONNX's node tests through TVM."""

from _by_hand import main
from _onnx_tests import NodeTest, cases
from _tvm import build, from_tvm, to_tvm
from tvm.relax.frontend.onnx import from_onnx


def run(name):
    yield "prepare"
    test = NodeTest(name)

    yield "import"
    module = from_onnx(test.model)

    yield "compile"
    function = build(module)

    yield "prepare"
    arguments = [to_tvm(value) for value in test.inputs.values()]

    yield "run"
    result = function(*arguments)

    yield "compare"
    got = from_tvm(result)
    yield from test.compare(got if len(test.expected) > 1 and isinstance(got, list) else [got])


def warm_up():
    """What the libraries set up on first use is then set up once, and not in every fork."""
    list(run("relu"))


if __name__ == "__main__":
    main(cases, run)
