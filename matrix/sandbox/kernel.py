"""Calls into Linux that Python's standard library does not wrap."""

import ctypes
import os
import struct

libc = ctypes.CDLL(None, use_errno=True)

_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522


def checked(result: int) -> int:
    """Return the result of a libc call, or raise its error."""
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(number: int, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    return checked(libc.syscall(ctypes.c_long(number), *words))


def drop_privileges() -> None:
    """Give up all capabilities for good, so that root is held to the sandbox like any user."""
    checked(libc.prctl(*map(ctypes.c_ulong, (_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))))
    checked(libc.capset(struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24)))
