"""Seeded inputs from a model's signature, and from what the user gave."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

SIZES = (16, 224, 4096)
"""For a size that nothing settles, in the order that they are tried: tokens, pixels, samples."""
MOST_ELEMENTS = 20_000_000


class Refusal(Exception):
    """The user's input is at fault. The tool prints this message as it is."""


@dataclass
class Slot:
    """One input of a model."""

    name: str
    dtype: Any
    dims: Any
    """For each axis a size, its name, or an empty name. None if even the rank is open."""
    rows: int = 0
    """Of the smallest table that it indexes."""
    example: Any = None


def attempts(
    slots: Sequence[Slot], shapes: Mapping[str, Sequence[int]], file: str
) -> Iterator[dict[str, Any]]:
    """Inputs to try in turn, until the reference accepts some."""
    given = _read(file, slots) if file else {}
    shapes = {**shapes, **{name: given[name].shape for name in given}}
    for slot in [each for each in slots if each.dims is None]:
        if slot.name not in shapes:
            raise Refusal(
                f"it gives no shape for {slot.name}; say one, as in --shape {slot.name}=1x3"
            )
        slot.dims = shapes[slot.name]
    known = _known_sizes(slots, shapes)
    tried: list[object] = []
    for size in SIZES:
        chosen = [_shape(slot, known, size) for slot in slots]
        if chosen not in tried and (not tried or max(map(math.prod, chosen)) <= MOST_ELEMENTS):
            tried.append(chosen)
            random = np.random.RandomState(0)
            length = next((shape[-1] for shape in chosen if len(shape) > 1), size)
            yield {
                slot.name: given[slot.name]
                if slot.name in given
                else np.asarray(_values(slot, shape, length, random)).astype(slot.dtype)
                for slot, shape in zip(slots, chosen)
            }


def _read(file: str, slots: Sequence[Slot]) -> dict[str, Any]:
    try:
        with np.load(file) as archive:
            given = dict(archive)
    except Exception as error:
        raise Refusal(f"--inputs cannot be read ({error}); write it with numpy.savez") from None
    dtypes = {slot.name: slot.dtype for slot in slots}
    for name, array in given.items():
        if name not in dtypes:
            raise Refusal(f"--inputs holds {name}, but the model's inputs are {', '.join(dtypes)}")
        given[name] = array.astype(dtypes[name]) if array.dtype.kind != "U" else array
        if np.dtype(dtypes[name]).kind in "biu" and not np.array_equal(given[name], array):
            raise Refusal(
                f"--inputs: {name} does not fit into {np.dtype(dtypes[name])}; convert it"
            )
    return given


def _known_sizes(slots: Sequence[Slot], shapes: Mapping[str, Sequence[int]]) -> dict[object, int]:
    """By an input's name and axis, by the size's name, and by rank and axis."""
    by_name, known = {slot.name: slot for slot in slots}, dict[object, int]()
    names = {dim for slot in slots for dim in slot.dims if isinstance(dim, str)}
    for name, shape in shapes.items():
        if name not in by_name:
            if name not in names or len(shape) != 1:
                raise Refusal(f"--shape: {name} is none of the inputs, {_spelled(slots)}")
            known[name] = shape[0]
            continue
        dims = by_name[name].dims
        fixed = [(dim, size) for dim, size in zip(dims, shape) if isinstance(dim, int)]
        named = [
            (known.setdefault(d, n), n) for d, n in zip(dims, shape) if isinstance(d, str) and d
        ]
        if len(shape) != len(dims) or any(a != b for a, b in [*fixed, *named]):
            given = "x".join(map(str, shape))
            raise Refusal(f"{name} cannot be {given}, as the inputs are {_spelled(slots)}")
        for axis, size in enumerate(shape):
            known[name, axis] = size
            if isinstance(dims[axis], str):
                known.setdefault((len(dims), axis), size)
    return known


def _spelled(slots: Sequence[Slot]) -> str:
    return ", ".join(
        f"{s.name}[{', '.join(str(d) if d != '' else '?' for d in s.dims)}]" for s in slots
    )


def _shape(slot: Slot, known: Mapping[object, int], size: int) -> tuple[int, ...]:
    def one(axis: int, dim: int | str) -> int:
        if isinstance(dim, int):
            return dim
        for key in ((slot.name, axis), dim, (len(slot.dims), axis)):
            if key in known:
                return known[key]
        if slot.example is not None:
            return int(slot.example.shape[axis])
        for pattern, usual in {
            "batch": 1,
            "channel": 3,
            "height|width": 224,
            r"^past\w*$": 0,
        }.items():
            if re.search(pattern, dim, re.IGNORECASE):
                return usual
        return 1 if axis == 0 and len(slot.dims) > 1 else size

    return tuple(one(axis, dim) for axis, dim in enumerate(slot.dims))


def _values(slot: Slot, shape: tuple[int, ...], length: int, random: Any) -> Any:
    name, kind, example = slot.name.lower(), np.dtype(slot.dtype).kind, slot.example
    # An example of zeros or ones would hide most wrong results.
    if example is not None and (kind != "f" or "mask" in name or np.unique(example).size > 1):
        return np.resize(example, shape)
    if "mask" in name:
        return np.ones(shape)
    if kind == "b":
        return random.rand(*shape) < 0.5
    if kind in "OU":
        return random.choice(["one", "two", "three"], shape)
    if kind not in "iu":  # a float or two are mostly a scale or a speed
        return (
            random.uniform(0.5, 1, shape)
            if math.prod(shape) < 2 or "scale" in name
            else random.standard_normal(shape)
        )
    if re.search("type|segment", name):
        return np.zeros(shape)
    if "position" in name and shape:
        return np.broadcast_to(np.arange(shape[-1]), shape)
    if re.search(r"len(gth)?s?$", name) and len(shape) < 2:
        return np.full(shape, length)
    if slot.rows:
        return random.randint(0, slot.rows, shape)
    return random.randint(1, 128 if np.dtype(slot.dtype).itemsize == 1 else 5, shape)
