"""The user's own project, as `--with PATH` names it. Its folder is only ever read."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec
from packaging.dependency_groups import resolve_dependency_groups
from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from matrix.core.lock import ProjectNeeds
from matrix.core.utils.files import read_text
from matrix.core.utils.git import borrow_history, listed_files
from matrix.core.utils.toml_tables import parse_toml
from matrix.errors import InputError, suggest

_PATH = re.compile(r"(?P<path>[.~/][^;]*?|[^@;<>=]*/[^;]*?)(\[(?P<extras>[^\]/]*)\])?")
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_LEFT_BEHIND = re.compile(
    r"__pycache__|node_modules|\.(git|hg|matrix|[nt]ox|\w+_cache)|.*\.egg-info"
)
_EXTRA = re.compile(r'extra == "([^"]*)"')


class _Declared(msgspec.Struct, rename="kebab"):
    name: str = ""
    requires_python: str = ""
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}


class _Uv(msgspec.Struct, rename="kebab"):
    package: bool | None = None
    dev_dependencies: list[str] = []
    default_groups: list[str] | Literal["all"] = []
    sources: dict[str, dict[str, Any] | list[dict[str, Any]]] = {}


class _Tools(msgspec.Struct):
    uv: _Uv = msgspec.field(default_factory=_Uv)


class _PyProject(msgspec.Struct, rename="kebab"):
    project: _Declared | None = None
    build_system: dict[str, Any] | None = None
    dependency_groups: dict[str, list[str | dict[str, str]]] = {}
    tool: _Tools = msgspec.field(default_factory=_Tools)


def is_path(given: str) -> bool:
    """
    >>> [is_path(each) for each in (".", ".[onnx]", "../lib", "libs/a", "numpy<2", "a @ http://b/c")]
    [True, True, True, True, False, False]
    """
    return bool(_PATH.fullmatch(given)) and "://" not in given


class Project:
    def __init__(self, given: str, store: Path) -> None:
        found = _PATH.fullmatch(given)
        assert found
        self.given, self._store = given, store.resolve()
        self.folder = Path(found["path"]).expanduser().resolve()
        self.extras = [canonicalize_name(x) for x in re.findall(r"[\w.-]+", found["extras"] or "")]
        suffix = f"[{','.join(self.extras)}]" if self.extras else ""
        relative = os.path.relpath(self.folder)
        self.label = (relative if relative[0] == "." else f"./{relative}") + suffix
        """As a command should name it."""
        self._pyproject = self._read(Path(found["path"]).expanduser())
        self._declared = self._pyproject.project or _Declared()

    @property
    def name(self) -> str:
        return canonicalize_name(self._declared.name or self.folder.name)

    @property
    def requires_python(self) -> str:
        return self._declared.requires_python

    @property
    def python(self) -> str:
        """The one that its `.python-version` asks for, if any."""
        path = self.folder / ".python-version"
        found = re.search(
            r"(?m)^[^#\n]*?(3\.(8|9|[1-9]\d))\b", read_text(path) if path.is_file() else ""
        )
        return found[1] if found else ""

    @property
    def builds(self) -> bool:
        """An application, as `uv init` makes one, has no wheel."""
        told, system = self._pyproject.tool.uv.package, self._pyproject.build_system
        return bool(system or (self.folder / "setup.py").exists()) if told is None else told

    @cached_property
    def sources(self) -> dict[str, Path]:
        """What git tracks or would, or else all but what tools leave behind."""
        named = listed_files(self.folder)
        paths = [self.folder / name for name in named] or self.folder.iterdir()
        return {self.relative(file): file for path in sorted(paths) for file in self.files(path)}

    def files(self, path: Path) -> Iterator[Path]:
        return files_at(path, self.folder, self._store)

    def relative(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def copy_to(self, folder: Path) -> Path:
        """With its git history, from which a build may take the version."""
        tree = borrow_history(self.folder, folder)
        for name, file in self.sources.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, tree / name)
        return tree

    def under_src(self) -> dict[str, Path]:
        """Where that folder is no package itself, but holds them."""
        inside = {
            n.removeprefix("src/"): f for n, f in self.sources.items() if n.startswith("src/")
        }
        return {} if "__init__.py" in inside else inside

    def declared(self) -> tuple[list[str], list[str]]:
        """Its requirements and its extras, as a wheel's metadata would give them."""
        optional = self._declared.optional_dependencies
        lines = list(self._declared.dependencies)
        for extra, texts in optional.items():
            for each in map(self._parsed, texts):
                before = f"({each.marker}) and " if each.marker else ""
                each.marker = Marker(f'{before}extra == "{canonicalize_name(extra)}"')
                lines.append(str(each))
        return lines, list(optional)

    def neighbours(self, needed: Collection[str]) -> Iterator[str]:
        """The paths of those dependencies that uv would take from a folder, and not an index."""
        for name, sources in self._pyproject.tool.uv.sources.items():
            source = sources[0] if isinstance(sources, list) and sources else sources
            if canonicalize_name(name) in needed and isinstance(source, dict):
                if "path" in source:
                    yield str(self.folder / source["path"])
                elif source.keys() & {"workspace", "git", "url"}:
                    raise InputError(
                        f"--with {self.given}: its {name} comes from no index; "
                        "name that project's folder with another --with"
                    )

    def needs(self, name: str, requirements: Iterable[str], offered: Iterable[str]) -> ProjectNeeds:
        """`requirements` and the `offered` extras are those of its metadata."""
        known = [canonicalize_name(each) for each in offered]
        for extra in [extra for extra in self.extras if extra not in known]:
            raise InputError(
                f"--with {self.given}: it has no extra {extra}; {suggest(extra, known)}"
            )
        parsed, groups = list(map(self._parsed, requirements)), self._groups()
        chosen = next((each for each in _TEST_GROUPS if each in groups or each in known), "")
        names = (chosen, *self._default_groups)
        group = [self._parsed(text) for each in names for text in groups.get(each, ())]
        direct, _ = _with_extras(name, parsed, set(self.extras))
        every, extras = _with_extras(name, [*parsed, *group], {*self.extras, chosen})
        return ProjectNeeds(
            name=name,
            direct=direct,
            for_tests=tuple(each for each in every if each not in direct),
            extras=frozenset(extras),
            groups=names,
        )

    @property
    def _default_groups(self) -> list[str]:
        named = self._pyproject.tool.uv.default_groups
        return list(self._pyproject.dependency_groups) if named == "all" else named

    def _groups(self) -> dict[str, tuple[str, ...]]:
        table = self._pyproject.dependency_groups
        try:
            groups = {
                name: resolve_dependency_groups(table, name)
                for name in (*_TEST_GROUPS, *self._default_groups)
                if name in table
            }
        except ExceptionGroup as errors:
            raise InputError(
                f"--with {self.given}: its dependency-groups are wrong: {errors.exceptions[0]}"
            ) from None
        older = self._pyproject.tool.uv.dev_dependencies
        return groups | ({"dev": (*groups.get("dev", ()), *older)} if older else {})

    def _parsed(self, text: str) -> Requirement:
        try:
            return Requirement(text)
        except InvalidRequirement:
            raise InputError(
                f"--with {self.given}: {text!r} is no requirement; correct it"
            ) from None

    def _read(self, folder: Path) -> _PyProject:
        path = folder / "pyproject.toml"
        if not folder.is_dir():
            step = (
                "pass its folder with --find-links" if folder.suffix == ".whl" else "check the path"
            )
            raise InputError(f"--with {self.given} is no project's folder; {step}")
        try:
            document = parse_toml(read_text(path), str(path)) if path.exists() else {}
            found = msgspec.convert(document, _PyProject)
            SpecifierSet(found.project.requires_python if found.project else "")
        except (msgspec.ValidationError, InvalidSpecifier) as error:
            raise InputError(f"{path} is wrong: {error}; correct it") from None
        if not (found.project or found.build_system or (folder / "setup.py").exists()):
            raise InputError(
                f"--with {self.given} is no project; give it a pyproject.toml with [project]"
            )
        return found


