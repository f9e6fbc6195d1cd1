"""The stored description of a subject: its code, its dependencies, and what counts as its bug."""

from dataclasses import dataclass, field, replace
from typing import Any

from matrix.core.lock import Request
from matrix.core.utils.redact import redact
from matrix.core.versions import Versions, allows_python, names_of, nearest_python, system_name

DEFAULT_TIMEOUT = 300.0
INSTALLED = ".site-packages"
"""Side files in this folder count as installed packages, and can be imported."""


@dataclass(frozen=True, kw_only=True)
class Repro:
    name: str
    text: str
    kind: str = "script"
    """The name of the kind of `Subject` that runs this repro and reads its results."""
    details: dict[str, Any] = field(default_factory=dict)
    """JSON data that only that kind of `Subject` reads."""
    code: str = ""
    """A digest of the code and side files, leaving out the header and the docstring."""
    title: str = ""
    dependencies: tuple[str, ...] = ()
    requires_python: str = ""
    python: str = ""
    """The default Python version, as given by a project's `.python-version`."""
    package: str = ""
    upstream: str = ""
    reported: Versions = field(default_factory=dict)
    failure: tuple[str, ...] = ()
    fail_if_output: str = ""
    pass_if_output: str = ""
    should_raise: str = ""
    """A pattern for the error that is the right behaviour."""
    only_prints: bool = False
    """True if the bug shows only in the output, so that an exception is a different failure."""
    cases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    timeout: float = DEFAULT_TIMEOUT
    repeat: int = 1
    """The number of runs in each lock, for a bug that does not show every time."""
    tags: tuple[str, ...] = ()
    platform: str = ""
    """The platform that the bug was reported on, if a pass elsewhere says nothing about it."""
    platform_version: int = 0
    """The oldest major version of that operating system on which the bug can show."""
    today: bool = False
    fork: bool = True
    sandbox: bool = False
    """True if the code is untrusted, so that it runs in the sandbox unless --no-sandbox is given.
    """
    files: tuple[str, ...] = ()
    public: tuple[str, ...] = ()
    """Patterns of the side files that may be published although git does not track them."""
    outputs: tuple[str, ...] = ()
    """Files next to the script that it was seen to write, and so are not treated as its inputs."""
    private: bool = False
    """True if it holds the user's own project, whose files are neither stored nor published."""
    filename: str = "repro.py"
    """The script's file name at run time."""
    origin: str = ""
    """The path to show for the file in a command line. Never absolute."""

    def redacted(self) -> "Repro":
        """Return a copy without credentials or the home path, safe to store and publish."""
        return replace(
            self, text=redact(self.text), title=redact(self.title), upstream=redact(self.upstream)
        )

    @property
    def packages(self) -> list[str]:
        return names_of(self.dependencies)

    @property
    def known_by_its_report(self) -> bool:
        """True if the bug is defined as whatever fails at the reported versions."""
        return bool(self.reported) and not (self.failure or self.only_prints or self.should_raise)

    def reported_elsewhere(self, platform: str) -> bool:
        return not platform.startswith(self.platform)

    def needs_newer(self, system: str) -> bool:
        """Tell whether this version of the reported operating system is too old to show the bug."""
        major = system.partition(".")[0]
        return (int(major) if major.isdigit() else 0) < self.platform_version

    @property
    def reported_system(self) -> str:
        name = system_name(self.platform)
        return f"{name} {self.platform_version}" if self.platform_version else name

    def default_python(self) -> str:
        return self.python or nearest_python(self.requires_python)

    def allows_python(self, python: str) -> bool:
        return allows_python(self.requires_python, python)

    def request(self, python: str | None = None, *, today: bool = False) -> Request:
        """Return a request for the repro's dependencies, with nothing pinned yet."""
        return Request(
            dependencies=tuple(sorted(self.dependencies)),
            python=python or self.default_python(),
            mode="today" if today or self.today else "dated",
        )

    def reported_request(self, python: str) -> Request:
        """Return a request with the reported versions as soft pins."""
        return replace(self.request(python), held=self.reported)
