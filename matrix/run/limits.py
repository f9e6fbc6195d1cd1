"""Find the machine's limits that a run inherits, which are stored with its observation."""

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
"""A limit at or above these values is not recorded, so that similar machines share results."""
_AMPLE_DISK = 2**30


def tight_limits() -> dict[str, int]:
    """Return the limits that are low enough to affect a run."""
    soft = {name: resource.getrlimit(kind)[0] for name, (kind, _) in _AMPLE.items()}
    limits = {
        name: value
        for name, value in soft.items()
        if value != resource.RLIM_INFINITY and value < _AMPLE[name][1]
    }
    if (free := shutil.disk_usage(tempfile.gettempdir()).free) < _AMPLE_DISK:
        limits["disk"] = 2 ** free.bit_length()  # Rounded, as free space always varies.
    return limits
