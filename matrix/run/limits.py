"""The machine's limits that a run inherits. They are conditions of its observation."""

import math
import resource
import shutil
import tempfile

_AMPLE = {
    "open files": (resource.RLIMIT_NOFILE, 65_536),
    "processes": (resource.RLIMIT_NPROC, 8_192),
    "address space": (resource.RLIMIT_AS, math.inf),
    "data": (resource.RLIMIT_DATA, math.inf),
    "stack": (resource.RLIMIT_STACK, math.inf),
    "file size": (resource.RLIMIT_FSIZE, math.inf),
    "cpu seconds": (resource.RLIMIT_CPU, math.inf),
}
"""From these values on a limit is not recorded, so that like machines share their results."""
_AMPLE_DISK = 2**30


def tight_limits() -> dict[str, int]:
    soft = {name: resource.getrlimit(kind)[0] for name, (kind, _) in _AMPLE.items()}
    limits = {
        name: value
        for name, value in soft.items()
        if value != resource.RLIM_INFINITY and value < _AMPLE[name][1]
    }
    if (free := shutil.disk_usage(tempfile.gettempdir()).free) < _AMPLE_DISK:
        limits["disk"] = 2 ** free.bit_length()  # rounded, as it is never the same twice
    return limits
