"""Recognise failures that the machine caused, by exception type, errno and frames. Pure."""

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
    """A resource limit. It is recorded with the run, and the same limit gives the same failure."""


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
    in_threading = bool(error.frames) and error.frames[-1].file.endswith("/threading.py")
    if in_threading and error.message == "can't start new thread":
        return MachineFault.RESOURCES
    return None
