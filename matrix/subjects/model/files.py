"""Find and validate a model's files, as far as that is possible without onnx or torch."""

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
# This table follows onnx.proto. For each message type, it maps the numbers of the fields that can
# lead to a tensor to the type of message in that field.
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
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_REDO_HINT = "download or export it again"


@dataclass(frozen=True, kw_only=True)
class ModelFile:
    """A validated model and its external data files."""

    kind: ModelFormat
    files: dict[str, Path]
    """The files by their paths relative to the model. The model itself comes first."""
    torch: str = ""
    """The torch version that saved a .pt2 file, if the file records it."""

    @property
    def path(self) -> str:
        return next(iter(self.files))


def is_model(name: str) -> bool:
    """Tell whether a `--repro` argument is a hub address or has a model's file extension."""
    return name.startswith(HUB) or name.lower().endswith(ecosystem.MODEL_ENDINGS)


def kind_of(name: str) -> ModelFormat:
    """Return the model format that a file name's extension stands for."""
    if name.lower().endswith(".onnx"):
        return "onnx"
    if name.lower().endswith(".pt2"):
        return "pt2"
    raise InputError(
        f"{name} is no .onnx or .pt2 file; export it with torch.onnx.export or torch.export.save"
    )


def read_model(path: Path, shown: str, locate: Callable[[str], Path] | None = None) -> ModelFile:
    """Validate a model file, and locate its external data.

    `shown` names the model in messages. `locate` returns the path of an external data file, which
    by default is in the model's folder.
    """
    kind = kind_of(shown)
    if not os.path.isfile(path):
        raise InputError(f"no such model: {shown}; check the path")
    with path.open("rb") as file:
        first_bytes = file.read(100)
    if not first_bytes:
        raise InputError(f"{shown} is empty; {_REDO_HINT}")
    if first_bytes.startswith(b"version https://git-lfs"):
        raise InputError(f"{shown} is only a Git LFS pointer; fetch the model with `git lfs pull`")
    if kind == "pt2":
        return ModelFile(
            kind=kind, files={"model.pt2": path}, torch=_torch_version(path, shown, first_bytes)
        )
    locate = locate or path.parent.joinpath
    external = {name: locate(name) for name in _external_data_names(path, shown)}
    if missing := [name for name in external if not os.path.isfile(external[name])]:
        name = missing[0]
        raise InputError(
            f"{shown} keeps its external data in {name}, which is missing; put it beside the model"
        )
    return ModelFile(kind=kind, files={"model.onnx": path} | external)


def _external_data_names(path: Path, shown: str) -> list[str]:
    """Check the structure of an ONNX file, and return the names of its external data files."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[0] != _IR_VERSION << 3:
            raise InputError(f"{shown} is no ONNX model; {_REDO_HINT}")
        try:
            whole = slice(0, len(data))
            if not {_GRAPH, _OPSETS} <= dict(_fields(data, whole)).keys():
                raise IndexError
            names = sorted(set(_locations(data, whole, "model")))
        except (LookupError, RecursionError):
            raise InputError(f"{shown} is truncated or damaged; {_REDO_HINT}") from None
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
        if entry.get(_KEY) == b"location":
            yield os.fsdecode(entry[_VALUE])
        return
    for number, part in _fields(data, message):
        if number in _NESTING[kind]:
            yield from _locations(data, part, _NESTING[kind][number])


def _fields(data: mmap.mmap, message: slice) -> Iterator[tuple[int, slice]]:
    """Yield the number of each field of a protobuf message, and where its content lies."""
    offset = message.start
    while offset < message.stop:
        tag, start = _varint(data, offset)
        if tag & 7 in {_VARINT, _LENGTH_DELIMITED}:
            value, start = _varint(data, start)
            offset = start + (value if tag & 7 == _LENGTH_DELIMITED else 0)
        else:
            offset = start + _FIXED_SIZES[tag & 7]
        if offset > message.stop:
            raise IndexError
        yield tag >> 3, slice(start, offset)


def _varint(data: mmap.mmap, offset: int) -> tuple[int, int]:
    """Decode a protobuf varint, and return its value and the offset of its end."""
    value = 0
    for count in range(10):
        value |= (data[offset + count] & 0x7F) << 7 * count
        if data[offset + count] < 0x80:
            return value, offset + count + 1
    raise IndexError


def _torch_version(path: Path, shown: str, first_bytes: bytes) -> str:
    """Check a .pt2 archive, and return the torch version that saved it, or "" if unknown."""
    if not zipfile.is_zipfile(path):
        fault = "truncated or damaged" if first_bytes.startswith(b"PK") else "no torch.export file"
        raise InputError(f"{shown} is {fault}; {_REDO_HINT}")
    try:
        with zipfile.ZipFile(path) as archive:
            programs = [
                n for n in archive.namelist() if re.search(r"(models/.*|_program)\.json$", n)
            ]
            texts = list(map(archive.read, programs))
    except zipfile.BadZipFile:
        raise InputError(f"{shown} is truncated or damaged; {_REDO_HINT}") from None
    if not texts:
        raise InputError(f"{shown} holds no exported program; write it with torch.export.save")
    match = re.search(rb'"torch_version": ?"(\d+(\.\d+)+)[+"]', texts[0])
    return match[1].decode() if match else ""
