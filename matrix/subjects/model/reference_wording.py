"""What a model is compared with, in words."""

from collections.abc import Iterator

from matrix.core.versions import Versions
from matrix.subjects.model.scripts import Expected

_NAMES = {
    "torch": "eager torch {}",
    "onnxruntime": "onnxruntime {} with no optimisations",
    "onnx": "the evaluator of onnx {}",
}


def described(by: str, pins: Versions, expected: Expected) -> str:
    overall = " over a whole output, as it is quantised" if expected.quantised else ""
    how = (
        f"tolerance {expected.tolerance:g}{overall}"
        if expected.by_value
        else "shapes and dtypes only"
    )
    return f"{_NAMES[by].format(pins[by])}; {how}"


def failed(by: str, pins: Versions, why: str) -> str:
    return f"{_NAMES[by].format(pins[by])} cannot be the reference ({why})"


def notes(expected: Expected, *, given: bool) -> Iterator[str]:
    shapes = [
        f"{name}={'x'.join(map(str, shape)) or 'scalar'}" for name, shape in expected.inputs.items()
    ]
    if shapes:
        more = f" and {len(shapes) - 8} more" if shapes[8:] else ""
        yield f"the inputs are {'as given' if given else 'made up'}: {', '.join(shapes[:8])}{more}"
    if expected.disputed:
        yield "ONNX's evaluator disagrees with the reference in places; there, either value passes"
    if not expected.by_value:
        yield "no value was checked, as a back end is no evidence about itself"
    for agreeing in ("shape", "rank") if expected.by_value else ():
        if random := [name for name, each in expected.outputs if each == agreeing]:
            yield f"random, and so compared by {agreeing} and dtype only: {', '.join(random)}"
