"""Failures that are the machine's and no release's, known by type, errno and frames. Pure."""

from enum import StrEnum

from matrix.core.observation import Observation, Raised
from matrix.judge.chains import caught_chains, causes, split

_NETWORK_ERRORS = {
    *("URLError", "HTTPError", "HTTPStatusError", "HfHubHTTPError", "gaierror", "SSLError"),
    *("ConnectionError", "ConnectionRefusedError", "ConnectError", "ConnectTimeout", "ReadTimeout"),
    *("RemoteDisconnected", "IncompleteRead", "ContentTooShortError", "ProxyError"),
    "ChunkedEncodingError",
}
# These have other causes too, so they count only from the standard library's network code.
_NETWORK_SYMPTOMS = {"TimeoutError", "timeout", "ConnectionResetError", "SSLEOFError"}
_NETWORK_FILES = ("/socket.py", "/ssl.py", "/http/client.py")


class MachineFault(StrEnum):
    NETWORK = "network"
    DISK = "disk"
    RESOURCES = "out of processes or memory"
    LIMIT = "a limit of the machine"
    """One that is recorded with the observation, so the same limit would give the same again."""


_BY_ERRNO = {
    **dict.fromkeys(("ENOSPC", "EDQUOT"), MachineFault.DISK),
    **dict.fromkeys(("EAGAIN", "ENOMEM", "ENFILE"), MachineFault.RESOURCES),
    **dict.fromkeys(("EMFILE", "EFBIG"), MachineFault.LIMIT),
}


def machine_fault(run: Observation) -> MachineFault | None:
    limits = run.limits or {}
    if run.signal in {"SIGXCPU", "SIGXFSZ"}:
        return MachineFault.LIMIT
    for chain in (*split(run.errors), *caught_chains(run)):
        for error in causes(chain):
            if error.type == "MemoryError" and limits.keys() & {"address space", "data"}:
                return MachineFault.LIMIT
            if fault := _BY_ERRNO.get(error.errno) or _by_frame(error):
                return fault
    return None


def is_network_error(error: Raised) -> bool:
    in_network_code = bool(error.frames) and error.frames[-1].file.endswith(_NETWORK_FILES)
    return error.type in _NETWORK_ERRORS or (error.type in _NETWORK_SYMPTOMS and in_network_code)


def _by_frame(error: Raised) -> MachineFault | None:
    if is_network_error(error):
        return MachineFault.NETWORK
    starting = any(f.file.endswith("/threading.py") for f in error.frames[-1:])
    return (
        MachineFault.RESOURCES if starting and error.message == "can't start new thread" else None
    )
