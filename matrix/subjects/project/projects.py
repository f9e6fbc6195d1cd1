"""Add the projects that `--with PATH` names to a repro, as data files and dependencies."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from matrix.core.lock import ProjectNeeds
from matrix.core.repro import INSTALLED, Repro
from matrix.core.utils.text import joined
from matrix.core.versions import names_of, nearest_python, parse_requirement
from matrix.engine.session import Session
from matrix.engine.subject import Subject
from matrix.errors import InputError
from matrix.subjects.project.project import Project, is_path
from matrix.subjects.project.selection import PYPROJECT, flat_layout_files, read_tests
from matrix.subjects.script.loading import origin, with_side_files


def split_paths(given: Iterable[str]) -> tuple[list[str], list[Requirement]]:
    """Split the `--with` arguments into project paths and requirements."""
    texts = list(given)
    requirements = [parse_requirement(text, "--with") for text in texts if not is_path(text)]
    if any(each.name == "python" for each in requirements):
        raise InputError("--with takes packages; choose the Python with --python X.Y")
    return list(filter(is_path, texts)), requirements


class Projects:
    """The projects that the user named, built, along with those that they depend on by path."""

    def __init__(self, session: Session, paths: Sequence[str], python: str | None = None) -> None:
        self._session = session
        self._projects = [Project(path, session.store.folder) for path in paths]
        self.labels = tuple(each.label for each in self._projects)
        self._python_specifiers = [each.requires_python for each in self._projects]
        self._preferred_python = next((each.python for each in self._projects[:1]), "")
        self._python = (
            python
            or self._preferred_python
            or nearest_python(joined(*self._python_specifiers, by=","))
        )
        self._flat_projects: list[Project] = []
        """The projects with no wheel and no `src/`, whose modules are in their root folder."""
        self._files: dict[str, Path] = {}
        self.needs: list[ProjectNeeds] = []
        for project in self._projects:  # The list grows as path dependencies are found.
            self.needs.append(needs := self._install(project))
            named = {each.name for each in self._projects}
            wanted = {_name(text) for text in (*needs.direct, *needs.for_tests)} - named
            dependencies = (
                Project(path, session.store.folder) for path in project.path_dependencies(wanted)
            )
            self._projects += [
                p for p in dependencies if all(p.folder != q.folder for q in self._projects)
            ]

    def __bool__(self) -> bool:
        return bool(self._projects)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.needs]

    @property
    def direct(self) -> tuple[str, ...]:
        """The projects' run-time requirements, without those on each other."""
        return self._from_index(text for each in self.needs for text in each.direct)

    @property
    def default_tests(self) -> str:
        """The first project's test folder or else its root, which is the default for `--repro`."""
        folder = self._projects[0].folder
        usual = (folder / name for name in ("tests", "test"))
        return os.path.relpath(next(filter(Path.is_dir, usual), folder))

    def add_to(self, subject: Subject) -> Subject:
        """Return the subject with the files and dependencies needed to import the projects."""
        if not self:
            return subject
        repro, data_files = subject.repro, subject.files.beside
        named_needs = self.needs[: len(self.labels)]
        for_tests = [
            text for needs in named_needs for text in needs.for_tests if not Requirement(text).url
        ]
        dependencies = self._from_index([*repro.dependencies, *self.direct, *for_tests])
        package = "" if repro.package in self.names else repro.package
        repro = replace(
            repro,
            dependencies=dependencies,
            package=package or next(iter(names_of(self.direct)), ""),
            requires_python=joined(repro.requires_python, *self._python_specifiers, by=","),
            python=self._preferred_python,
            private=True,
        )
        files = dict(self._files)
        for project in self._flat_projects:
            # A project's own tests import its modules from their original place.
            is_in_project = any(f.is_relative_to(project.folder) for f in data_files.values())
            if not (repro.kind == "tests" and is_in_project):
                files = flat_layout_files(project, self._session.store.folder) | files
        installed = {f"{INSTALLED}/{name}": file for name, file in files.items()}
        # A source package among the data files shadows the built one, so it must also get the
        # files that the build generated.
        built_files = {
            prefix + name: file
            for prefix in ("", "src/")
            for name, file in self._files.items()
            if f"{prefix}{name.partition('/')[0]}/__init__.py" in data_files
        }
        return with_side_files(replace(subject, repro=repro), built_files | data_files | installed)

    def tests(self, name: str, packages: Sequence[str]) -> Subject:
        """Return the subject that runs a test folder, file or node id with pytest.

        `packages` are the packages that the user named on the command line.
        """
        modules = {each.partition("/")[0].removesuffix(".py") for each in self._files}
        selected = read_tests(name, self._projects, modules, self._session.store.folder)
        settings = Path(self._session.enter_context(tempfile.TemporaryDirectory()), PYPROJECT)
        settings.write_text(selected.settings, encoding="utf-8")
        path, colons, node = name.partition("::")
        label = origin(Path(path)) + colons + node
        declared = {_name(text) for each in self.needs for text in (*each.direct, *each.for_tests)}
        repro = Repro(
            name=label if label != "." else Path.cwd().name,
            text="",
            kind="tests",
            details={"tests": selected.target},
            private=True,
            origin=label,
            dependencies=tuple(
                each for each in (*(() if self else packages), "pytest") if each not in declared
            ),
            package=next(iter(packages), ""),
        )
        return with_side_files(Subject(repro=repro), {PYPROJECT: settings} | selected.files)

    def _install(self, project: Project) -> ProjectNeeds:
        """Collect a project's importable files, building it if it has a wheel. Return its needs."""
        if not project.builds:
            src_files = project.src_layout_files()
            self._files = src_files | self._files
            if not src_files:
                self._flat_projects.append(project)
            return project.needs(project.name, *project.declared())
        from matrix.subjects.project.wheel import build

        session = self._session
        built = build(
            project, self._python, session.environments.uv, session.artifacts, session.progress
        )
        self._files = built.files | self._files
        metadata = built.metadata
        if not project.requires_python:
            self._python_specifiers.append(metadata.get("requires_python", ""))
        if not built.portable:
            self._python_specifiers.append(f"=={self._python}.*")
        return project.needs(
            canonicalize_name(metadata["name"]),
            metadata.get("requires_dist", ()),
            metadata.get("provides_extra", ()),
        )

    def _from_index(self, texts: Iterable[str]) -> tuple[str, ...]:
        """Return the requirements without duplicates, and without those on the projects."""
        where = f"--with {self._projects[0].given}" if self else ""
        others = (text for text in texts if _name(text) not in self.names)
        return tuple(dict.fromkeys(str(parse_requirement(text, where)) for text in others))


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)
