"""The scripts that are written for a model: the whole, its pieces, a small repro, and the tasks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matrix.core import ecosystem
from matrix.core.job import Files
from matrix.core.store.keys import code_key
from matrix.core.utils.files import file_digest, read_text
from matrix.core.utils.syntax import docstring
from matrix.engine.subject import Subject
from matrix.subjects.model.entries import ModelEntry
from matrix.subjects.model.files import ModelFormat
from matrix.subjects.script.header import parse_header, written_header
from matrix.subjects.script.loading import kind_of_script, repro_of
from matrix.subjects.script.script import Script
from matrix.subjects.script.suite import Suite

if TYPE_CHECKING:
    import jinja2

INSIDE = Path(__file__).parent / "inside"
TIMEOUT = 1800
"""Seconds for a run. TVM builds with no schedule for the CPU, so a real model takes minutes."""

CachedFiles = Mapping[str, tuple[Path, str]]
"""A side file's name -> a folder on the shelf, and the file in it."""


@dataclass(frozen=True, kw_only=True)
class Route:
    """How a model gets to its back end."""

    kind: ModelFormat
    package: str
    dynamic: bool = False
    torch: str = ""

    def dependencies(self, *, cutting: bool = False) -> list[str]:
        reader = f"torch=={self.torch}" if self.kind == "pt2" else "onnx"
        alone = self.package == "onnxruntime" and not cutting
        return [self.package, "numpy", *([] if alone else [reader])]

    def header(self, *, cutting: bool = False) -> dict[str, Any]:
        """Loading a .pt2 file can run any code, so its scripts run in the sandbox."""
        return {"dependencies": self.dependencies(cutting=cutting), "sandbox": self.kind == "pt2"}


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What the reference says of the outputs, whose values are in a file."""

    by: str
    """The package that gave them."""
    inputs: dict[str, tuple[int, ...]]
    outputs: list[tuple[str, str]]
    """Each one's name, and what of it is to agree."""
    tolerance: float
    quantised: bool
    """The tolerance holds for an output as a whole, and not for each value."""
    by_value: bool
    disputed: bool
    """A second reference gives other values, which count as right too."""


@dataclass(frozen=True, kw_only=True)
class Written:
    """A piece as text."""

    choices: list[str]
    model: list[str]
    checks: list[str]


def whole(
    entry: ModelEntry, route: Route, files: CachedFiles, about: Expected, reference: str
) -> Subject:
    """`files` has the model first."""
    folder = f"{entry.name}_files"
    header = route.header() | {"timeout": TIMEOUT, "reference": reference}
    code = _render("whole", route=route, folder=folder, path=next(iter(files)), about=about)
    beside = {f"{folder}/{file}": place for file, place in files.items()}
    return _of_model(entry, header, code, beside, [INSIDE / "_compare.py"])


def unchecked(entry: ModelEntry, route: Route, reason: str) -> Subject:
    """With no reference, no release can be right or wrong."""
    header = {"dependencies": route.dependencies(), "reference": "none that can run it"}
    return _of_model(entry, header, _render("unchecked", reason=reason), {}, [])


def _of_model(
    entry: ModelEntry,
    header: Mapping[str, Any],
    code: str,
    files: CachedFiles,
    helpers: Iterable[Path],
) -> Subject:
    title = entry.title or f"The model {entry.name} through {entry.package}."
    made = _script(entry.name, header, title, code, files, helpers)
    return replace(made, repro=replace(made.repro, origin=entry.origin))


def pieces(name: str, route: Route, files: CachedFiles, about: Expected) -> Subject:
    header = {
        **route.header(cutting=True),
        "timeout": TIMEOUT,
        "suite": True,
        "unsupported": list(ecosystem.BACK_ENDS[route.package]),
    }
    text = _render("pieces", route=route, path=next(iter(files)), about=about)
    return _script(f"pieces of {name}", header, "", text, files, INSIDE.glob("*.py"))


def small(title: str, route: Route, written: Written) -> Subject:
    imports = [line for line in written.model if line.startswith(("import ", "from "))]
    text = _render(
        "small",
        route=route,
        imports=imports,
        model=[line for line in written.model if line not in imports],
        checks=written.checks,
        packed=any("b64decode" in line for line in (*written.model, *written.checks)),
        single=route.kind == "onnx" and not any("outputs[1]" in line for line in written.checks),
    )
    return _script("small", route.header(cutting=True), title, text, {}, [])


def task(name: str, module: str, dependencies: Sequence[str], files: CachedFiles) -> Subject:
    """One of the scripts that are `INSIDE`."""
    untrusted = any(file.endswith(".pt2") for file in files)
    header = {"dependencies": list(dependencies), "timeout": TIMEOUT, "sandbox": untrusted}
    return _script(name, header, "", read_text(INSIDE / module), files, INSIDE.glob("*.py"))


def _script(
    name: str,
    header: Mapping[str, Any],
    title: str,
    code: str,
    files: CachedFiles,
    helpers: Iterable[Path],
) -> Subject:
    """A file on the shelf is known by how it was made, so a random output changes no key."""
    beside = {path.name: path for path in sorted(helpers)}
    digests = {file: file_digest(path) for file, path in beside.items()}
    digests |= {file: f"{folder.name}/{inner}" for file, (folder, inner) in files.items()}
    text = written_header(header) + (f"{docstring(title)}\n\n" if title else "") + code
    fields = parse_header(text, name)
    kind = kind_of_script(fields)
    repro = repro_of(
        fields,
        kind=kind,
        name=name,
        text=text,
        code=code_key(code, digests, suite=kind == "suite"),
        title=title.partition("\n")[0],
    )
    return (Suite if kind == "suite" else Script)(
        repro=replace(repro, package=repro.packages[0]),
        files=Files(
            beside=beside | {file: folder / inner for file, (folder, inner) in files.items()},
            linked=frozenset(folder for folder, _ in files.values()),
        ),
    )


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(f"{template}.jinja").render(**values).lstrip()


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters.update(repr=repr)
    return made
