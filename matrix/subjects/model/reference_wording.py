"""Describe the reference that a model's outputs are compared with."""

from collections.abc import Iterator

from matrix.core.versions import Versions
from matrix.subjects.model.scripts import Expected

_NAMES = {
    "torch": "eager torch {}",
    "onnxruntime": "onnxruntime {} with no optimisations",
    "onnx": "the evaluator of onnx {}",
}


def described(package: str, pins: Versions, expected: Expected) -> str:
    """Return the reference's name and version, and how outputs are compared with it."""
    overall = " over a whole output, as it is quantised" if expected.quantised else ""
    how = (
        f"tolerance {expected.tolerance:g}{overall}"
        if expected.by_value
        else "shapes and dtypes only"
    )
    return f"{_NAMES[package].format(pins[package])}; {how}"


def failed(package: str, pins: Versions, why: str) -> str:
    """Return the note that says why a package cannot serve as the reference."""
    return f"{_NAMES[package].format(pins[package])} cannot be the reference ({why})"


def notes(expected: Expected, *, given: bool) -> Iterator[str]:
    """Yield the caveats of a comparison. `given` says that the user supplied the inputs."""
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
        return
    for criterion in ("shape", "rank"):
        if random := [name for name, compared_by in expected.outputs if compared_by == criterion]:
            yield f"random, and so compared by {criterion} and dtype only: {', '.join(random)}"
