"""Generate a model's scripts: the whole-model test, the subgraph suite, a small repro and tasks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matrix.core.job import Files
from matrix.core.store.keys import code_key
from matrix.core.utils.files import file_digest, read_text, shipped
from matrix.core.utils.syntax import docstring
from matrix.core.versions import names_of
from matrix.engine.subject import Subject
from matrix.subjects.model.back_end import MODULE, BackEnd
from matrix.subjects.model.entries import ModelEntry
from matrix.subjects.model.files import ModelFormat
from matrix.subjects.script.header import parse_header, written_header
from matrix.subjects.script.loading import kind_of_script, repro_of
from matrix.subjects.script.script import Script
from matrix.subjects.script.suite import Suite

if TYPE_CHECKING:
    import jinja2

INSIDE = Path(__file__).parent / "inside"
OPERATOR_SUITE = "onnx_ops"
"""The `--repro` that means ONNX's node tests through whichever back ends are named."""
TIMEOUT = 1800
"""The time limit of one run, in seconds.

TVM compiles for the CPU without a schedule, so a real model takes minutes.
"""

CachedFiles = Mapping[str, tuple[Path, str]]
"""Maps a data file's name to a folder in the artifact cache and the file's path in that folder."""


@dataclass(frozen=True, kw_only=True)
class Route:
    """The model's format, the back end that runs it, and how the back end is to load it."""

    kind: ModelFormat
    back_end: BackEnd
    dynamic: bool = False
    torch: str = ""

    @property
    def package(self) -> str:
        return self.back_end.package

    @property
    def reads_file(self) -> bool:
        """Whether the back end opens a whole model itself, which then needs no onnx."""
        return self.kind == "onnx" and "load_file" in self.back_end.functions

    @property
    def shapes(self) -> str:
        """The Python expression for the sizes that the back end is told."""
        return "None" if self.dynamic else "{name: list(x.shape) for name, x in inputs.items()}"

    def dependencies(self, *, edits_graph: bool = False) -> list[str]:
        """Return a script's requirements. `edits_graph` says that it builds or extracts a graph."""
        reader = f"torch=={self.torch}" if self.kind == "pt2" else "onnx"
        own = sorted(self.back_end.dependencies, key=lambda x: names_of([x]) != [self.package])
        more = ["numpy", *([] if self.reads_file and not edits_graph else [reader])]
        return [*own, *(each for each in more if each not in names_of(own))]

    def header(self, *, edits_graph: bool = False) -> dict[str, Any]:
        """Return a script's header. Loading a .pt2 file can run any code, so that is sandboxed."""
        return {
            "dependencies": self.dependencies(edits_graph=edits_graph),
            "sandbox": self.kind == "pt2",
        }


@dataclass(frozen=True, kw_only=True)
class Expected:
    """The reference's description of the expected outputs. Their values are in expected.npz."""

    by: str
    """The package that computed the outputs."""
    inputs: dict[str, tuple[int, ...]]
    outputs: list[tuple[str, str]]
    """The name of each output, and what is compared: its values, or only its shape or rank."""
    tolerance: float
    quantised: bool
    """Whether the tolerance applies to an output as a whole, and not to each value."""
    by_value: bool
    disputed: bool
    """Whether a second reference gives other values, which are accepted too."""


@dataclass(frozen=True, kw_only=True)
class SubgraphSource:
    """A subgraph as lines of Python source, from the `write` task."""

    choices: list[str]
    """The original sizes and values that the shrinker may keep or simplify."""
    model: list[str]
    checks: list[str]
    operators: list[str] = field(default_factory=list)


def whole_model(
    entry: ModelEntry, route: Route, files: CachedFiles, expected: Expected, reference: str
) -> Subject:
    """Return the script that runs the whole model. The model file must be first in `files`."""
    folder = f"{entry.name}_files"
    header = route.header() | {"timeout": TIMEOUT, "reference": reference}
    header["unsupported"] = list(route.back_end.unsupported)
    code = _render("whole", route=route, folder=folder, path=next(iter(files)), about=expected)
    data_files = {f"{folder}/{file}": location for file, location in files.items()}
    helpers = {"_compare.py": INSIDE / "_compare.py", MODULE: route.back_end.path}
    return _model_script(entry, header, code, data_files, helpers)


def unchecked(entry: ModelEntry, route: Route, reason: str) -> Subject:
    """Return a script that only reports `reason`: without a reference, no release can be judged."""
    header = {"dependencies": route.dependencies(), "reference": "none that can run it"}
    return _model_script(entry, header, _render("unchecked", reason=reason), {}, {})


def _model_script(
    entry: ModelEntry,
    header: Mapping[str, Any],
    code: str,
    files: CachedFiles,
    helpers: Mapping[str, Path],
) -> Subject:
    title = entry.title or f"The model {entry.model or entry.name} through {entry.package}."
    subject = _script(entry.name, header, title, code, files, helpers)
    details = subject.repro.details | {"model": entry.model or entry.name, "digest": entry.digest}
    return replace(subject, repro=replace(subject.repro, origin=entry.origin, details=details))


