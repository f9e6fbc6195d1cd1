"""Find a script by its name, and read it with its header and data files."""

import ast
import dataclasses
import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from matrix.core import ecosystem
from matrix.core.job import Files
from matrix.core.repro import Repro
from matrix.core.store.keys import code_key
from matrix.core.utils import syntax
from matrix.core.utils.files import STDIN, file_digest, read_text, shipped
from matrix.core.versions import names_of
from matrix.engine.subject import Subject
from matrix.errors import InputError, suggest
from matrix.subjects.script import imports
from matrix.subjects.script.header import has_header, parse_header, without_header
from matrix.subjects.script.side_files import outside_paths, parse_script, side_files

AnySubject = TypeVar("AnySubject", bound=Subject)


def find(name: str, folder: Path = Path("repros")) -> Path:
    """Return the file that a name means: a path, a repro in `folder`, or else a bundled repro."""
    if name == STDIN or os.path.isfile(name):
        return Path(name)
    if found := among(name, folder):
        return found
    if os.path.isdir(name):
        raise InputError(f"{name} is a folder; name the script in it")
    names = [
        path.name
        for home in (Path(name).parent, *_repro_folders(folder))
        for path in scripts_in(home)
    ]
    hint = suggest(Path(name).name, names, "give the path of a script or a bug report")
    raise InputError(f"no such repro: {name}; {hint}")


def among(name: str, folder: Path) -> Path | None:
    """Return the repro of this name in `folder` or among the bundled repros, if there is one."""
    files = (home / f"{name}{ending}" for home in _repro_folders(folder) for ending in ("", ".py"))
    return next(filter(os.path.isfile, files), None)


def _repro_folders(folder: Path) -> list[Path]:
    return [home / sub for home in (folder, shipped("repros")) for sub in ("", "suites")]


def scripts_in(folder: Path) -> list[Path]:
    """Return the scripts in a folder. Files that start with `_` are helpers, and are left out."""
    return sorted(path for path in folder.glob("*.py") if not path.name.startswith(("_", ".")))


def is_script(path: Path, text: str) -> bool:
    """Tell whether a file is a script and not a report.

    A notebook's JSON is valid Python too, but it imports nothing.
    """
    return path.suffix.lower() == ".py" or (
        not syntax.error_message(text) and any(syntax.imports(syntax.parse(text)))
    )


def read_script(
    path: Path,
    given: Sequence[str] = (),
    *,
    pinned: Container[str] = (),
    infer: bool = True,
    text: str | None = None,
    made: Mapping[str, Path] | None = None,
) -> Subject:
    """Read the script at `path`, or treat `text` as if it were there.

    `given` are the packages that the user named. One that is `pinned` to a release is not the
    package to search. `made` are data files that were generated for the script. Without `infer`,
    the user supplies complete environments, so the imports need not be mapped to packages.
    """
    text = read_text(path) if text is None else text
    notes: list[str] = []
    fields = parse_header(text, str(path))
    tree = parse_script(text, str(path))
    if not tree.body:
        raise InputError(
            f"{path} holds no code; a repro is a script that fails when the bug is there"
        )
    data_files = side_files(path, tree, fields, [*given, *names_of(fields.get("dependencies", ()))])
    data_files = dict(sorted((data_files | dict(made or {})).items()))

    modules = {
        str(file): _source(file) for name, file in data_files.items() if name.endswith(".py")
    }
    if any(has_header(m) and parse_header(m, file).get("sandbox") for file, m in modules.items()):
        fields["sandbox"] = True  # The script would run an untrusted module.
    if back_end := fields.get("back_end"):
        if back_end not in data_files:
            raise InputError(f"{path}: back-end: it imports no {back_end} from its folder")
        refusals = parse_header(_source(data_files[back_end]), back_end).get("unsupported", ())
        fields["unsupported"] = [*fields.get("unsupported", ()), *refusals, ecosystem.UNSUPPORTED]
    trees = [
        tree,
        *(syntax.parse(source) for source in modules.values() if not syntax.error_message(source)),
    ]

    inferred = infer and "dependencies" not in fields
    if inferred:
        named = [*given, *filter(None, [fields.get("package")])]
        fields["dependencies"] = _infer_dependencies(path, tree, data_files, named, pinned)
    dependencies = tuple(fields.pop("dependencies", ()))
    pytest = not fields.get("suite") and syntax.is_pytest_file(tree)
    fields.setdefault("package", next(iter(names_of(dependencies)), ""))
    if pytest and "pytest" not in names_of(dependencies):
        dependencies += ("pytest",)

    if not pytest and not fields.get("suite") and (tests := syntax.uncalled_tests(tree)):
        notes.append(f"it ran as a script, which never calls {', '.join(tests)}")
    kind = kind_of_script(fields, pytest=pytest)
    repro = repro_of(
        fields,
        kind=kind,
        name=path.stem,
        text=text,
        code=_key(text, data_files, kind=kind),
        title=(ast.get_docstring(tree) or "").partition("\n")[0],
        dependencies=dependencies,
        filename=_filename(path, tree),
        origin=origin(path),
    )
    return Subject(
        repro=repro,
        files=Files(beside=data_files, outside=() if repro.sandbox else outside_paths(trees)),
        notes=tuple(notes),
        inferred=inferred,
    )