def files_at(path: Path, root: Path, store: Path) -> Iterator[Path]:
    """It, or the files under it, but no cache, environment or stored result."""
    folders = [root / each for each in path.relative_to(root).parents][:-1]
    if not any(_is_left_behind(each, store) for each in folders):
        yield from _walk(path, store)


def _walk(path: Path, store: Path) -> Iterator[Path]:
    if _is_left_behind(path, store):
        return
    if path.is_file():
        yield path
    elif path.is_dir() and not path.parent.resolve().is_relative_to(path.resolve()):  # no loop
        for each in sorted(path.iterdir()):
            yield from _walk(each, store)


def _is_left_behind(path: Path, store: Path) -> bool:
    if path.parent.name == "build" and re.fullmatch(r"lib|(lib|bdist|temp)\..*", path.name):
        return True  # setuptools would pack its old copies in place of the source
    return (
        bool(_LEFT_BEHIND.fullmatch(path.name))
        or path == store
        or os.path.exists(path / "pyvenv.cfg")
    )


def _with_extras(
    name: str, requirements: Collection[Requirement], extras: set[str]
) -> tuple[tuple[str, ...], set[str]]:
    """Those that hold with these extras, and with the ones that they name in turn."""
    chosen = [found for each in requirements if (found := _under(each, extras))]
    own = [each for each in chosen if canonicalize_name(each.name) == name]
    if more := {canonicalize_name(extra) for each in own for extra in each.extras} - extras:
        return _with_extras(name, requirements, extras | more)
    return tuple(dict.fromkeys(str(each) for each in chosen if each not in own)), extras


def _under(requirement: Requirement, extras: Collection[str]) -> Requirement | None:
    """With what its marker says of extras settled, and what it says of the Python left open."""
    marker = str(requirement.marker or "")
    named = [canonicalize_name(each) for each in _EXTRA.findall(marker)]
    if named and set(named).isdisjoint(extras):
        return None
    settled = Requirement(str(requirement))
    truth: Mapping[bool, str] = {True: 'os_name != ""', False: 'os_name == ""'}
    if re.search(r"_\w", _EXTRA.sub("", marker)):
        settled.marker = Marker(
            _EXTRA.sub(lambda m: truth[canonicalize_name(m[1]) in extras], marker)
        )
    else:
        settled.marker = None
    return settled
