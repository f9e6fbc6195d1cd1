"""Write models that hold one known bug among healthy nodes: `python buried.py [FILLERS]`."""

import itertools
import sys

import onnx

# Name -> opset, the constants, and the nodes that take `a` to `b`. Both are float[2,4,6,6].
BUGS = {
    "healthy": (17, "", "b = Relu(a)"),
    "sign_nan": (
        18,
        "",
        """root = Sqrt(a)  sign = Sign(root)  lost = IsNaN(sign)  b = Where(lost, a, sign)""",
    ),
    "reducemax_nan": (
        13,
        "",
        """root = Sqrt(a)  top = ReduceMax<axes = [3]>(root)  lost = IsNaN(top)
        b = Where(lost, a, top)""",
    ),
    "mod_const_sign": (
        13,
        ", int32[6] p = {-7, 7, 5, 1, 2, 3}, int32[6] q = {4, -4, 3, 2, 5, 2}",
        "rest = Mod(p, q)  wide = Cast<to = 1>(rest)  b = Add(a, wide)",
    ),
    "range": (
        13,
        ", int64 zero = {0}, int64 one = {1}",
        """size = Exp(a)  whole = Cast<to = 7>(size)  longest = ReduceMax<keepdims = 0>(whole)
        places = Range(zero, longest, one)  wide = Cast<to = 1>(places)
        total = ReduceSum<keepdims = 0>(wide)  b = Add(a, total)""",
    ),
    "shape_start": (
        15,
        ", int64[1] rest = {-1}",
        """tail = Shape<start = 1>(a)  target = Concat<axis = 0>(rest, tail)
        b = Reshape(a, target)""",
    ),
    "pad_avgpool": (
        17,
        ", int64[8] border = {0, 0, 1, 1, 0, 0, 1, 1}",
        """framed = Pad(a, border)
        b = AveragePool<kernel_shape = [3, 3], pads = [0, 0, 0, 0], count_include_pad = 0>(framed)""",
    ),
    "divmul_identity": (
        17,
        ", float one = {1.0}, float scale = {1.0}",
        "copy = Identity(a)  inverse = Div(one, scale)  b = Mul(copy, inverse)",
    ),
    "random": (17, "", "noise = RandomNormalLike(a)  b = Add(a, noise)"),
    "layers": (
        17,
        "",
        """turned = Det(a)  noise = RandomNormalLike(a)  low = ReduceMin<keepdims = 0>(turned)
        root = Sqrt(a)  sign = Sign(root)  lost = IsNaN(sign)  b = Where(lost, noise, low)""",
    ),
}
HEALTHY = ["Mul({}, gain)", "Add({}, shift)", "Tanh({})", "Neg({})", "MatMul({}, turn)"]


def fillers(first, last, count):
    names = [first, *(f"{first}{n}" for n in range(1, count)), last]
    steps = zip(itertools.pairwise(names), itertools.cycle(HEALTHY), strict=False)
    return "\n".join(f"{after} = {step.format(before)}" for (before, after), step in steps)


def model(bug, count):
    opset, constants, nodes = BUGS[bug]
    turn = ", ".join(str(int(column == (row + 1) % 6)) for row in range(6) for column in range(6))
    made = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : {opset}]>
        buried (float[2,4,6,6] x) => (float[2,4,6,6] y)
        <float gain = {{1.1}}, float shift = {{0.01}}, float[6,6] turn = {{{turn}}} {constants}> {{
            {fillers("x", "a", count * 3 // 5)}
            {nodes}
            {fillers("b", "y", count * 2 // 5)}
        }}""")
    for number, node in enumerate(made.graph.node):
        node.name = f"/block{number}/{node.op_type}"
    return made


if __name__ == "__main__":
    for name in BUGS:
        onnx.save(model(name, int(sys.argv[1]) if sys.argv[1:] else 60), f"{name}.onnx")
