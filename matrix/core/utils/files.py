"""File helpers: digests, atomic writes, and decoding the text files that users supply."""

import contextlib
import errno
import hashlib
import io
import json
import os
import re
import sys
import uuid
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, count
from pathlib import Path

from matrix.core.utils.redact import redact
from matrix.errors import InputError, MachineError

MAX_TEXT_BYTES = 5_000_000
STDIN = "-"
PACKAGE = Path(__file__).resolve().parents[2]
"""The folder of the `matrix` package."""


def digest(*values: object) -> str:
    """Return a short hash of JSON-like values. Stored keys depend on it, so it must not change."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


@cache
def source_digest() -> str:
    """Return a digest of this package's source, since a checkout changes without a new version."""
    files = sorted(
        path for path in PACKAGE.rglob("*.py") if PACKAGE / "shipped" not in path.parents
    )
    return digest(*map(file_digest, files))


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file so that readers see all of it or none, even if the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def unused_name(default: Path, text: str) -> Path:
    """Return the first of small.py, small_2.py and so on that is free or already holds `text`."""
    paths = chain([default], (default.with_stem(f"{default.stem}_{n}") for n in count(2)))
    return next(path for path in paths if not path.exists() or path.read_bytes() == text.encode())


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decoded(file.read(MAX_TEXT_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None


def read_input(path: Path) -> str:
    """Read a text file, or standard input if the path is `-`."""
    if str(path) != STDIN:
        return read_text(path)
    return decoded(sys.stdin.buffer.read(MAX_TEXT_BYTES + 1), "the input")


def decoded(data: bytes, where: str) -> str:
    """Decode UTF-8 or PowerShell's UTF-16, with any byte-order mark and line endings."""
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(
            f"{where} is over {MAX_TEXT_BYTES // 10**6} MB; move its data to a side file"
        )
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeError:
        raise InputError(
            f"{where} is not UTF-8 text (a Windows code page?); save it as UTF-8"
        ) from None


def shipped(name: str) -> Path:
    """Return the path of bundled data, such as `repros`.

    The data is inside the package when installed, and next to the package in a checkout.
    """
    inside = PACKAGE / "shipped" / name
    return inside if inside.exists() else PACKAGE.parent / name


def is_ours(path: Path) -> bool:
    """Tell whether a resolved path is one of the files that ship with stackmatrix."""
    return path.is_relative_to(PACKAGE)


@contextlib.contextmanager
def os_errors_as_machine_errors() -> Iterator[None]:
    """Turn an OSError into a MachineError that suggests a next step."""
    try:
        yield
    except BrokenPipeError:  # The reader of our output has gone, which is for the caller to handle.
        raise
    except OSError as error:
        full = error.errno in {errno.ENOSPC, errno.EDQUOT}
        step = "the disk is full; free space" if full else "check the path and its permissions"
        raise MachineError(redact(f"{error}; {step}")) from error


def is_kernel_file(path: str) -> bool:
    """Tell whether a path is a device or the kernel's state. /dev/shm holds ordinary files."""
    return bool(re.match(r"/(proc|sys|dev)(/(?!shm/.)|$)", path))


def existing_paths(texts: Iterable[str]) -> tuple[Path, ...]:
    """Return the existing files and folders that texts name by absolute path.

    A text may be one path, or hold some, as a shell command does. Folders at the top, such as
    `/tmp`, and the kernel's own files are always changing, and are nobody's data.
    """
    words = (word for text in texts for word in (text, *re.split(r"""[\s'"=:;<>|]+""", text)))
    named = {Path(word) for word in words if word.startswith("/")}
    return tuple(
        path
        for path in sorted(named)
        if not is_kernel_file(str(path))
        and (os.path.isfile(path) or (len(path.parts) > 2 and os.path.isdir(path)))
    )
