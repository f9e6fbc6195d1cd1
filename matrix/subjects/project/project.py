"""Read the user's project that `--with PATH` names. Its folder is never written to."""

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
_GENERATED = re.compile(r"__pycache__|node_modules|\.(git|hg|matrix|[nt]ox|\w+_cache)|.*\.egg-info")
_EXTRA = re.compile(r'extra == "([^"]*)"')


class _Declared(msgspec.Struct, rename="kebab"):
    """The `[project]` table of pyproject.toml."""

    name: str = ""
    requires_python: str = ""
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}


class _Uv(msgspec.Struct, rename="kebab"):
    """The `[tool.uv]` table of pyproject.toml."""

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
    """Tell whether a `--with` argument is a path, and not a requirement.

    >>> [is_path(each) for each in (".", ".[onnx]", "../lib", "libs/a", "numpy<2", "a @ http://b/c")]
    [True, True, True, True, False, False]
    """
    return bool(_PATH.fullmatch(given)) and "://" not in given


class Project:
    """A project's folder, with the extras that were asked for."""

    def __init__(self, given: str, store: Path) -> None:
        match = _PATH.fullmatch(given)
        assert match
        self.given, self._store = given, store.resolve()
        self.folder = Path(match["path"]).expanduser().resolve()
        self.extras = [canonicalize_name(x) for x in re.findall(r"[\w.-]+", match["extras"] or "")]
        suffix = f"[{','.join(self.extras)}]" if self.extras else ""
        relative = os.path.relpath(self.folder)
        self.label = (relative if relative[0] == "." else f"./{relative}") + suffix
        """The project's path and extras as they are written on a command line."""
        self._pyproject = self._read(Path(match["path"]).expanduser())
        self._declared = self._pyproject.project or _Declared()

    @property
    def name(self) -> str:
        return canonicalize_name(self._declared.name or self.folder.name)

    @property
    def requires_python(self) -> str:
        return self._declared.requires_python

    @property
    def python(self) -> str:
        """The Python version in the project's `.python-version`, or "" if there is none."""
        path = self.folder / ".python-version"
        match = re.search(
            r"(?m)^[^#\n]*?(3\.(8|9|[1-9]\d))\b", read_text(path) if path.is_file() else ""
        )
        return match[1] if match else ""

    @property
    def builds(self) -> bool:
        """Whether the project builds a wheel. An application, as `uv init` makes one, does not."""
        if (is_package := self._pyproject.tool.uv.package) is not None:
            return is_package
        return bool(self._pyproject.build_system or (self.folder / "setup.py").exists())

    @cached_property
    def sources(self) -> dict[str, Path]:
        """The project's source files by relative path.

        These are the files that git tracks or does not ignore, or all files if there is no
        repository. Caches and build leftovers are always left out.
        """
        git_files = listed_files(self.folder)
        paths = [self.folder / name for name in git_files] or self.folder.iterdir()
        return {self.relative(file): file for path in sorted(paths) for file in self.files(path)}

    def files(self, path: Path) -> Iterator[Path]:
        return files_at(path, self.folder, self._store)

    def relative(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def copy_to(self, folder: Path) -> Path:
        """Copy the sources into `folder`, and return the root of the copy.

        The git history comes along, since a build may derive the version from it.
        """
        tree = borrow_history(self.folder, folder)
        for name, file in self.sources.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, tree / name)
        return tree

    def src_layout_files(self) -> dict[str, Path]:
        """Return the files under `src/`, relative to it, unless `src/` is itself a package."""
        inside = {
            n.removeprefix("src/"): f for n, f in self.sources.items() if n.startswith("src/")
        }
        return {} if "__init__.py" in inside else inside

    def declared(self) -> tuple[list[str], list[str]]:
        """Return the requirements and the extras, in the form that a wheel's metadata has."""
        optional = self._declared.optional_dependencies
        lines = list(self._declared.dependencies)
        for extra, texts in optional.items():
            for requirement in map(self._parsed, texts):
                before = f"({requirement.marker}) and " if requirement.marker else ""
                requirement.marker = Marker(f'{before}extra == "{canonicalize_name(extra)}"')
                lines.append(str(requirement))
        return lines, list(optional)

    def path_dependencies(self, needed: Collection[str]) -> Iterator[str]:
        """Yield the folders of the `needed` packages that `[tool.uv.sources]` gives by path.

        A workspace, git or URL source is an error, since no index can supply it.
        """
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
        """Return what the project needs at run time and for its tests.

        `requirements` and the `offered` extras come from its metadata.
        """
        known = [canonicalize_name(each) for each in offered]
        if unknown := [extra for extra in self.extras if extra not in known]:
            extra = unknown[0]
            raise InputError(
                f"--with {self.given}: it has no extra {extra}; {suggest(extra, known)}"
            )
        parsed, groups = list(map(self._parsed, requirements)), self._groups()
        test_group = next((each for each in _TEST_GROUPS if each in groups or each in known), "")
        names = (test_group, *self._default_groups)
        group = [self._parsed(text) for each in names for text in groups.get(each, ())]
        direct, _ = _with_extras(name, parsed, set(self.extras))
        with_tests, extras = _with_extras(name, [*parsed, *group], {*self.extras, test_group})
        return ProjectNeeds(
            name=name,
            direct=direct,
            for_tests=tuple(each for each in with_tests if each not in direct),
            extras=frozenset(extras),
            groups=names,
        )

    @property
    def _default_groups(self) -> list[str]:
        named = self._pyproject.tool.uv.default_groups
        return list(self._pyproject.dependency_groups) if named == "all" else named

    def _groups(self) -> dict[str, tuple[str, ...]]:
        """Return the requirements of the test groups and of uv's default groups, by group name."""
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
        legacy_dev = self._pyproject.tool.uv.dev_dependencies
        return groups | ({"dev": (*groups.get("dev", ()), *legacy_dev)} if legacy_dev else {})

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
            hint = (
                "pass its folder with --find-links" if folder.suffix == ".whl" else "check the path"
            )
            raise InputError(f"--with {self.given} is no project's folder; {hint}")
        try:
            document = parse_toml(read_text(path), str(path)) if path.exists() else {}
            pyproject = msgspec.convert(document, _PyProject)
            SpecifierSet(pyproject.project.requires_python if pyproject.project else "")
        except (msgspec.ValidationError, InvalidSpecifier) as error:
            raise InputError(f"{path} is wrong: {error}; correct it") from None
        if not (pyproject.project or pyproject.build_system or (folder / "setup.py").exists()):
            raise InputError(
                f"--with {self.given} is no project; give it a pyproject.toml with [project]"
            )
        return pyproject


