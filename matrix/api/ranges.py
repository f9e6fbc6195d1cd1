"""`matrix ranges`: test a project against the version ranges that it declares."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Unpack

from rich.text import Text

from matrix.api.selection import configured_project
from matrix.core.config import axis_version, positive
from matrix.core.versions import applying, names_of, package_name
from matrix.engine.runner import SubjectRunner
from matrix.engine.session import Options, Session, StrPath, texts
from matrix.errors import InputError, suggest
from matrix.subjects.loader import specialised
from matrix.subjects.project import range_text as wording
from matrix.subjects.project.floors import floor_edit, floor_lines, headline
from matrix.subjects.project.histories import TestSearches
from matrix.subjects.project.projects import Projects, split_paths
from matrix.subjects.project.ranges import Range, find_range
from matrix.subjects.project.selection import is_test_target


@dataclass(frozen=True, kw_only=True)
class Dependency:
    """The result for one of the project's direct dependencies."""

    package: str
    declared: str
    passing: str | None
    """A version specifier for the releases on which the tests pass."""
    wrong: bool
    """True if the declared range includes a release on which the tests fail."""


class Ranges:
    """The tested ranges of a project's dependencies. `str()` gives what the command prints."""

    def __init__(
        self, name: str, python: str, found: Sequence[Range], edit: str | None = None
    ) -> None:
        self._found = name, python, found
        self.edit: str | None = edit
        """With `floors`, the diff that corrects pyproject.toml, which may be empty."""
        self.dependencies: tuple[Dependency, ...] = tuple(
            Dependency(
                package=tested.package,
                declared=wording.declared(tested),
                passing=tested.passing or None,
                wrong=tested.wrong,
            )
            for tested in found
        )

    def json(self) -> str:
        if self.edit is None:
            return wording.ranges_json(*self._found)
        return wording.ranges_json(*self._found, answer=headline(self._found[2]), edit=self.edit)

    def __rich__(self) -> Text:
        if self.edit is None:
            return Text("\n").join(wording.range_lines(*self._found))
        return Text("\n").join(floor_lines(*self._found, self.edit))

    def __str__(self) -> str:
        return self.__rich__().plain


def ranges(
    repro: StrPath | None = None,
    *,
    requirements: Sequence[str] = (),
    packages: Sequence[str] = (),
    python: str | None = None,
    all: bool = False,
    floors: bool = False,
    timeout: float | None = None,
    **options: Unpack[Options],
) -> Ranges:
    """Test a project (by default the working folder's) on its dependencies' releases."""
    if all and floors:
        raise InputError("--all and --floors contradict each other; keep one")
    paths, extra = split_paths(texts(requirements))
    with Session(options) as session:
        if session.config.project and not paths:
            own, configured = configured_project(session)
            repro = repro or configured
            paths, extra = split_paths([*own, *texts(requirements)])
        python = python and axis_version("python", python, "--python")
        projects = Projects(session, paths or ["."], python)
        name = os.fspath(repro or projects.default_tests)
        if os.path.exists(name) and not is_test_target(name, with_project=True):
            raise InputError(f"{name} is no file of tests; name a folder, or a file like test_*.py")
        subject = specialised(projects.add_to(projects.tests(name, ())))
        limit = positive(timeout, "--timeout", 10**6) or subject.repro.timeout
        subject = replace(subject, repro=replace(subject.repro, timeout=limit))
        base = replace(
            subject.repro.request(python, today=True), extra=tuple(sorted(map(str, extra)))
        )
        if not subject.repro.allows_python(base.python):
            needed = subject.repro.requires_python
            raise InputError(f"the project needs Python {needed}; choose one with --python")
        tests = TestSearches(SubjectRunner(session, subject, base.python))
        chosen = _packages_to_test(texts(packages), applying(projects.direct, base.python))
        today = session.job_runner.locked(base)
        found = []
        for number, package in enumerate(chosen, start=1):
            session.progress(f"testing {package}, dependency {number} of {len(chosen)}")
            found.append(
                find_range(tests, today, package, projects.direct, every=all, floor_only=floors)
            )
    edit, path = None, projects.folder / "pyproject.toml"
    if floors:
        text = path.read_bytes().decode() if path.exists() else ""
        edit = floor_edit(os.path.relpath(path), text, base.python, found)
    return Ranges(projects.names[0], base.python, found, edit)


def _packages_to_test(given: Sequence[str], direct: Sequence[str]) -> list[str]:
    """Return the dependencies named with --package, or else all direct dependencies."""
    known = list(dict.fromkeys(names_of(direct)))
    if not known:
        raise InputError("the project declares no dependency; name an extra as in --with '.[onnx]'")
    chosen = [package_name(name, "--package") for name in given]
    for name in chosen:
        if name not in known:
            raise InputError(f"--package: {name} is no direct dependency; {suggest(name, known)}")
    return list(dict.fromkeys(chosen)) or known