def _source(module: Path) -> str:
    return module.read_text(encoding="utf-8-sig", errors="replace")


def kind_of_script(header: Mapping[str, Any], *, pytest: bool = False) -> str:
    if header.get("suite"):
        return "suite"
    if header.get("reference"):
        return "model"
    return "pytest" if pytest else "script"


def repro_of(header: Mapping[str, Any], **more: Any) -> Repro:
    """Build a `Repro` from header values. Keys that only one kind reads go into its `details`."""
    shared = {field.name for field in dataclasses.fields(Repro)}
    details = {
        key: value for key, value in header.items() if key not in {*shared, "suite"} and value
    }
    return Repro(
        details=msgspec.json.decode(msgspec.json.encode(details)),
        **{key: value for key, value in header.items() if key in shared},
        **more,
    )


def with_side_files(subject: AnySubject, files: Mapping[str, Path]) -> AnySubject:
    """Return the subject with these data files in place of its own, and a store key to match."""
    repro, files = subject.repro, dict(sorted(files.items()))
    if repro.text:
        code = _key(repro.text, files, repro.kind)
    else:
        code = code_key(str(repro.details or repro.code), _digests(files), suite=False)
    return replace(
        subject, repro=replace(repro, code=code), files=replace(subject.files, beside=files)
    )


def _key(text: str, data_files: Mapping[str, Path], kind: str) -> str:
    return code_key(_code_of(text, syntax.parse(text)), _digests(data_files), suite=kind == "suite")


def _digests(files: Mapping[str, Path]) -> dict[str, str]:
    return {name: file_digest(file) for name, file in files.items()}


def _code_of(text: str, tree: ast.Module) -> str:
    """Return the text without its header and docstring, so that editing them reruns nothing."""
    lines = text.split("\n")
    first, rest = tree.body[0], tree.body[1:]
    if ast.get_docstring(tree) is not None and rest and rest[0].lineno != first.end_lineno:
        del lines[first.lineno - 1 : first.end_lineno]
    return without_header("\n".join(lines)).strip()


def _infer_dependencies(
    path: Path,
    tree: ast.Module,
    data_files: dict[str, Path],
    given: Sequence[str],
    pinned: Container[str],
) -> tuple[str, ...]:
    """Return the dependencies that the imports of the script and its local modules imply."""
    modules = {name: file for name, file in data_files.items() if name.endswith(".py")}
    trees = [tree, *(parse_script(read_text(file), str(file)) for file in modules.values())]
    local = {syntax.root(name.partition("/")[0]) for name in modules}
    packages = imports.known_packages(trees)
    imports.check_provided(
        str(path), imports.unknown_modules(trees, local), set(given) - set(packages)
    )
    return imports.in_search_order(packages, given, pinned)


def _filename(path: Path, tree: ast.Module) -> str:
    """Return the script's name, or `repro.py` if it is no module name or would shadow a module."""
    taken = set(map(syntax.root, imports.imported([tree]))) | set(ecosystem.IMPORTS)
    shadows = path.stem in taken or syntax.is_standard(path.stem)
    return (
        path.name if path.suffix == ".py" and "." not in path.stem and not shadows else "repro.py"
    )


def origin(path: Path) -> str:
    """Return the path to show: relative to the working folder or bundled repros, else the name."""
    for base in (Path.cwd(), shipped("repros")):
        if path.absolute().is_relative_to(base):
            return path.absolute().relative_to(base).as_posix()
    return path.name
