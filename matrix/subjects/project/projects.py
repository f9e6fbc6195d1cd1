"""Add the projects that `--with PATH` names to a repro, as data files and dependencies."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from matrix.core.lock import ProjectNeeds
from matrix.core.repro import INSTALLED, Repro
from matrix.core.utils.text import joined
from matrix.core.versions import names_of, nearest_python, parse_requirement
from matrix.engine.session import Session
from matrix.engine.subject import Subject
from matrix.envs.sources import ProjectSettings
from matrix.envs.uv_config import PackageIndex
from matrix.errors import InputError
from matrix.subjects.project.installs import ROOT, Install, install_project, install_wheel
from matrix.subjects.project.project import Project, is_path, with_extras
from matrix.subjects.project.selection import select_tests
from matrix.subjects.project.tree import Tree
from matrix.subjects.script.loading import origin, with_side_files

_SITECUSTOMIZE = Path(__file__).with_name("sitecustomize.py")
_WORKING_FOLDER = "@WORKING_FOLDER@"
"""What sitecustomize.py replaces in a template."""


class _Local(NamedTuple):
    """A package that is installed from this machine, and not from an index."""

    project: Project | None
    """None for a wheel."""
    install: Install
    needs: ProjectNeeds


def split_paths(given: Iterable[str]) -> tuple[list[str], list[Requirement]]:
    """Split the `--with` arguments into project paths and requirements."""
    texts = list(given)
    requirements = [parse_requirement(text, "--with") for text in texts if not is_path(text)]
    if any(each.name == "python" for each in requirements):
        raise InputError("--with takes packages; choose the Python with --python X.Y")
    return list(filter(is_path, texts)), requirements


class Projects:
    """The projects that the user named, installed, along with their local dependencies.

    From here on, the session resolves with the first project's uv settings.
    """

    def __init__(self, session: Session, paths: Sequence[str], python: str | None = None) -> None:
        self._session = session
        self._trees = cache(lambda folder: Tree(folder, session.store.folder))
        self._named = [Project(path, self._trees) for path in paths]
        self.labels = tuple(each.label for each in self._named)
        self._preferred_python = next((each.python for each in self._named[:1]), "")
        allowed = joined(*(each.requires_python for each in self._named), by=",")
        self.python = python or self._preferred_python or nearest_python(allowed)
        self._local: list[_Local] = []
        self._overrides: tuple[str, ...] = ()
        if self._named:
            self._install_all(self._named[0])

    def __bool__(self) -> bool:
        return bool(self._named)

    @property
    def needs(self) -> list[ProjectNeeds]:
        return [each.needs for each in self._local]

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.needs]

    @property
    def folder(self) -> Path:
        """The first project's folder."""
        return self._named[0].folder

    @property
    def direct(self) -> tuple[str, ...]:
        """The projects' run-time requirements, without those on each other."""
        return self._from_index(text for each in self.needs for text in each.direct)

    @property
    def default_tests(self) -> str:
        """The first project's test folder or else its root, which is the default for `--repro`."""
        usual = (self.folder / name for name in ("tests", "test"))
        return os.path.relpath(next(filter(Path.is_dir, usual), self.folder))

    def add_to(self, subject: Subject) -> Subject:
        """Return the subject with the files and dependencies needed to import the projects."""
        if not self:
            return subject
        repro = subject.repro
        for_tests = [t for needs in self.needs for t in needs.for_tests if not Requirement(t).url]
        package = "" if repro.package in self.names else repro.package
        repro = replace(
            repro,
            dependencies=self._from_index([*repro.dependencies, *self.direct, *for_tests]),
            package=package or next(iter(names_of(self.direct)), ""),
            requires_python=joined(repro.requires_python, *self._python_specifiers(), by=","),
            python=self._preferred_python,
            private=True,
        )
        return with_side_files(replace(subject, repro=repro), self._files(subject.files.beside))

    def tests(self, name: str, packages: Sequence[str]) -> Subject:
        """Return the subject that runs a test folder, file or node id with pytest.

        `packages` are the packages that the user named on the command line.
        """
        homes = [(each.workspace, each.tree) for each in self._named]
        selected = select_tests(name, homes, self._trees)
        path, colons, node = name.partition("::")
        label = origin(Path(path)) + colons + node
        declared = {_name(text) for each in self.needs for text in (*each.direct, *each.for_tests)}
        repro = Repro(
            name=label if label != "." else Path.cwd().name,
            text="",
            kind="tests",
            details={"tests": selected.target, "start": selected.start}
            | ({"project": self.names[0], "requires": list(self.direct)} if self else {}),
            private=True,
            origin=label,
            dependencies=tuple(
                each for each in (*(() if self else packages), "pytest") if each not in declared
            ),
            package=next(iter(packages), ""),
        )
        return with_side_files(Subject(repro=repro), selected.files)

    def _install_all(self, first: Project) -> None:
        """Install the projects and all that their uv sources take from this machine."""
        session, python = self._session, self.python
        session.use_project(first.workspace, ProjectSettings())
        self._local = [self._installed(each, named=True) for each in self._named]
        indexes: dict[str, PackageIndex] = {}
        for project, _, needs in self._local:  # The list grows as local dependencies are found.
            for wanted in map(Requirement, (*needs.direct, *needs.for_tests) if project else ()):
                name = canonicalize_name(wanted.name)
                if project and name not in self.names:
                    source = project.source_of(name, needs, python)
                    if isinstance(source, Path):
                        self._local.append(self._dependency(source, wanted))
                    elif source:
                        indexes.setdefault(name, source)
        self._overrides = self._checked(first.overrides)
        settings = ProjectSettings(
            indexes=indexes,
            overrides=self._overrides,
            constraints=self._checked(first.constraints),
            builds_sdists=True,
        )
        session.use_project(first.workspace, settings)

    def _installed(self, project: Project, *, named: bool) -> _Local:
        install = install_project(self._session, project, self.python)
        return _Local(project, install, project.needs(install.metadata, named=named))

    def _dependency(self, source: Path, wanted: Requirement) -> _Local:
        """Install a dependency from its folder or its wheel, with the extras that are wanted."""
        if not source.is_file():
            given = f"{source}[{','.join(sorted(wanted.extras))}]"
            return self._installed(Project(given, self._trees), named=False)
        name, install = _name(wanted.name), install_wheel(self._session, source, self.python)
        requirements = list(map(Requirement, install.metadata.get("requires_dist", ())))
        direct, extras = with_extras(name, requirements, set(map(_name, wanted.extras)))
        needs = ProjectNeeds(
            name=name, direct=direct, for_tests=(), extras=frozenset(extras), groups=(), named=False
        )
        return _Local(None, install, needs)

    def _python_specifiers(self) -> Iterator[str]:
        for project, install, _ in self._local:
            declared = project.requires_python if project else ""
            yield declared or install.metadata.get("requires_python", "")
            yield "" if install.portable else f"=={self.python}.*"

    def _files(self, beside: dict[str, Path]) -> dict[str, Path]:
        """Return a subject's data files, with the projects' trees and installs added.

        A tree that holds the subject's tests is the working folder. Others go beside the installs.
        """
        texts = Path(self._session.enter_context(tempfile.TemporaryDirectory()))
        files = beside | {f"{INSTALLED}/{_SITECUSTOMIZE.name}": _SITECUSTOMIZE}
        places: dict[Path, str] = {}
        for project, install, _ in self._local:
            files |= {f"{INSTALLED}/{name}": file for name, file in install.files.items()}
            if not project:
                continue
            tree = project.tree
            is_work = tree.files.items() <= beside.items()
            place = "" if is_work else f"{INSTALLED}/.trees/{len(places)}/"
            place = places.setdefault(tree.root, place)
            if install.templates:
                files |= {place + name: f for name, f in (tree.files | install.generated).items()}
            for name, text in install.templates.items():
                root = f"{_WORKING_FOLDER}/{place}".rstrip("/")
                (texts / name).write_text(text.replace(ROOT, root), encoding="utf-8")
                files[f"{INSTALLED}/{name}.template"] = texts / name
            # A source package among the data files shadows a built wheel's, so it must also get
            # the files that the build generated.
            files = {
                prefix + name: file
                for prefix in ("", "src/")
                for name, file in install.files.items()
                if f"{prefix}{name.partition('/')[0]}/__init__.py" in beside
            } | files
        return files

    def _from_index(self, texts: Iterable[str]) -> tuple[str, ...]:
        """Return the requirements on packages from an index, as the overrides leave them."""
        requirements = []
        for text in self._checked(texts):
            overrides = [each for each in self._overrides if _name(each) == _name(text)]
            requirements += overrides or [text]
        return tuple(dict.fromkeys(requirements))

    def _checked(self, texts: Iterable[str]) -> tuple[str, ...]:
        """Return the requirements in their normal form, without those on the local packages."""
        where = f"--with {self._named[0].given}" if self else ""
        return tuple(str(parse_requirement(t, where)) for t in texts if _name(t) not in self.names)


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)