def subgraph_suite(name: str, route: Route, files: CachedFiles, expected: Expected) -> Subject:
    """Return the suite whose cases each run one subgraph of the model."""
    header = {
        **route.header(edits_graph=True),
        "timeout": TIMEOUT,
        "suite": True,
        "unsupported": list(route.back_end.unsupported),
    }
    text = _render("pieces", route=route, path=next(iter(files)), about=expected)
    return _script(f"pieces of {name}", header, "", text, files, _inside(route.back_end))


def corpus_suite(route: Route, files: CachedFiles) -> Subject:
    """Return the suite that runs the generated cases in `cases.bin`."""
    header = {
        **route.header(edits_graph=True),
        "timeout": 60,
        "suite": True,
        "unsupported": list(route.back_end.unsupported),
    }
    helpers = {name: INSIDE / name for name in ("_case.py", "_compare.py")}
    text, helpers[MODULE] = _render("corpus", route=route), route.back_end.path
    return _script("generated cases", header, "", text, files, helpers)


def operator_suite(back_end: BackEnd) -> Subject:
    """Return the suite that runs ONNX's node tests through the user's own back end."""
    folder, name = shipped("repros") / "suites", f"onnx_ops_{back_end.package}"
    like = parse_header(read_text(folder / "onnx_ops_ort.py"), name)
    header = {
        "dependencies": Route(kind="onnx", back_end=back_end).dependencies(edits_graph=True),
        "suite": True,
        "cases-from": like["cases_from"],
        "conditions": like["conditions"],
        "timeout": like["timeout"],
        "back-end": MODULE,
        "unsupported": list(back_end.unsupported),
    }
    helpers = {n: folder / n for n in ("_by_hand.py", "_onnx_tests.py", "_places.py")}
    title, helpers[MODULE] = f"ONNX's node tests through {back_end.package}.", back_end.path
    suite = _script(name, header, title, _render("onnx_ops"), {}, helpers)
    return replace(suite, repro=replace(suite.repro, origin=OPERATOR_SUITE))


def small_repro(
    title: str, route: Route, written: SubgraphSource, last: str = "compare", seconds: float = 0
) -> Subject:
    """Return a repro that stands alone: it builds a small graph, runs it and checks its outputs.

    It stops after the stage `last`, so an error in importing needs no build. With `seconds`, it
    also fails if it takes longer than that.
    """
    back_end, builds = route.back_end, "build" in route.back_end.functions
    loaded = "loaded" if builds else "built"
    calls = [
        (loaded, "load_program", ["model"])
        if route.kind == "pt2"
        else (loaded, "load", ["model", "None" if route.dynamic else "shapes"])
    ]
    calls += [("built", "build", ["loaded"])] if builds and last != "import" else []
    calls += [("outputs", "run", ["built", "inputs"])] * (
        last not in {"import", "build", "compile"}
    )
    top, statements = back_end.inlined(calls)
    if re.search(r"\bshapes\b", "\n".join(statements)):
        statements.insert(0, f"shapes = {route.shapes}")
    checks = written.checks if last.startswith("compare") else []
    imports = [line for line in written.model if line.startswith(("import ", "from "))]
    model = [line for line in written.model if line not in imports]
    if not re.search(r"\binputs\b", "\n".join([*statements, *model[:-1]])):
        model = [line for line in model if not re.fullmatch(r"inputs = {.*}", line)]
    code = "\n".join([*model, *checks])
    imports[:0] = ["import numpy as np"] * ("np." in code)
    imports[:0] = ["import base64", "import zlib"] * ("b64decode" in code)
    if seconds:
        imports.insert(0, "import time")
        took = "(took := time.perf_counter() - started)"
        statements = ["started = time.perf_counter()", *statements]
        statements.append(f'assert {took} < {seconds:.2g}, f"it took {{took:.1f}} s"')
    top = list(dict.fromkeys([*imports, *top]))
    text = _render("small", route=route, top=top, model=model, calls=statements, checks=checks)
    return _script("small", route.header(edits_graph=True), title, text, {}, {})


def task(name: str, module: str, dependencies: Sequence[str], files: CachedFiles) -> Subject:
    """Return the script that runs the tasks of one module in `inside/`."""
    untrusted = any(file.endswith(".pt2") for file in files)
    header = {"dependencies": list(dependencies), "timeout": TIMEOUT, "sandbox": untrusted}
    return _script(name, header, "", read_text(INSIDE / module), files, _inside())


def _inside(back_end: BackEnd | None = None) -> dict[str, Path]:
    modules = {path.name: path for path in INSIDE.glob("*.py")}
    return modules | ({MODULE: back_end.path} if back_end else {})


def _script(
    name: str,
    header: Mapping[str, Any],
    title: str,
    code: str,
    files: CachedFiles,
    helpers: Mapping[str, Path],
) -> Subject:
    """Build a subject from generated code, its data files and its helper modules.

    A cached file enters the key by how it was made and not by its content, so a model with random
    outputs keeps its key.
    """
    helper_files = dict(sorted(helpers.items()))
    digests = {file: file_digest(path) for file, path in helper_files.items()}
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
            beside=helper_files | {file: folder / inner for file, (folder, inner) in files.items()},
            linked=frozenset(folder for folder, _ in files.values()),
        ),
    )


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(f"{template}.jinja").render(**values).lstrip()


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(repr=repr)
    return environment
