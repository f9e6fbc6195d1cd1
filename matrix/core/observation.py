"""The record of what one run did. It holds no verdict, since those are derived on reading."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

SKIP = 125
"""The exit code by which a repro says that it cannot be tested here."""

COMPARING = ("compare", "compare optional")
"""The stages in which a suite checks a case's outputs: the required ones, then the others."""

LIST_CASES = ("--list",)
"""The arguments of the run that lists a suite's cases."""
ALL_TESTS, AT_EXIT = "(at start)", "(at exit)"
"""Names that stand among a project's test ids, for pytest's start and the interpreter's exit."""


# A struct, as a large store holds a million of them.
class Frame(Struct, frozen=True, kw_only=True, gc=False):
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
    """How it relates to the exception before it, or empty where a chain starts. One that the
    script caught only to give up also counts as a `cause`."""
    explicit: bool = False
    """Whether a `raise` or `assert` statement raised it, and not an operation that failed."""
    base: str = ""
    """The built-in class that a package's own class derives from."""
    errno: str = ""
    """Such as `EMFILE`, for an error of the operating system."""
    missing: str = ""
    """The dotted name of the module, or the attribute of a module or class, that was not found."""
    provider: str = ""
    """The package and version that provide the first part of that name."""

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


@dataclass(frozen=True, kw_only=True, slots=True)
class Caught:
    """An exception that reached one of the script's own handlers."""

    errors: tuple[Raised, ...]
    swallowed: bool
    """The handler tries no fallback: it gives up, or catches every error merely to print it."""


@dataclass(frozen=True, kw_only=True, slots=True)
class TestResult:
    """The result of one test, or of a file or folder of tests that could not be collected."""

    outcome: Literal["passed", "failed", "skipped", "unfinished"]
    errors: tuple[Raised, ...] = ()
    output: str = ""
    """Why it was skipped, or else the end of what a failure printed."""
    exit_code: int = 1
    signal: str = ""
    timed_out: bool = False
    stack: tuple[Frame, ...] = ()
    matches: dict[str, str] = field(default_factory=dict)
    """As in `Observation`."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Observation:
    arguments: tuple[str, ...] = ()
    time: float = 0.0
    exit_code: int | None = None
    signal: str = ""
    stopped: Literal["", "timeout", "memory", "outside"] = ""
    errors: tuple[Raised, ...] = ()
    """The exception chain, outermost first. A pytest file gives a chain per failed test."""
    caught: tuple[Caught, ...] | None = None
    """None where the handlers were not watched, as for a command."""
    failed_tests: tuple[str, ...] = ()
    skipped_tests: tuple[str, ...] = ()
    stack: tuple[Frame, ...] = ()
    """The Python stack at a crash or a stop."""
    importing: bool = False
    """The script's line that failed holds an import statement."""
    stdout: str = ""
    stderr: str = ""
    clipped: bool = False
    """The middle of the output was dropped."""
    watched: dict[str, str] = field(default_factory=dict)
    """Pattern -> the first line of the whole output that matched it, or an empty string."""
    redacted: bool = False
    """A secret or the user's home folder was removed from its text."""
    matches: dict[str, str] = field(default_factory=dict)
    """What the repro's patterns found before redaction. See judge/patterns.py."""
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    script_seconds: float = 0.0
    """The time from the script's first line to its end. Only a measured run has it."""
    import_seconds: float = 0.0
    """The part of `script_seconds` that its own import statements took."""
    timeout: float = 0.0
    memory_limit: int = 0
    peak_memory: int = 0
    limits: dict[str, int] | None = None
    """The machine's other limits, where they were tight. None in format 1, which kept none."""
    overrules: float = 0.0
    """Observations from before this time no longer count, as after --rerun."""
    overwrote: tuple[str, ...] = ()
    """The side files that the run changed or removed."""
    settings: str = ""
    """A digest of the sandbox, the passed variables and measuring. Empty for a plain run."""
    sandboxed: bool = False
    inherited: str = ""
    """A digest of the variables that it inherited, such as the locale and the time zone."""
    inputs: dict[str, str] = field(default_factory=dict)
    """The digests of the files that it read from outside its own folder, by path."""
    variables: tuple[str, ...] = ()
    """The names of the variables that --env passed, except for secret ones."""
    system: str = ""
    """The release of the operating system."""
    cpu: str = ""
    """The CPU and its vector features. Empty in formats 1 and 2."""
    forked: bool = False
    stage: str = ""
    cases: dict[str, str] = field(default_factory=dict)
    """A suite's listing: case -> operator."""
    tests: dict[str, TestResult] = field(default_factory=dict)
    """A project's tests, by pytest's node id. `arguments` holds those that were chosen, if any."""

    @property
    def failed(self) -> bool:
        return self.exit_code != 0 or bool(self.stopped)

    @property
    def legacy(self) -> bool:
        """Tell whether it is of format 1, which checked neither the environment nor limits."""
        return self.limits is None

    @property
    def frames(self) -> tuple[Frame, ...]:
        return self.stack or (self.errors[0].frames if self.errors else ())
