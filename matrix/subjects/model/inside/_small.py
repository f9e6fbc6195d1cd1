"""A piece's values as text: seeded and small, except for those that the bug needs as they are."""

from __future__ import annotations

import base64
import math
import re
import zlib
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from _compare import allowed, allowed_overall, differing, is_rounded

FEW = 24
"""So many numbers are written out. More are packed, or checked by a sample."""
_ROOM = "sizes that differ from one another"
_EVERY_OUTPUT = "every output value"


class Values:
    """`choices` are what can be `kept` as it is. None keeps them all."""

    def __init__(
        self,
        inputs: dict[str, Any],
        weights: dict[str, Any],
        kept: Collection[str] | None,
        *,
        resize: bool = True,
    ) -> None:
        self.inputs, self.weights = inputs, weights
        data = {name: x for name, x in (inputs | weights).items() if not self._is_setting(name, x)}
        large = sorted({size for x in data.values() for size in x.shape if size > 2 and resize})
        self.choices = [f"size {size}" for size in large] + [f"values of {name}" for name in data]
        self.choices += [_ROOM, _EVERY_OUTPUT]
        self._kept = set(self.choices if kept is None else kept)
        self._sizes = {
            size: min(size, 4 + n) if _ROOM in self._kept else 2
            for n, size in enumerate(large)
            if f"size {size}" not in self._kept
        }

    def size(self, size: int) -> int:
        return self._sizes.get(size, size)

    def setting(self, number: int) -> int:
        """A number that may be a size, unless it may as well be an axis."""
        return self.size(number) if number > 3 else number

    def _is_setting(self, name: str, value: Any) -> bool:
        """Such as axes, a shape or an epsilon: no weight, and no other value would do."""
        short = value.ndim < 2 and value.size <= 8 and value.dtype.kind != "f"
        return name in self.weights and (short or value.size < 2)

    def lines(self, *, weights: bool = True) -> list[str]:
        found = []
        groups = {"inputs": self.inputs, "weights": self.weights if weights else {}}
        for variable, values in groups.items():
            items = [f"    {name!r}: {self._text(name, value)}," for name, value in values.items()]
            if len(items) == 1:
                found.append(f"{variable} = {{{items[0].strip(' ,')}}}")
                continue
            found += [f"{variable} = {{", *items, "}"] if items or variable == "inputs" else []
        seeded = any(": rng." in line for line in found)
        return ["rng = np.random.RandomState(0)", *found] if seeded else found

    def _text(self, name: str, value: Any) -> str:
        if self._is_setting(name, value):
            sizes = (
                [self.setting(n) for n in value.ravel().tolist()]
                if value.dtype == "int64"
                else value
            )
            return literal(np.reshape(np.array(sizes, value.dtype), value.shape))
        shape = tuple(map(self.size, value.shape))
        if (
            f"values of {name}" in self._kept
            or value.dtype.kind not in "fiub"
            or not value.size
            or not shape
        ):
            return literal(_cropped(value, shape))
        if value.dtype.kind == "f":
            low = 0.5 if (value >= 0).all() else -2
            return f"rng.uniform({low}, 2, {shape}).astype({value.dtype.name!r})"
        low, end = int(value.min()), int(value.max()) + 1
        if value.dtype.itemsize > 1:  # it may index a table that has shrunk
            end = min([end, *(small for size, small in self._sizes.items() if end <= size)])
        return (
            f"rng.randint({low if low < end else 0}, {end}, {shape}).astype({value.dtype.name!r})"
        )

    def evaluated(self, text: Sequence[str]) -> dict[str, Any]:
        """What the text defines. So the reference runs exactly what the small repro will."""
        made: dict[str, Any] = {"np": np, "base64": base64, "zlib": zlib}
        exec("\n".join(text), made)
        return made

    def about(
        self,
        text: list[str],
        outputs: Sequence[Sequence[str]],
        expected: list[Any],
        tolerance: float,
        quantised: bool,
    ) -> dict[str, Any]:
        checks, second = [], expected[len(outputs) :] or expected
        for number, ((name, agreeing), want) in enumerate(zip(outputs, expected)):
            checks += [f"got = outputs[{number}]"]
            wrong = re.sub(r"[^\w/.:-]", "_", name) + " is"
            if agreeing != "numbers":
                kind = "got.dtype.kind" if want.dtype.kind == "U" else "got.dtype.name"
                dtype = "U" if want.dtype.kind == "U" else want.dtype.name
                checks.append(
                    f"assert ({kind}, got.shape) == {(dtype, want.shape)!r}, "
                    f"f'{wrong} {{got.dtype}} {{got.shape}}'"
                )
            if agreeing != "shape" and want.size:
                agreed = ~np.ravel(differing(second[number], want, tolerance, False))
                checks += (
                    self._check(want, agreed, wrong, tolerance, quantised) if agreed.any() else []
                )
        return {"choices": self.choices, "model": text, "checks": checks}

    def _check(
        self, want: Any, agreed: Any, wrong: str, tolerance: float, quantised: bool
    ) -> list[str]:
        step = 1 if _EVERY_OUTPUT in self._kept else math.ceil(want.size / FEW)
        while math.gcd(step, want.size) > 1:  # or the sample would miss whole columns
            step += 1
        places = np.flatnonzero(agreed)[::step]
        chosen = f"[{places.tolist()}]" if not agreed.all() else f"[::{step}]" if step > 1 else ""
        sample, agree = want.ravel()[places], "np.array_equal(got, want)"
        if quantised and is_rounded(want):
            most = allowed_overall(sample, tolerance) + allowed(sample, 0.001)
            agree = f"np.linalg.norm(got.astype(float) - want) <= {most:.2g}"
        elif want.dtype.kind in "fc":
            limits = f"rtol={tolerance:g}, atol={allowed(want, tolerance):.2g}"
            agree = f"np.allclose(got, want, {limits}, equal_nan=True)"
        return [
            f"got = got.ravel(){chosen}",
            f"want = {literal(sample)}",
            f"assert {agree}, f'{wrong} {{got}}, expected {{want}}'",
        ]


def _cropped(value: Any, shape: Sequence[int]) -> Any:
    """Around its first NaN or infinity, if it has one."""
    odd = np.argwhere(~np.isfinite(value) if value.dtype.kind == "f" else [])
    corner = odd[0] if len(odd) else [0] * value.ndim
    starts = [min(at, whole - size) for at, whole, size in zip(corner, value.shape, shape)]
    return np.asarray(value[tuple(slice(at, at + size) for at, size in zip(starts, shape))])


def literal(value: Any) -> str:
    dtype = "object" if value.dtype.kind in "OU" else value.dtype.name
    if value.size > FEW and dtype != "object":
        if len(np.unique(value)) == 1:
            return f"np.full({value.shape}, {_number(value.flat[0])}, {dtype!r})"
        packed = base64.b64encode(zlib.compress(value.tobytes())).decode()
        text = f"np.frombuffer(bytearray(zlib.decompress(base64.b64decode({packed!r}))), {dtype!r})"
    elif value.ndim:
        text = f"np.array([{', '.join(map(_number, value.flat))}], {dtype!r})"
    else:
        return f"np.array({_number(value[()])}, {dtype!r})"
    return f"{text}.reshape({value.shape})" if value.ndim > 1 else text


def _number(value: Any) -> str:
    """In the fewest digits that give it back."""
    if isinstance(value, str):
        return repr(str(value))
    return str(value).replace("nan", "np.nan").replace("inf", "np.inf")
