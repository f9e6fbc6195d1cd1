"""Track the files that a run reads from outside its own folder, so that a change reruns it.

Side files are part of a repro's key. These other files are known only from the script's strings,
from `--env`, and from what the run opens, so each observation holds their digests.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path

from matrix.core.observation import Observation
from matrix.core.utils.files import digest, file_digest
from matrix.core.utils.redact import redact

_WRITTEN = "written"
"""In place of a digest: the run wrote this file, so it is no input."""
_UNKNOWN = "changed during the run"
_MOST_ENTRIES = 10_000


def record_inputs(
    named: Iterable[Path], opened: Mapping[str, bool], since: float
) -> dict[str, str]:
    """Return the value of `Observation.inputs`. `opened` tells if each path is an output."""
    paths = dict.fromkeys(map(str, named), False) | dict(opened)
    return {
        redact(path): _WRITTEN if written else _UNKNOWN if _mtime(path) > since else _state(path)
        for path, written in paths.items()
    }


def inputs_changed(seen: Observation, named: Iterable[Path]) -> bool:
    if any(redact(str(path)) not in seen.inputs for path in named):
        return True
    return any(
        was != _WRITTEN and was != _state(os.path.expanduser(path))
        for path, was in seen.inputs.items()
    )


def _mtime(path: str) -> float:
    return os.path.getmtime(path) if os.path.isfile(path) else 0


def _state(path: str) -> str:
    """Return a digest of a file's content, or of the sizes and times of a folder's files."""
    try:
        if os.path.isdir(path):
            return digest(sorted(islice(_entries(path), _MOST_ENTRIES)))
        found = os.stat(path)
        return _content(path, found.st_ino, found.st_ctime_ns) if os.path.isfile(path) else ""
    except OSError:
        return ""


@lru_cache(maxsize=4096)
def _content(path: str, *_version: int) -> str:
    return file_digest(Path(path))


def _entries(folder: str) -> Iterator[tuple[str, int, int]]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__")))
        for path in filter(os.path.exists, (os.path.join(parent, name) for name in sorted(files))):
            yield path, (found := os.stat(path)).st_size, found.st_mtime_ns
