"""What a script needs and no release can give: a GPU, a file, its arguments. Pure."""

import re
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from matrix import ecosystem
from matrix.judge.signature import script_line
from matrix.model.observation import Observation, Raised


class Need(NamedTuple):
    kind: Literal["gpu", "arguments", "file"]
    file: str = ""

    def __str__(self) -> str:
        return {"gpu": "a GPU", "arguments": "arguments"}.get(self.kind, f"the file {self.file}")


_MISSING_FILE = (
    re.compile(r"No such file or directory: '([^']+)'"),
    re.compile(r"FileNotFoundError: (\S+) not found"),
    re.compile(r"Load model (\S+) failed\. File doesn't exist"),
)


@lru_cache(maxsize=16)
def speaks_of_gpu(source: str) -> bool:
    return bool(re.search(ecosystem.GPU_WORDS, source))


def unmet_need(run: Observation, source: str) -> Need | None:
    """Only if the failure asks for it and the script names it."""
    if run.importing:
        return None
    if run.exit_code == 2 and "error: the following arguments are required" in run.stderr:
        return Need("arguments")
    counts_them = re.search(r"len\((sys\.)?argv", source)
    if not run.arguments and not counts_them and any(map(_reads_arguments, run.errors[:1])):
        return Need("arguments")
    text = "\n".join(map(_complaint, run.errors))
    if speaks_of_gpu(source) and re.search(ecosystem.GPU_ERRORS, text):
        return Need("gpu")
    for pattern in _MISSING_FILE:
        found = pattern.search(text)
        if found and not found[1].startswith("<site-packages>") and _names(source, found[1]):
            return Need("file", found[1])
    return None


def _reads_arguments(error: Raised) -> bool:
    line = script_line(error.frames[-1:])
    if "not enough values to unpack" in error.message:
        return bool(re.search(r"= (sys\.)?argv\b", line))
    return error.type == "IndexError" and bool(re.search(r"^(?!.*\bif\b).*\bargv\[[1-9]\]", line))


def _complaint(error: Raised) -> str:
    """An assertion's line says what it wanted. Any other line may mention a GPU and not use it."""
    line = script_line(error.frames[-1:])
    return f"{error} {line}" if line.startswith("assert ") else str(error)


def _names(source: str, file: str) -> bool:
    """By its name, or by a string that is filled in and ends as it does."""
    path = PurePosixPath(file)
    spellings = {path.name: r"[\"'/]", path.suffix: r"(\}|%\d*[sd]|\+ *[\"'])[\w-]*"}
    return any(
        end and re.search(rf"{start}{re.escape(end)}[\"']", source)
        for end, start in spellings.items()
    )
