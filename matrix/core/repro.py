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
    """Names the class of `Subject` that knows how to run it and to read its results."""
    details: dict[str, Any] = field(default_factory=dict)
    """What only that class reads, as JSON."""
    code: str = ""
    """A digest of the code and side files. The header and the docstring are no part of it."""
    title: str = ""
    dependencies: tuple[str, ...] = ()
    requires_python: str = ""
    python: str = ""
    """The one to take where none is asked for, as a project's `.python-version` names it."""
    package: str = ""
    upstream: str = ""
    reported: Versions = field(default_factory=dict)
    failure: tuple[str, ...] = ()
    fail_if_output: str = ""
    pass_if_output: str = ""
    only_prints: bool = False
    """The bug shows in its output alone, so an exception is another failure."""
    cases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    timeout: float = DEFAULT_TIMEOUT
    repeat: int = 1
    """Runs in each lock, for a bug that does not show every time."""
    tags: tuple[str, ...] = ()
    platform: str = ""
    """Where the bug was reported, if a pass elsewhere says nothing about it."""
    platform_version: int = 0
    """The oldest release of that system on which the bug can show."""
    today: bool = False
    fork: bool = True
    sandbox: bool = False
    """Its code is a stranger's, so it runs in the sandbox unless --no-sandbox is given."""
    files: tuple[str, ...] = ()
    public: tuple[str, ...] = ()
    """Patterns of the side files that may be published although git does not track them."""
    outputs: tuple[str, ...] = ()
    """Files beside it that it was seen to write, and that are therefore not taken along."""
    private: bool = False
    """It holds the user's own project, whose files are neither stored nor published."""
    filename: str = "repro.py"
    """What it is called when it runs."""
    origin: str = ""
    """The file as a command should name it. Never an absolute path."""

    def redacted(self) -> "Repro":
        """As it may be stored and published."""
        return replace(
            self, text=redact(self.text), title=redact(self.title), upstream=redact(self.upstream)
        )

    @property
    def packages(self) -> list[str]:
        return names_of(self.dependencies)

    @property
    def known_by_its_report(self) -> bool:
        """Whatever fails at the reported versions counts as the bug."""
        return bool(self.reported) and not self.failure and not self.only_prints

    def reported_elsewhere(self, platform: str) -> bool:
        return not platform.startswith(self.platform)

    def needs_newer(self, system: str) -> bool:
        """Whether a run on this release of the reported system cannot show the bug."""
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
        """The repro's dependencies with nothing pinned yet."""
        return Request(
            dependencies=tuple(sorted(self.dependencies)),
            python=python or self.default_python(),
            mode="today" if today or self.today else "dated",
        )

    def reported_request(self, python: str) -> Request:
        return replace(self.request(python), held=self.reported)
