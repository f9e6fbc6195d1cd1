"""Filter the system calls that Landlock does not cover. See seccomp(2).

Landlock controls the contents of files. It leaves open their permissions, owners and times, and
most kinds of socket.
"""

import ctypes
import errno
import os
import socket
import struct
import termios

from matrix.sandbox import landlock
from matrix.sandbox.kernel import syscall

# System call -> its number on x86-64, and on 64-bit Arm if it exists there.
_NUMBERS = {
    "open": (2,),
    "openat": (257, 56),
    "openat2": (437, 437),
    "truncate": (76, 45),
    "chmod": (90,),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92,),
    "fchown": (93, 55),
    "lchown": (94,),
    "fchownat": (260, 54),
    "utime": (132,),
    "utimes": (235,),
    "futimesat": (261,),
    "utimensat": (280, 88),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "setxattrat": (463, 463),
    "removexattrat": (466, 466),
    "file_setattr": (469, 469),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "socket": (41, 198),
    "ioctl": (16, 29),
    "io_uring_setup": (425, 425),
    "seccomp": (317, 277),
}
_COLUMN, _ARCHITECTURE = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}[os.uname().machine]
NUMBERS = {name: each[_COLUMN] for name, each in _NUMBERS.items() if len(each) > _COLUMN}

BROKERED = ("chmod", "fchmod", "fchmodat", "utimensat")
"""Compilers and `shutil.copy` need these, so broker.py carries them out inside scratch folders."""

_ALLOW, _ASK_BROKER, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_X32_CALLS = 0x40000000
_SET_FILTER, _NEW_LISTENER = 1, 8
_DENY, _ABSENT = _FAIL | errno.EACCES, _FAIL | errno.ENOSYS

Instruction = tuple[int, int, int, int]
"""Of classic BPF: the operation, the jumps if true and if false, and the operand."""


def install_filter(landlock_version: int) -> int:
    """Filter this process and its children. Returns the descriptor that the broker listens on."""
    program = _program(landlock_version)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    return syscall(NUMBERS["seccomp"], _SET_FILTER, _NEW_LISTENER, header)


def _program(landlock_version: int) -> list[Instruction]:
    attributes = [name for name in NUMBERS if "xattr" in name]
    program = [
        # A call in another instruction set would have another number, and so pass every rule.
        (_LOAD, 0, 0, _ARCHITECTURE_AT),
        (_IF_EQUAL, 0, 2, _ARCHITECTURE),
        (_LOAD, 0, 0, _NUMBER_AT),
        (_IF_AT_LEAST, 0, 1, _X32_CALLS),
        (_RETURN, 0, 0, _ABSENT),
        *_always(_ASK_BROKER, *BROKERED),
        *_always(_DENY, "utime", "utimes", "futimesat", "add_key", "request_key", "keyctl"),
        *_always(_FAIL | errno.ENOTSUP, *attributes),
        # Programs fall back on older calls when these are absent.
        *_always(_ABSENT, "fchmodat2", "file_setattr", "io_uring_setup"),
        # Error number 0 reports success and does nothing. `tar`, run as root, expects success.
        *_always(_FAIL, "chown", "fchown", "lchown", "fchownat"),
        # This request would type into the user's terminal.
        *_by_argument("ioctl", 1, termios.TIOCSTI, then=_DENY, otherwise=_ALLOW),
    ]
    # A Unix socket is allowed only where Landlock keeps it from Docker, D-Bus and the like.
    if landlock_version >= landlock.UNIX_SOCKETS_SINCE:
        program += _by_argument("socket", 0, socket.AF_UNIX, then=_ALLOW, otherwise=_DENY)
    else:
        program += _always(_DENY, "socket")
    if landlock_version < landlock.TRUNCATE_SINCE:
        program += [*_always(_DENY, "truncate"), *_always(_ABSENT, "openat2")]
        for name, position in {"open": 1, "openat": 2}.items():
            mask = os.O_ACCMODE | os.O_TRUNC  # A file that is opened to read is emptied too.
            program += _by_argument(name, position, os.O_TRUNC, _DENY, _ALLOW, mask)
    return [*program, (_RETURN, 0, 0, _ALLOW)]


def _always(action: int, *names: str) -> list[Instruction]:
    numbers = [NUMBERS[name] for name in names if name in NUMBERS]
    return [each for n in numbers for each in [(_IF_EQUAL, 0, 1, n), (_RETURN, 0, 0, action)]]


def _by_argument(
    name: str, position: int, value: int, then: int, otherwise: int, mask: int = 0xFFFFFFFF
) -> list[Instruction]:
    body = [
        (_LOAD, 0, 0, _ARGUMENTS_AT + 8 * position),
        (_AND, 0, 0, mask),
        (_IF_EQUAL, 0, 1, value),
        (_RETURN, 0, 0, then),
        (_RETURN, 0, 0, otherwise),
    ]
    return [(_IF_EQUAL, 0, len(body), NUMBERS[name]), *body] if name in NUMBERS else []
