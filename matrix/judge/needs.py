"""Recognise a script that lacks something no release can supply: a GPU, a file, arguments. Pure."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from matrix.core import ecosystem
from matrix.core.observation import Observation
from matrix.judge.signature import script_line

_MISSING_FILE = re.compile(
    r"No such file or directory: '([^'<][^']*)'|FileNotFoundError: (\S+) not found"
    r"|Load model (\S+) failed\. File doesn't exist"
)


class Need(NamedTuple):
    kind: Literal["gpu", "arguments", "file"]
    file: str = ""

    def __str__(self) -> str:
        return {"gpu": "a GPU", "arguments": "arguments"}.get(self.kind, f"the file {self.file}")


def shown_need(run: Observation) -> Need | None:
    """Return the need that the traceback proves: it ends in GPU start-up or an argparse error."""
    places = [(frame.file, frame.function) for frame in run.frames]
    if places and places[-1] in ecosystem.GPU_FRAMES:
        return Need("gpu")
    refused = any(file.endswith("/argparse.py") and name == "error" for file, name in places)
    return Need("arguments") if refused else None


def suspected_need(run: Observation) -> Need | None:
    """Return the need that the error message suggests.

    This decides no verdict. It only explains a failure that every release has.
    """
    return _need_in("\n".join(map(str, run.errors)), script_line(run.frames[-1:]))


@lru_cache(maxsize=4096)  # A case often fails with the same message on many releases.
def _need_in(text: str, line: str) -> Need | None:
    if re.match(r"IndexError|ValueError: not enough", text) and re.search(r"\bargv\b", line):
        return Need("arguments")
    if re.search(ecosystem.GPU_ERRORS, text):
        return Need("gpu")
    match = _MISSING_FILE.search(text)
    return Need("file", match[match.lastindex or 0]) if match else None
