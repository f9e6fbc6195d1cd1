"""Change permissions and times on behalf of a sandboxed process, in its scratch folders only.

A seccomp filter cannot read a path, so it hands these calls over. See seccomp_unotify(2). The
broker makes each call itself, on a file that it has opened and checked, so the process cannot swap
the path in between.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import struct

from matrix.sandbox.kernel import checked, libc
from matrix.sandbox.seccomp import BROKERED, NUMBERS

_REQUEST, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_PATH_MAX, _TWO_TIMESPECS = 4096, 32
_NAMES = {NUMBERS[name]: name for name in BROKERED if name in NUMBERS}


def answer_request(listener: int, writable: list[str]) -> None:
    with contextlib.suppress(FileNotFoundError):  # The process has died in the meantime.
        request = bytearray(_REQUEST.size)
        fcntl.ioctl(listener, _RECEIVE, request)
        request_id, pid, _, number, _, _, *arguments = _REQUEST.unpack(request)
        error_number = 0
        try:
            _carry_out(_NAMES[number], pid, arguments, writable)
        except (OSError, OverflowError) as error:
            error_number = getattr(error, "errno", errno.EFAULT)
        fcntl.ioctl(listener, _SEND, _RESPONSE.pack(request_id, 0, -error_number, 0))


def _carry_out(name: str, pid: int, arguments: list[int], writable: list[str]) -> None:
    if name == "chmod":
        arguments = [_AT_FDCWD, *arguments]
    elif name == "fchmod":
        arguments = [arguments[0], 0, *arguments[1:]]
    folder, path_address, value, flags = arguments[:4]
    follow = name != "utimensat" or not flags & _AT_SYMLINK_NOFOLLOW
    descriptor = os.open(
        _path_of(pid, ctypes.c_int(folder).value, path_address),
        os.O_PATH | (0 if follow else os.O_NOFOLLOW),
    )
    try:
        opened = f"/proc/self/fd/{descriptor}"
        if not any(f"{os.readlink(opened)}/".startswith(f"{each}/") for each in writable):
            raise OSError(errno.EACCES, "outside the sandbox")
        if name == "utimensat":
            times = _read_memory(pid, value, _TWO_TIMESPECS) if value else None
            checked(libc.utimensat(_AT_FDCWD, opened.encode(), times, 0))
        else:
            os.chmod(opened, value & 0o7777)
    finally:
        os.close(descriptor)


def _path_of(pid: int, folder: int, address: int) -> str:
    """Return the path by which the broker reaches the file that the process means."""
    start = f"/proc/{pid}/cwd" if folder == _AT_FDCWD else f"/proc/{pid}/fd/{folder}"
    if not address:
        return start
    path = os.fsdecode(_read_memory(pid, address, _PATH_MAX).partition(b"\0")[0])
    return os.path.join(start, path.replace("/proc/self/", f"/proc/{pid}/"))


def _read_memory(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)
