"""`--with PATH`: the user's projects become side files and dependencies of a repro."""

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
from matrix.subjects.project.selection import PYPROJECT, loose_modules, read_tests
from matrix.subjects.script.loading import origin, with_side_files


def split_paths(given: Iterable[str]) -> tuple[list[str], list[Requirement]]:
    """What `--with` names: projects, and requirements."""
    texts = list(given)
    wanted = [parse_requirement(text, "--with") for text in texts if not is_path(text)]
    if any(each.name == "python" for each in wanted):
        raise InputError("--with takes packages; choose the Python with --python X.Y")
    return list(filter(is_path, texts)), wanted


class Projects:
    def __init__(self, session: Session, paths: Sequence[str], python: str | None = None) -> None:
        self._session = session
        self._projects = [Project(path, session.store.folder) for path in paths]
        self.labels = tuple(each.label for each in self._projects)
        self._pythons = [each.requires_python for each in self._projects]
        self._usual = next((each.python for each in self._projects[:1]), "")
        self._python = python or self._usual or nearest_python(joined(*self._pythons, by=","))
        self._loose: list[Project] = []
        """Those with no wheel and no `src/`, whose modules stand at their top."""
        self._files: dict[str, Path] = {}
        self.needs: list[ProjectNeeds] = []
        for project in self._projects:  # it grows, by those that they take from a folder
            self.needs.append(needs := self._install(project))
            named = {each.name for each in self._projects}
            wanted = {_name(text) for text in (*needs.direct, *needs.for_tests)} - named
            found = (Project(path, session.store.folder) for path in project.neighbours(wanted))
            self._projects += [
                p for p in found if all(p.folder != q.folder for q in self._projects)
            ]

    def __bool__(self) -> bool:
        return bool(self._projects)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.needs]

    @property
    def direct(self) -> tuple[str, ...]:
        return self._from_index(text for each in self.needs for text in each.direct)

    @property
    def own_tests(self) -> str:
        """Where `--repro` names none."""
        folder = self._projects[0].folder
        usual = (folder / name for name in ("tests", "test"))
        return os.path.relpath(next(filter(Path.is_dir, usual), folder))

    def joined_to(self, subject: Subject) -> Subject:
        """The repro, able to import the projects."""
        if not self:
            return subject
        repro, beside = subject.repro, subject.files.beside
        own = self.needs[: len(self.labels)]
        for_tests = [text for each in own for text in each.for_tests if not Requirement(text).url]
        dependencies = self._from_index([*repro.dependencies, *self.direct, *for_tests])
        package = "" if repro.package in self.names else repro.package
        repro = replace(
            repro,
            dependencies=dependencies,
            package=package or next(iter(names_of(self.direct)), ""),
            requires_python=joined(repro.requires_python, *self._pythons, by=","),
            python=self._usual,
            private=True,
        )
        files = dict(self._files)
        for each in self._loose:  # its own tests find them where they stand
            at_home = any(f.is_relative_to(each.folder) for f in beside.values())
            if not (repro.kind == "tests" and at_home):
                files = loose_modules(each, self._session.store.folder) | files
        installed = {f"{INSTALLED}/{name}": file for name, file in files.items()}
        # A package that is taken along hides the built one, so it gets what the build added.
        made = {
            home + name: file
            for home in ("", "src/")
            for name, file in self._files.items()
            if f"{home}{name.partition('/')[0]}/__init__.py" in beside
        }
        return with_side_files(replace(subject, repro=repro), made | beside | installed)

    def tests(self, name: str, packages: Sequence[str]) -> Subject:
        """`packages` are those that the user named with them."""
        modules = {each.partition("/")[0].removesuffix(".py") for each in self._files}
        found = read_tests(name, self._projects, modules, self._session.store.folder)
        settings = Path(self._session.enter_context(tempfile.TemporaryDirectory()), PYPROJECT)
        settings.write_text(found.settings, encoding="utf-8")
        path, colons, node = name.partition("::")
        named = origin(Path(path)) + colons + node
        declared = {_name(text) for each in self.needs for text in (*each.direct, *each.for_tests)}
        repro = Repro(
            name=named if named != "." else Path.cwd().name,
            text="",
            kind="tests",
            details={"tests": found.target},
            private=True,
            origin=named,
            dependencies=tuple(
                each for each in (*(() if self else packages), "pytest") if each not in declared
            ),
            package=next(iter(packages), ""),
        )
        return with_side_files(Subject(repro=repro), {PYPROJECT: settings} | found.files)

    def _install(self, project: Project) -> ProjectNeeds:
        if not project.builds:
            self._files = (inside := project.under_src()) | self._files
            self._loose += [] if inside else [project]
            return project.needs(project.name, *project.declared())
        from matrix.subjects.project.wheel import build

        session = self._session
        built = build(
            project, self._python, session.environments.uv, session.artifacts, session.progress
        )
        self._files = built.files | self._files
        metadata = built.metadata
        self._pythons += [] if project.requires_python else [metadata.get("requires_python", "")]
        self._pythons += [] if built.portable else [f"=={self._python}.*"]
        return project.needs(
            canonicalize_name(metadata["name"]),
            metadata.get("requires_dist", ()),
            metadata.get("provides_extra", ()),
        )

    def _from_index(self, texts: Iterable[str]) -> tuple[str, ...]:
        where = f"--with {self._projects[0].given}" if self else ""
        others = (text for text in texts if _name(text) not in self.names)
        return tuple(dict.fromkeys(str(parse_requirement(text, where)) for text in others))


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)
