"""Restrict this process and its children to some paths. See landlock(7)."""

import os
import struct

from matrix.sandbox.kernel import syscall

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH = 1, 1

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1 << 0, 1 << 1, 1 << 2, 1 << 3
_REMOVE_FILE, _MAKE_FILE = 1 << 5, 1 << 8
_REFER, _TRUNCATE, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 16
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

# The versions of Landlock that brought each of these controls.
REFER_SINCE, TRUNCATE_SINCE, SCOPES_SINCE, UNIX_SOCKETS_SINCE = 2, 3, 6, 9

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")


def kernel_version() -> int:
    """Return the version of Landlock that the kernel has. Raises `OSError` if it has none."""
    return syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)


def restrict(readable: list[str], writable: list[str], version: int) -> None:
    later = {_REFER: REFER_SINCE, _TRUNCATE: TRUNCATE_SINCE, _RESOLVE_UNIX: UNIX_SOCKETS_SINCE}
    handled = _REFER - 1 + sum(right for right, since in later.items() if version >= since)
    scoped = _ABSTRACT_SOCKETS_AND_SIGNALS if version >= SCOPES_SINCE else 0
    attributes = struct.pack("QQQ", handled, 0, scoped)
    ruleset = syscall(_CREATE_RULESET, attributes, len(attributes), 0)

    grants = [
        # Landlock itself hides the memory, variables and open files of outside processes.
        *((path, _EXECUTE | _READ_FILE | _READ_DIR) for path in (*readable, "/proc")),
        *((path, handled) for path in writable),
        *((path, _FOR_FILES) for path in _DEVICES),
        # multiprocessing keeps its locks here. The folder cannot be listed.
        ("/dev/shm", _READ_FILE | _WRITE_FILE | _TRUNCATE | _MAKE_FILE | _REMOVE_FILE),
    ]
    for path, rights in grants:
        if os.path.exists(path):
            allowed = rights & handled & (handled if os.path.isdir(path) else _FOR_FILES)
            descriptor = os.open(path, os.O_PATH)
            syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", allowed, descriptor), 0)
            os.close(descriptor)
    syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
