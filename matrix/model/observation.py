"""What one run did. No judgement: verdicts are derived from these on reading."""

from dataclasses import dataclass, field
from typing import Literal

SKIP = 125
"""The exit code by which a repro says that it cannot be tested here."""

LIST_CASES = ("--list",)
"""The arguments of the run that lists a suite's cases."""

_NETWORK_ERRORS = {
    *("URLError", "HTTPError", "HTTPStatusError", "HfHubHTTPError", "gaierror", "SSLError"),
    *("ConnectionError", "ConnectionRefusedError", "ConnectError", "ConnectTimeout", "ReadTimeout"),
    *("RemoteDisconnected", "IncompleteRead", "ContentTooShortError", "ProxyError"),
    "ChunkedEncodingError",
}
# These have other causes too, so they count only from the standard library's network code.
_NETWORK_SYMPTOMS = {"TimeoutError", "timeout", "ConnectionResetError", "SSLEOFError"}
_NETWORK_FILES = ("/socket.py", "/ssl.py", "/http/client.py")


@dataclass(frozen=True, kw_only=True, slots=True)
class Frame:
    file: str
    line: int
    function: str
    text: str = ""
    origin: Literal["script", "package", "other"] = "other"
    """`script` is the repro and its side files; `package` is anything installed."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Raised:
    type: str
    message: str
    frames: tuple[Frame, ...] = ()
    """Outermost first."""
    link: Literal["", "cause", "context"] = ""
    """How it hangs on the exception before it. Empty where a chain starts."""
    missing: str = ""
    """The dotted name of the module, or the attribute of a module or class, that was not found."""
    provider: str = ""
    """The package and version that hold the top of that name."""

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


@dataclass(frozen=True, kw_only=True, slots=True)
class Observation:
    arguments: tuple[str, ...] = ()
    time: float = 0.0
    exit_code: int | None = None
    signal: str = ""
    stopped: Literal["", "timeout", "memory", "outside"] = ""
    errors: tuple[Raised, ...] = ()
    """The exception chain, outermost first. A pytest file gives a chain per failed test."""
    failed_tests: tuple[str, ...] = ()
    skipped_tests: tuple[str, ...] = ()
    stack: tuple[Frame, ...] = ()
    """The Python stack at a crash or a stop."""
    importing: bool = False
    """It failed inside one of the script's own import statements."""
    stdout: str = ""
    stderr: str = ""
    clipped: bool = False
    """The middle of the output was dropped."""
    watched: dict[str, str] = field(default_factory=dict)
    """Pattern -> the first line of the whole output that matched it, or an empty string."""
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    timeout: float = 0.0
    memory_limit: int = 0
    settings: str = ""
    """A digest of the sandbox and the passed variables, where there are any."""
    variables: tuple[str, ...] = ()
    """The names of those variables, less the tokens."""
    forked: bool = False
    stage: str = ""
    cases: dict[str, str] = field(default_factory=dict)
    """A suite's listing: case -> operator."""

    @property
    def failed(self) -> bool:
        return self.exit_code != 0 or bool(self.stopped)

    @property
    def frames(self) -> tuple[Frame, ...]:
        return self.stack or (self.errors[0].frames if self.errors else ())

    @property
    def network_failed(self) -> bool:
        """The script could not download something, which says nothing about a release."""
        return any(
            error.type in _NETWORK_ERRORS
            or (
                error.type in _NETWORK_SYMPTOMS
                and any(frame.file.endswith(_NETWORK_FILES) for frame in error.frames[-1:])
            )
            for error in self.errors
        )

    def holds_under(self, timeout: float, memory_limit: int) -> bool:
        """Whether a run under these limits would have ended the same way."""
        if self.stopped == "timeout":
            return timeout <= self.timeout
        if self.stopped == "memory":
            return memory_limit <= self.memory_limit
        return self.stopped != "outside" and (timeout >= self.timeout or self.seconds <= timeout)
