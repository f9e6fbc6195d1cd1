"""A job: everything that is needed to run a subject once, in any environment and on any machine."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from matrix.core.observation import LIST_CASES, Observation
from matrix.core.repro import INSTALLED, Repro

LOADING_TIMEOUT = 600.0
"""Seconds for a module to load and list its cases."""
MOST_RUNS = 200
"""The default budget of runs for one build, where its runs disagree."""
CASE_CHUNKS = 32
"""The cases of one module are run and stored in so many groups."""

Role = Literal[
    "failure", "unsupported", "should-raise", "fail-if-output", "pass-if-output", "measure"
]
"""What a pattern is for, which decides the text that it is searched in."""


@dataclass(frozen=True, kw_only=True)
class Files:
    """The files that a subject needs besides its script."""

    beside: dict[str, Path] = field(default_factory=dict)
    """The side files: each path relative to the script, and the file to put there."""
    linked: frozenset[Path] = frozenset()
    """Folders of the cache that never change. Side files in them are linked, and not copied."""
    outside: tuple[Path, ...] = ()
    """The existing files and folders that the script names by absolute path."""
    generated: frozenset[str] = frozenset()
    """The side files that were made from public material alone, and so may be published."""

    @property
    def has_packages(self) -> bool:
        """Tell whether some of them stand for installed packages, as a user's project does."""
        return any(name.startswith(INSTALLED) for name in self.beside)

    def is_linked(self, file: Path) -> bool:
        return not self.linked.isdisjoint(file.parents)


@dataclass(frozen=True, kw_only=True)
class Preload:
    """What a fork server may import for a job before it forks."""

    modules: tuple[str, ...] = ()
    """Dotted names, each after its parents. The last part of one may be a mere attribute."""
    warm: tuple[str, ...] = ()
    """Modules that the packages would import on first use."""
    whole: str = ""
    """The code digest of a script that is itself loaded, as a module with cases is."""

    @property
    def family(self) -> tuple[object, ...]:
        """Equal for jobs that can share a server: the same packages, in the same order."""
        return tuple(name for name in self.modules if "." not in name), self.warm, self.whole


@dataclass(frozen=True, kw_only=True)
class Job:
    repro: Repro
    files: Files = field(default_factory=Files)
    arguments: tuple[str, ...] = ()

    entry: Literal["main", "pytest", "case"] = "main"
    """How the script is started: as `__main__`, under pytest, or by a call of its `run(case)`."""
    command: tuple[str, ...] = ()
    """A command to run in the user's folder, in place of a script. Its runs are never stored."""
    driver: str = ""
    """A program of ours to run in place of a script, by its path in this package. It reports on
    many tests, and applies the time limit to each."""
    variables: tuple[tuple[str, str], ...] = ()
    preload: Preload | None = None
    """None if it must have a fresh process."""
    timeout: float
    loading: float = 0.0
    """Seconds that a fresh process may take to load the script, on top of `timeout`."""

    patterns: tuple[tuple[Role, str], ...] = ()
    """Those that its verdict depends on. They are searched for before secrets are redacted."""
    prints_stages: bool = False
    """The script says which stage it has reached by printing `stage: NAME`."""
    timed: bool = False
    """Its time or memory matters, so it runs without the checks that cost either."""

    repeat: int = 1
    at_least: int = 1
    """How many independent runs are wanted, if that is more than `repeat`."""
    alone: bool = False
    """Nothing else of ours may run beside it."""
    out: Path | None = None
    """The folder that gets the files which it writes into `out/`."""
    then: Callable[[Observation], list["Job"]] | None = None
    """Gives the jobs that follow from its result, as cases follow from their listing."""

    @property
    def can_run_remotely(self) -> bool:
        """False for a measurement, and for a job that needs this machine's own files."""
        return not (self.alone or self.command or self.files.outside or self.out)

    @property
    def lists_cases(self) -> bool:
        return self.entry == "case" and self.arguments == LIST_CASES

    @property
    def readable(self) -> tuple[Path, ...]:
        """The user's paths that it may read even in the sandbox."""
        return *sorted(self.files.linked), *([Path.cwd()] if self.command else ())

    @property
    def server_needs(self) -> tuple[object, ...]:
        """Equal for jobs that get the same variables and the same sandbox."""
        environment = self.variables, self.timed, self.files.has_packages
        return *environment, self.repro.sandbox, self.readable, self.driver

    @property
    def chunk(self) -> tuple[object, ...]:
        """Equal for jobs that are locked together and stored in one file.

        A case's chunk depends on its name alone, so that two processes agree on it.
        """
        if self.entry == "case":
            return self.repro.code, zlib.crc32(self.arguments[0].encode()) % CASE_CHUNKS
        return self.repro.code, self.arguments
