"""A model's files, checked as far as that can be done without onnx or torch."""

import mmap
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from matrix.core import ecosystem
from matrix.errors import InputError

HUB = "hf://"

ModelFormat = Literal["onnx", "pt2"]

_IR_VERSION, _GRAPH, _OPSETS = 1, 7, 8
# From onnx.proto: for each kind of message, the fields that lead to a tensor, and what they hold.
_NESTING = {
    "model": {_GRAPH: "graph", 25: "function"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "function": {7: "node", 11: "attribute"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {13: "external data"},
}
_KEY, _VALUE = 1, 2
_VARINT, _WITH_LENGTH = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_AGAIN = "download or export it again"


@dataclass(frozen=True, kw_only=True)
class ModelFile:
    kind: ModelFormat
    files: dict[str, Path]
    """By their names beside the model, which comes first."""
    torch: str = ""
    """The release that saved a .pt2 file, where it says so."""

    @property
    def path(self) -> str:
        return next(iter(self.files))


def is_model(name: str) -> bool:
    return name.startswith(HUB) or name.lower().endswith(ecosystem.MODEL_ENDINGS)


def kind_of(name: str) -> ModelFormat:
    if name.lower().endswith(".onnx"):
        return "onnx"
    if name.lower().endswith(".pt2"):
        return "pt2"
    raise InputError(
        f"{name} is no .onnx or .pt2 file; export it with torch.onnx.export or torch.export.save"
    )


def read_model(path: Path, shown: str, beside: Callable[[str], Path] | None = None) -> ModelFile:
    """`beside` finds a file that the model names."""
    kind = kind_of(shown)
    if not os.path.isfile(path):
        raise InputError(f"no such model: {shown}; check the path")
    with path.open("rb") as file:
        start = file.read(100)
    if not start:
        raise InputError(f"{shown} is empty; {_AGAIN}")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{shown} is only a Git LFS pointer; fetch the model with `git lfs pull`")
    if kind == "pt2":
        return ModelFile(kind=kind, files={"model.pt2": path}, torch=_saved_by(path, shown, start))
    external = {name: (beside or path.parent.joinpath)(name) for name in _external(path, shown)}
    for name in [name for name in external if not os.path.isfile(external[name])]:
        raise InputError(
            f"{shown} keeps its external data in {name}, which is missing; put it beside the model"
        )
    return ModelFile(kind=kind, files={"model.onnx": path} | external)


def _external(path: Path, shown: str) -> list[str]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[0] != _IR_VERSION << 3:
            raise InputError(f"{shown} is no ONNX model; {_AGAIN}")
        try:
            whole = slice(0, len(data))
            if not {_GRAPH, _OPSETS} <= dict(_fields(data, whole)).keys():
                raise IndexError
            names = sorted(set(_locations(data, whole, "model")))
        except (LookupError, RecursionError):
            raise InputError(f"{shown} is truncated or damaged; {_AGAIN}") from None
    for name in names:
        if name.startswith("/") or ".." in PurePosixPath(name).parts or name == "model.onnx":
            raise InputError(
                f"{shown} names external data in {name!r}, which is not beside it; save it again"
            )
    return names


def _locations(data: mmap.mmap, message: slice, kind: str) -> Iterator[str]:
    """Yield the name of the external file of every tensor in a protobuf message."""
    if kind == "external data":
        entry = {number: data[part] for number, part in _fields(data, message)}
        yield from [os.fsdecode(entry[_VALUE])] if entry.get(_KEY) == b"location" else ()
        return
    for number, part in _fields(data, message):
        if number in _NESTING[kind]:
            yield from _locations(data, part, _NESTING[kind][number])


def _fields(data: mmap.mmap, message: slice) -> Iterator[tuple[int, slice]]:
    """Yield the number of each field of a protobuf message, and where its content lies."""
    at = message.start
    while at < message.stop:
        tag, start = _varint(data, at)
        if tag & 7 in {_VARINT, _WITH_LENGTH}:
            value, start = _varint(data, start)
            at = start + (value if tag & 7 == _WITH_LENGTH else 0)
        else:
            at = start + _FIXED_SIZES[tag & 7]
        if at > message.stop:
            raise IndexError
        yield tag >> 3, slice(start, at)


def _varint(data: mmap.mmap, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for count in range(10):
        value |= (data[at + count] & 0x7F) << 7 * count
        if data[at + count] < 0x80:
            return value, at + count + 1
    raise IndexError


def _saved_by(path: Path, shown: str, start: bytes) -> str:
    if not zipfile.is_zipfile(path):
        fault = "truncated or damaged" if start.startswith(b"PK") else "no torch.export file"
        raise InputError(f"{shown} is {fault}; {_AGAIN}")
    try:
        with zipfile.ZipFile(path) as archive:
            programs = [
                n for n in archive.namelist() if re.search(r"(models/.*|_program)\.json$", n)
            ]
            texts = list(map(archive.read, programs))
    except zipfile.BadZipFile:
        raise InputError(f"{shown} is truncated or damaged; {_AGAIN}") from None
    if not texts:
        raise InputError(f"{shown} holds no exported program; write it with torch.export.save")
    found = re.search(rb'"torch_version": ?"(\d+(\.\d+)+)[+"]', texts[0])
    return found[1].decode() if found else ""
