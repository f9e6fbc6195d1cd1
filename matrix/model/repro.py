"""A repro: a script, and what its header says about the bug."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from matrix.errors import InputError, suggest
from matrix.model.lock import Request
from matrix.model.measure import Measure
from matrix.model.versions import Versions, allows_python, names_of, nearest_python, system_name
from matrix.plumbing.redact import redact

DEFAULT_TIMEOUT = 300.0
INSTALLED = ".site-packages"
"""The side files in this folder are the user's project, as an installer would lay it out."""


@dataclass(frozen=True, kw_only=True)
class Repro:
    name: str
    text: str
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
    suite: bool = False
    unsupported: tuple[str, ...] = ()
    cases_from: str = ""
    """The package that ships a suite's tests. In two of its releases, a name may be two tests."""
    conditions: dict[str, str] = field(default_factory=dict)
    """The ending of some cases' names -> what holds in those cases."""
    reference: str = ""
    """For a model's script: what its outputs are compared with, and how closely."""
    measure: Measure | None = None
    pytest: bool = False
    tests: str = ""
    """In place of a script: what pytest is given, a folder or a node id. Each test is a case."""
    focus: tuple[str, ...] = ()
    """Those of the tests that a search or a cell is about. With none, it is about all."""
    new_tests: bool = False
    """Those fail wherever they run, so it is a pass where they are skipped or do not exist."""
    projects: tuple[str, ...] = ()
    """The user's own, as `--with` should name them. Never absolute paths."""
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

    def arguments(self, case: str | None) -> tuple[str, ...]:
        if case is None or self.tests:
            return ()
        if self.suite:
            return (case,)
        if case not in self.cases:
            raise InputError(f"{self.name} has no case {case!r}; {suggest(case, self.cases)}")
        return self.cases[case]

    @property
    def private(self) -> bool:
        """It holds the user's own project, whose files are neither stored nor published."""
        return bool(self.tests or self.projects)

    @property
    def staged(self) -> bool:
        """Its runs say which stage they have reached."""
        return self.suite or bool(self.reference)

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


@dataclass(frozen=True, kw_only=True)
class Runnable:
    """A repro whose files are at hand, or a command that stands in for one."""

    repro: Repro
    side_files: dict[str, Path] = field(default_factory=dict)
    """Path relative to the script -> the file."""
    shelved: frozenset[Path] = frozenset()
    """Folders of the cache that never change. Side files in them are linked, and not copied."""
    outside: tuple[Path, ...] = ()
    """The existing files and folders that the script names by absolute path."""
    generated: frozenset[str] = frozenset()
    """The side files that were made from public material alone, and so may be published."""
    command: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What its answer must be read with."""
    posted: bool = False
    """It comes from a report, so somebody has seen its bug."""
    inferred: bool = False
    """It has no header, so its dependencies come from its imports."""

    @property
    def handed(self) -> tuple[Path, ...]:
        """The user's paths that the repro may read even in the sandbox."""
        return *sorted(self.shelved), *([Path.cwd()] if self.command else ())

    def is_shelved(self, file: Path) -> bool:
        return not self.shelved.isdisjoint(file.parents)