def files_at(path: Path, root: Path, store: Path) -> Iterator[Path]:
    """Yield the file `path`, or the files under it, except caches, environments and the store."""
    folders = [root / each for each in path.relative_to(root).parents][:-1]
    if not any(_is_generated(each, store) for each in folders):
        yield from _walk(path, store)


def _walk(path: Path, store: Path) -> Iterator[Path]:
    if _is_generated(path, store):
        return
    if path.is_file():
        yield path
    # A symlink to one of its own parents is skipped, since following it would never end.
    elif path.is_dir() and not path.parent.resolve().is_relative_to(path.resolve()):
        for each in sorted(path.iterdir()):
            yield from _walk(each, store)


def _is_generated(path: Path, store: Path) -> bool:
    """Tell whether a path is a tool's output, such as a cache or a virtual environment."""
    if path.parent.name == "build" and re.fullmatch(r"lib|(lib|bdist|temp)\..*", path.name):
        return True  # setuptools would pack these stale copies instead of the source.
    return (
        bool(_GENERATED.fullmatch(path.name))
        or path == store
        or os.path.exists(path / "pyvenv.cfg")
    )


def _with_extras(
    name: str, requirements: Collection[Requirement], extras: set[str]
) -> tuple[tuple[str, ...], set[str]]:
    """Return the requirements that apply with these extras, and all the extras that are active.

    An extra can activate others by requiring the project itself, as in `name[other]`.
    """
    chosen = [resolved for each in requirements if (resolved := _resolve_extras(each, extras))]
    self_references = [each for each in chosen if canonicalize_name(each.name) == name]
    if (
        more := {canonicalize_name(extra) for each in self_references for extra in each.extras}
        - extras
    ):
        return _with_extras(name, requirements, extras | more)
    return tuple(dict.fromkeys(str(each) for each in chosen if each not in self_references)), extras


def _resolve_extras(requirement: Requirement, extras: Collection[str]) -> Requirement | None:
    """Evaluate the `extra` part of a requirement's marker, and leave the rest of it as it is.

    Return None if the requirement belongs only to other extras.
    """
    marker = str(requirement.marker or "")
    named = [canonicalize_name(each) for each in _EXTRA.findall(marker)]
    if named and set(named).isdisjoint(extras):
        return None
    result = Requirement(str(requirement))
    # Markers have no literals for true and false, so these comparisons stand for them.
    truth: Mapping[bool, str] = {True: 'os_name != ""', False: 'os_name == ""'}
    has_other_variables = re.search(r"_\w", _EXTRA.sub("", marker))
    if has_other_variables:
        result.marker = Marker(
            _EXTRA.sub(lambda m: truth[canonicalize_name(m[1]) in extras], marker)
        )
    else:
        result.marker = None
    return result
