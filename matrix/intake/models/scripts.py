"""The scripts that are written for a model: the whole, its pieces, a small repro, and the jobs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matrix import ecosystem
from matrix.intake.header import parse_header, without_header, written_header
from matrix.intake.models.files import Kind
from matrix.model.repro import Repro, Runnable
from matrix.plumbing.files import file_digest, read_text
from matrix.plumbing.syntax import docstring
from matrix.store.keys import code_key

if TYPE_CHECKING:
    import jinja2

INSIDE = Path(__file__).parent / "inside"
TIMEOUT = 1800
"""Seconds for a run. TVM builds with no schedule for the CPU, so a real model takes minutes."""

Shelved = Mapping[str, tuple[Path, str]]
"""A side file's name -> a folder on the shelf, and the file in it."""


@dataclass(frozen=True, kw_only=True)
class Route:
    """How a model gets to its back end."""

    kind: Kind
    package: str
    dynamic: bool = False
    torch: str = ""

    def dependencies(self, *, cutting: bool = False) -> list[str]:
        reader = f"torch=={self.torch}" if self.kind == "pt2" else "onnx"
        alone = self.package == "onnxruntime" and not cutting
        return [self.package, "numpy", *([] if alone else [reader])]


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What the reference says of the outputs, whose values are in a file."""

    inputs: dict[str, tuple[int, ...]]
    outputs: list[tuple[str, str]]
    """Each one's name, and what of it is to agree."""
    tolerance: float


@dataclass(frozen=True, kw_only=True)
class Written:
    """A piece as text."""

    choices: list[str]
    model: list[str]
    checks: list[str]


def whole(
    name: str, title: str, route: Route, files: Shelved, about: Expected, reference: str
) -> Runnable:
    """`files` has the model first."""
    folder = f"{name}_files"
    header = {"dependencies": route.dependencies(), "timeout": TIMEOUT, "reference": reference}
    text = _render(
        "whole", title=title, route=route, folder=folder, path=next(iter(files)), about=about
    )
    beside = {f"{folder}/{file}": place for file, place in files.items()}
    return _runnable(name, written_header(header) + text, beside, [INSIDE / "_compare.py"])


def unchecked(name: str, title: str, route: Route, reason: str) -> Runnable:
    """With no reference, no release can be right or wrong."""
    header = {"dependencies": route.dependencies(), "reference": "none that can run it"}
    return _runnable(
        name, written_header(header) + _render("unchecked", title=title, reason=reason), {}
    )


def pieces(name: str, route: Route, files: Shelved, tolerance: float) -> Runnable:
    header = {
        "dependencies": route.dependencies(cutting=True),
        "timeout": TIMEOUT,
        "suite": True,
        "unsupported": list(ecosystem.BACK_ENDS[route.package]),
    }
    text = _render("pieces", route=route, path=next(iter(files)), tolerance=tolerance)
    return _runnable(f"pieces of {name}", written_header(header) + text, files, INSIDE.glob("*.py"))


def small(title: str, route: Route, written: Written) -> Runnable:
    imports = [line for line in written.model if line.startswith(("import ", "from "))]
    text = _render(
        "small",
        title=title,
        route=route,
        imports=imports,
        model=[line for line in written.model if line not in imports],
        checks=written.checks,
        packed=any("b64decode" in line for line in (*written.model, *written.checks)),
        single=route.kind == "onnx" and not any("outputs[1]" in line for line in written.checks),
    )
    header = {"dependencies": route.dependencies(cutting=True)}
    return _runnable("small", written_header(header) + text, {})


def job(name: str, module: str, dependencies: Sequence[str], files: Shelved) -> Runnable:
    """One of the scripts that are `INSIDE`."""
    header = written_header({"dependencies": list(dependencies), "timeout": TIMEOUT})
    return _runnable(name, header + read_text(INSIDE / module), files, INSIDE.glob("*.py"))


def _runnable(name: str, text: str, files: Shelved, helpers: Iterable[Path] = ()) -> Runnable:
    """A file on the shelf is known by how it was made, so a random output changes no key."""
    beside = {path.name: path for path in sorted(helpers)}
    digests = {file: file_digest(path) for file, path in beside.items()}
    digests |= {file: f"{folder.name}/{inner}" for file, (folder, inner) in files.items()}
    fields = parse_header(text, name)
    code = code_key(
        without_header(text).partition('"""\n')[2], digests, suite=fields.get("suite", False)
    )
    repro = Repro(name=name, text=text, code=code, **fields)
    return Runnable(
        repro=replace(repro, package=repro.packages[0]),
        side_files=beside | {file: folder / inner for file, (folder, inner) in files.items()},
        shelved=frozenset(folder for folder, _ in files.values()),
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
    made.filters.update(repr=repr, docstring=docstring)
    return made
