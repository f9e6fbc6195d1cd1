"""What a script needs and no release can give: a GPU, a file, its arguments. Pure."""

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
    """By where it failed: in the code that starts a GPU, or in argparse's refusal."""
    places = [(frame.file, frame.function) for frame in run.frames]
    if places and places[-1] in ecosystem.GPU_FRAMES:
        return Need("gpu")
    refused = any(file.endswith("/argparse.py") and name == "error" for file, name in places)
    return Need("arguments") if refused else None


def suspected_need(run: Observation) -> Need | None:
    """By its words. That decides no verdict: it only explains a failure that every release has."""
    return _need_in("\n".join(map(str, run.errors)), script_line(run.frames[-1:]))


@lru_cache(maxsize=4096)  # a case fails in the same words on release after release
def _need_in(text: str, line: str) -> Need | None:
    if re.match(r"IndexError|ValueError: not enough", text) and re.search(r"\bargv\b", line):
        return Need("arguments")
    if re.search(ecosystem.GPU_ERRORS, text):
        return Need("gpu")
    found = _MISSING_FILE.search(text)
    return Need("file", found[found.lastindex or 0]) if found else None
