"""Find a script by its name, and read it with its header and side files."""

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
    """A path, else a file under `folder`, else one that the package ships."""
    if name == STDIN or os.path.isfile(name):
        return Path(name)
    if found := among(name, folder):
        return found
    if os.path.isdir(name):
        raise InputError(f"{name} is a folder; name the script in it")
    names = [
        path.name for home in (Path(name).parent, *_homes(folder)) for path in scripts_in(home)
    ]
    hint = suggest(Path(name).name, names, "give the path of a script or a bug report")
    raise InputError(f"no such repro: {name}; {hint}")


def among(name: str, folder: Path) -> Path | None:
    """The repro that goes by this name."""
    files = (home / f"{name}{ending}" for home in _homes(folder) for ending in ("", ".py"))
    return next(filter(os.path.isfile, files), None)


def _homes(folder: Path) -> list[Path]:
    return [home / sub for home in (folder, shipped("repros")) for sub in ("", "suites")]


def scripts_in(folder: Path) -> list[Path]:
    """Files that start with `_` are helpers of the others."""
    return sorted(path for path in folder.glob("*.py") if not path.name.startswith(("_", ".")))


def is_script(path: Path, text: str) -> bool:
    """And not a report. A notebook is valid Python too, but imports nothing."""
    return path.suffix.lower() == ".py" or (
        not syntax.fault(text) and any(syntax.imports(syntax.parse(text)))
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
    """Read a script, or take this `text` as if it stood there, with the files `made` for it.

    `given` are packages that the user named with it. Those that are `pinned` to one release are
    not what it is about. Without `infer`, it is to run in environments that are given whole, so
    its imports need not be known.
    """
    text = read_text(path) if text is None else text
    notes: list[str] = []
    fields = parse_header(text, str(path))
    tree = parse_script(text, str(path))
    if not tree.body:
        raise InputError(
            f"{path} holds no code; a repro is a script that fails when the bug is there"
        )
    beside = side_files(path, tree, fields, [*given, *names_of(fields.get("dependencies", ()))])
    beside = dict(sorted((beside | dict(made or {})).items()))

    modules = {str(file): _source(file) for name, file in beside.items() if name.endswith(".py")}
    if any(has_header(m) and parse_header(m, file).get("sandbox") for file, m in modules.items()):
        fields["sandbox"] = True  # It would run a stranger's module.
    trees = [tree, *(syntax.parse(each) for each in modules.values() if not syntax.fault(each))]

    inferred = infer and "dependencies" not in fields
    if inferred:
        named = [*given, *filter(None, [fields.get("package")])]
        fields["dependencies"] = _infer(path, tree, beside, named, pinned)
    dependencies = tuple(fields.pop("dependencies", ()))
    pytest = not fields.get("suite") and syntax.is_pytest_file(tree)
    fields.setdefault("package", next(iter(names_of(dependencies)), ""))
    if pytest and "pytest" not in names_of(dependencies):
        dependencies += ("pytest",)

    if not pytest and (tests := [] if fields.get("suite") else syntax.uncalled_tests(tree)):
        notes.append(f"it ran as a script, which never calls {', '.join(tests)}")
    kind = kind_of_script(fields, pytest=pytest)
    repro = repro_of(
        fields,
        kind=kind,
        name=path.stem,
        text=text,
        code=_key(text, beside, kind=kind),
        title=(ast.get_docstring(tree) or "").partition("\n")[0],
        dependencies=dependencies,
        filename=_filename(path, tree),
        origin=origin(path),
    )
    return Subject(
        repro=repro,
        files=Files(beside=beside, outside=() if repro.sandbox else outside_paths(trees)),
        notes=tuple(notes),
        inferred=inferred,
    )


def _source(module: Path) -> str:
    return module.read_text(encoding="utf-8-sig", errors="replace")


def kind_of_script(header: Mapping[str, Any], *, pytest: bool = False) -> str:
    if header.get("suite"):
        return "suite"
    return "model" if header.get("reference") else "pytest" if pytest else "script"


def repro_of(header: Mapping[str, Any], **more: Any) -> Repro:
    """Make a repro of a header's values. Those that only one kind reads become its `details`."""
    shared = {each.name for each in dataclasses.fields(Repro)}
    details = {
        key: value for key, value in header.items() if key not in {*shared, "suite"} and value
    }
    return Repro(
        details=msgspec.json.decode(msgspec.json.encode(details)),
        **{key: value for key, value in header.items() if key in shared},
        **more,
    )


def with_side_files(subject: AnySubject, files: Mapping[str, Path]) -> AnySubject:
    """Return the subject with these side files in place of its own, and with a key to match."""
    repro, files = subject.repro, dict(sorted(files.items()))
    if repro.text:
        code = _key(repro.text, files, repro.kind)
    else:
        code = code_key(repro.details.get("tests") or repro.code, _digests(files), suite=False)
    return replace(
        subject, repro=replace(repro, code=code), files=replace(subject.files, beside=files)
    )


def _key(text: str, beside: Mapping[str, Path], kind: str) -> str:
    return code_key(_code_of(text, syntax.parse(text)), _digests(beside), suite=kind == "suite")


def _digests(files: Mapping[str, Path]) -> dict[str, str]:
    return {name: file_digest(file) for name, file in files.items()}


def _code_of(text: str, tree: ast.Module) -> str:
    """The text without its header and docstring, so that editing those reruns nothing."""
    lines = text.split("\n")
    first, rest = tree.body[0], tree.body[1:]
    if ast.get_docstring(tree) is not None and rest and rest[0].lineno != first.end_lineno:
        del lines[first.lineno - 1 : first.end_lineno]
    return without_header("\n".join(lines)).strip()


def _infer(
    path: Path,
    tree: ast.Module,
    beside: dict[str, Path],
    given: Sequence[str],
    pinned: Container[str],
) -> tuple[str, ...]:
    modules = {name: file for name, file in beside.items() if name.endswith(".py")}
    trees = [tree, *(parse_script(read_text(file), str(file)) for file in modules.values())]
    local = {syntax.root(name.partition("/")[0]) for name in modules}
    packages = imports.from_table(trees)
    imports.check_provided(
        str(path), imports.outside_table(trees, local), set(given) - set(packages)
    )
    return imports.in_order(packages, given, pinned)


def _filename(path: Path, tree: ast.Module) -> str:
    """Its own name, unless that is no module's or would shadow one."""
    taken = set(map(syntax.root, imports.imported([tree]))) | set(ecosystem.IMPORTS)
    shadows = path.stem in taken or syntax.is_standard(path.stem)
    return (
        path.name if path.suffix == ".py" and "." not in path.stem and not shadows else "repro.py"
    )


def origin(path: Path) -> str:
    for base in (Path.cwd(), shipped("repros")):
        if path.absolute().is_relative_to(base):
            return path.absolute().relative_to(base).as_posix()
    return path.name
