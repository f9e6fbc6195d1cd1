"""Read the user's project that `--with PATH` names. Its folder is never written to."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec
from packaging.dependency_groups import resolve_dependency_groups
from packaging.markers import Marker
from packaging.metadata import RawMetadata
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from matrix.core.lock import ProjectNeeds
from matrix.core.utils.files import read_text
from matrix.core.utils.toml_tables import parse_toml
from matrix.core.versions import applying
from matrix.envs.uv_config import PackageIndex, named_index
from matrix.envs.workspaces import workspace_members, workspace_root
from matrix.errors import InputError, suggest
from matrix.subjects.project.tree import Tree

_PATH = re.compile(r"(?P<path>[.~/][^;]*?|[^@;<>=]*/[^;]*?)(\[(?P<extras>[^\]/]*)\])?")
_TEST_GROUPS = ("test", "tests", "testing")
_EXTRA = re.compile(r'extra == "([^"]*)"')


class _Declared(msgspec.Struct, rename="kebab"):
    """The `[project]` table of pyproject.toml."""

    name: str = ""
    requires_python: str = ""
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}


class _Source(msgspec.Struct):
    """One entry of `[tool.uv.sources]`."""

    index: str = ""
    path: str = ""
    workspace: bool | str = False
    marker: str = ""
    extra: str = ""
    group: str = ""


class _Uv(msgspec.Struct, rename="kebab"):
    """The `[tool.uv]` table of pyproject.toml."""

    package: bool | None = None
    dev_dependencies: list[str] = []
    default_groups: list[str] | Literal["all"] = msgspec.field(default_factory=lambda: ["dev"])
    sources: dict[str, _Source | list[_Source]] = {}
    index: list[dict[str, Any]] = []
    override_dependencies: list[str] = []
    constraint_dependencies: list[str] = []
    exclude_dependencies: list[str] = []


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

    def __init__(self, given: str, trees: Callable[[Path], Tree]) -> None:
        """`trees` gives the tree that holds a folder."""
        match = _PATH.fullmatch(given)
        assert match
        path = Path(match["path"]).expanduser()
        self.given, self.folder = given, path.resolve()
        self.extras = [canonicalize_name(x) for x in re.findall(r"[\w.-]+", match["extras"] or "")]
        suffix = f"[{','.join(self.extras)}]" if self.extras else ""
        relative = os.path.relpath(self.folder)
        self.label = (relative if relative[0] == "." else f"./{relative}") + suffix
        """The project's path and extras as they are written on a command line."""
        if not path.is_dir():
            hint = (
                "pass its folder with --find-links" if path.suffix == ".whl" else "check the path"
            )
            raise InputError(f"--with {given} is no project's folder; {hint}")
        self._pyproject = own = _read(path)
        self._declared = own.project or _Declared()
        if not (own.project or own.build_system or (path / "setup.py").exists()):
            raise InputError(
                f"--with {given} is no project; give it a pyproject.toml with [project]"
            )
        self.workspace = workspace_root(self.folder) if own.project else self.folder
        self._root = own if self.workspace == self.folder else _read(self.workspace)
        self.tree = trees(self.workspace)

    @property
    def name(self) -> str:
        return canonicalize_name(self._declared.name or self.folder.name)

    @property
    def requires_python(self) -> str:
        return self._declared.requires_python

    @property
    def python(self) -> str:
        """The Python version in the project's `.python-version`, or "" if there is none."""
        paths = (folder / ".python-version" for folder in (self.folder, self.workspace))
        text = next(map(read_text, filter(Path.is_file, paths)), "")
        match = re.search(r"(?m)^[^#\n]*?(3\.(8|9|[1-9]\d))\b", text)
        return match[1] if match else ""

    @property
    def builds(self) -> bool:
        """Whether the project is built. An application, as `uv init` makes one, is not."""
        if (is_package := self._pyproject.tool.uv.package) is not None:
            return is_package
        return bool(self._pyproject.build_system or (self.folder / "setup.py").exists())

    @property
    def back_end(self) -> str:
        return str((self._pyproject.build_system or {}).get("build-backend", ""))

    @property
    def overrides(self) -> list[str]:
        """The requirements that replace all others on their packages. Only a root's count."""
        uv = self._root.tool.uv
        never = (f"{name}; python_version < '0'" for name in uv.exclude_dependencies)
        return [*uv.override_dependencies, *never]

    @property
    def constraints(self) -> list[str]:
        return self._root.tool.uv.constraint_dependencies

    def declared(self) -> RawMetadata:
        """Return the metadata that pyproject.toml declares, for a project that is not built."""
        optional = self._declared.optional_dependencies
        lines = list(self._declared.dependencies)
        for extra, texts in optional.items():
            for requirement in map(self._parsed, texts):
                before = f"({requirement.marker}) and " if requirement.marker else ""
                requirement.marker = Marker(f'{before}extra == "{canonicalize_name(extra)}"')
                lines.append(str(requirement))
        return RawMetadata(name=self.name, requires_dist=lines, provides_extra=list(optional))

    def needs(self, metadata: RawMetadata, *, named: bool) -> ProjectNeeds:
        """Return what the project needs at run time and, if the user `named` it, for its tests.

        Its tests get uv's default groups, and the first of `test`, `tests` and `testing` that is a
        group or an extra. `dev` stands in for those unless the default groups bring pytest.
        """
        name = canonicalize_name(metadata["name"])
        known = [canonicalize_name(each) for each in metadata.get("provides_extra", ())]
        if unknown := [extra for extra in self.extras if extra not in known]:
            extra = unknown[0]
            raise InputError(
                f"--with {self.given}: it has no extra {extra}; {suggest(extra, known)}"
            )
        names: list[str] = []
        if named:
            names += self._default_groups
            has_pytest = any(each.name.startswith("pytest") for each in self._in_groups(names))
            choices = _TEST_GROUPS if has_pytest else (*_TEST_GROUPS, "dev")
            names += [each for each in choices if each in self._groups or each in known][:1]
        parsed = list(map(self._parsed, metadata.get("requires_dist", ())))
        direct, _ = with_extras(name, parsed, set(self.extras))
        test_extras = {*names[len(self._default_groups) :]}
        with_tests, extras = with_extras(
            name, [*parsed, *self._in_groups(names)], {*self.extras, *test_extras}
        )
        return ProjectNeeds(
            name=name,
            direct=direct,
            for_tests=tuple(each for each in with_tests if each not in direct),
            extras=frozenset(extras),
            groups=tuple(dict.fromkeys(names)),
            named=named,
        )

    def source_of(self, name: str, needs: ProjectNeeds, python: str) -> Path | PackageIndex | None:
        """Return the folder, file or index that `[tool.uv.sources]` gives for a dependency."""
        for folder, source in self._sources(name):
            applies = (
                (not source.extra or canonicalize_name(source.extra) in needs.extras)
                and (not source.group or canonicalize_name(source.group) in needs.groups)
                and (not source.marker or applying([f"x; {source.marker}"], python))
            )
            if not applies:
                continue
            if source.path:
                return (folder / source.path).resolve()
            if found := self._members.get(name) if source.workspace else self._index(source.index):
                return found
            raise InputError(
                f"--with {self.given}: its {name} comes from no index and no folder; "
                "name that project's folder with another --with"
            )
        return None

    def _sources(self, name: str) -> Iterator[tuple[Path, _Source]]:
        """Yield a package's sources, each with its table's folder. A member's hide the root's."""
        for folder, pyproject in self._own_and_root:
            for key, given in pyproject.tool.uv.sources.items():
                if canonicalize_name(key) == name:
                    yield from (
                        (folder, x) for x in (given if isinstance(given, list) else [given])
                    )
                    return

    def _index(self, name: str) -> PackageIndex | None:
        tables = ((t, folder) for folder, each in self._own_and_root for t in each.tool.uv.index)
        return next((named_index(t, f) for t, f in tables if name and t.get("name") == name), None)

    @property
    def _own_and_root(self) -> list[tuple[Path, _PyProject]]:
        return [(self.folder, self._pyproject), (self.workspace, self._root)]

    @cached_property
    def _members(self) -> dict[str, Path]:
        declared = {folder: _read(folder).project for folder in workspace_members(self.workspace)}
        return {canonicalize_name(each.name): folder for folder, each in declared.items() if each}

    @cached_property
    def _default_groups(self) -> list[str]:
        own, wanted = _groups_in(self._pyproject), self._pyproject.tool.uv.default_groups
        return list(own if wanted == "all" else filter(own.__contains__, map(_normal, wanted)))

    @cached_property
    def _groups(self) -> dict[str, list[str | dict[str, str]]]:
        """The dependency groups. As in uv, a member may use those of its workspace's root."""
        return _groups_in(self._root) | _groups_in(self._pyproject)

    def _in_groups(self, names: Collection[str]) -> list[Requirement]:
        try:
            known = [name for name in names if name in self._groups]
            return list(map(self._parsed, resolve_dependency_groups(self._groups, *known)))
        except ExceptionGroup as errors:
            raise InputError(
                f"--with {self.given}: its dependency-groups are wrong: {errors.exceptions[0]}"
            ) from None

    def _parsed(self, text: str) -> Requirement:
        try:
            return Requirement(text)
        except InvalidRequirement:
            raise InputError(
                f"--with {self.given}: {text!r} is no requirement; correct it"
            ) from None


def _read(folder: Path) -> _PyProject:
    path = folder / "pyproject.toml"
    try:
        document = parse_toml(read_text(path), str(path)) if path.exists() else {}
        pyproject = msgspec.convert(document, _PyProject)
        SpecifierSet(pyproject.project.requires_python if pyproject.project else "")
    except (msgspec.ValidationError, InvalidSpecifier) as error:
        raise InputError(f"{path} is wrong: {error}; correct it") from None
    return pyproject


def _groups_in(pyproject: _PyProject) -> dict[str, list[str | dict[str, str]]]:
    groups = {_normal(name): members for name, members in pyproject.dependency_groups.items()}
    if legacy_dev := pyproject.tool.uv.dev_dependencies:
        groups["dev"] = [*groups.get("dev", ()), *legacy_dev]
    return groups


def _normal(name: str) -> str:
    return canonicalize_name(name)


def with_extras(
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
        return with_extras(name, requirements, extras | more)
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
