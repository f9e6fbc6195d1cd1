"""What the tasks share. One takes JSON, and leaves its files and `about.json` in `out/`."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

OUT = Path("out")


def main(*tasks: Callable[..., dict[str, Any]]) -> None:
    arguments = json.loads(sys.argv[1])
    OUT.mkdir()
    about = {task.__name__: task for task in tasks}[arguments.pop("task")](**arguments)
    (OUT / "about.json").write_text(json.dumps(about), encoding="utf-8")


def save(name: str, values: Iterable[Any]) -> None:
    """By position, since a model's names may be anything."""
    np.savez(OUT / name, *values)


def read(name: str) -> list[Any]:
    with np.load(name) as archive:
        return list(archive.values())


def save_mappable(name: str, values: dict[str, Any]) -> dict[str, Any]:
    """A model's inner values take gigabytes, and a piece needs few. Returns where each lies."""
    places = {}
    with (OUT / name).open("wb") as file:
        for key, value in values.items():
            places[key] = value.shape, value.dtype.str, file.tell()
            file.write(value.tobytes() + bytes(64 - value.nbytes % 64))
    return places


def mapped(name: str, places: dict[str, Any]) -> dict[str, Any]:
    data = np.memmap(name, mode="c")
    return {key: np.ndarray(shape, dtype, data, at) for key, (shape, dtype, at) in places.items()}


def is_plain(value: Any) -> bool:
    """Whether a file can hold it. numpy would forget a type such as bfloat16."""
    return isinstance(value, np.ndarray) and value.dtype.type.__module__ == "numpy"


def first_accepted(attempts: Iterable[Any], run: Callable[[Any], Any]) -> tuple[Any, Any]:
    """The first inputs that run, and their result."""
    errors = []
    for inputs in attempts:
        try:
            return inputs, run(inputs)
        except Exception as error:
            errors.append(error)
    raise errors[0]


def about_reference(
    inputs: dict[str, Any],
    outputs: list[tuple[str, str, Any]],
    *,
    by_value: bool,
    quantised: bool,
    halves: bool,
    second: Sequence[Any] = (),
) -> dict[str, Any]:
    """Keep the inputs, and the outputs with their names and what of them is to agree."""
    values = [value for _, _, value in outputs]
    for value in [each for each in [*inputs.values(), *values] if not is_plain(each)]:
        raise TypeError(f"inputs and outputs of {value.dtype} cannot be compared")
    save("inputs.npz", (x.astype(str) if x.dtype == object else x for x in inputs.values()))
    save("expected.npz", [*values, *second])
    return {
        "inputs": {name: value.shape for name, value in inputs.items()},
        "outputs": [(name, agreeing) for name, agreeing, _ in outputs],
        "tolerance": 0.2 if quantised else 0.02 if halves else 0.001,
        "quantised": quantised,
        "by_value": by_value,
        "disputed": bool(second),
    }


def joined(count: int, pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The numbers below `count` in groups, so that each pair is in one."""
    groups = [[number] for number in range(count)]
    for one, other in pairs:
        if groups[one] is not groups[other]:
            merged = sorted(groups[one] + groups[other])
            for number in merged:
                groups[number] = merged
    return [group for number, group in enumerate(groups) if group[0] == number]
