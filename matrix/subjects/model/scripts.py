"""Generate a model's scripts: the whole-model test, the subgraph suite, a small repro and tasks."""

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
"""The time limit of one run, in seconds.

TVM compiles for the CPU without a schedule, so a real model takes minutes.
"""

CachedFiles = Mapping[str, tuple[Path, str]]
"""Maps a data file's name to a folder in the artifact cache and the file's path in that folder."""


@dataclass(frozen=True, kw_only=True)
class Route:
    """The model's format, the back end that runs it, and how the back end is to load it."""

    kind: ModelFormat
    package: str
    dynamic: bool = False
    torch: str = ""

    def dependencies(self, *, edits_graph: bool = False) -> list[str]:
        """Return a script's requirements. `edits_graph` says that it builds or extracts a graph."""
        reader = f"torch=={self.torch}" if self.kind == "pt2" else "onnx"
        reads_file_itself = self.package == "onnxruntime" and not edits_graph
        return [self.package, "numpy", *([] if reads_file_itself else [reader])]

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


def whole_model(
    entry: ModelEntry, route: Route, files: CachedFiles, expected: Expected, reference: str
) -> Subject:
    """Return the script that runs the whole model. The model file must be first in `files`."""
    folder = f"{entry.name}_files"
    header = route.header() | {"timeout": TIMEOUT, "reference": reference}
    code = _render("whole", route=route, folder=folder, path=next(iter(files)), about=expected)
    data_files = {f"{folder}/{file}": location for file, location in files.items()}
    return _model_script(entry, header, code, data_files, [INSIDE / "_compare.py"])


def unchecked(entry: ModelEntry, route: Route, reason: str) -> Subject:
    """Return a script that only reports `reason`: without a reference, no release can be judged."""
    header = {"dependencies": route.dependencies(), "reference": "none that can run it"}
    return _model_script(entry, header, _render("unchecked", reason=reason), {}, [])


def _model_script(
    entry: ModelEntry,
    header: Mapping[str, Any],
    code: str,
    files: CachedFiles,
    helpers: Iterable[Path],
) -> Subject:
    title = entry.title or f"The model {entry.name} through {entry.package}."
    subject = _script(entry.name, header, title, code, files, helpers)
    return replace(subject, repro=replace(subject.repro, origin=entry.origin))


def subgraph_suite(name: str, route: Route, files: CachedFiles, expected: Expected) -> Subject:
    """Return the suite whose cases each run one subgraph of the model."""
    header = {
        **route.header(edits_graph=True),
        "timeout": TIMEOUT,
        "suite": True,
        "unsupported": list(ecosystem.BACK_ENDS[route.package]),
    }
    text = _render("pieces", route=route, path=next(iter(files)), about=expected)
    return _script(f"pieces of {name}", header, "", text, files, INSIDE.glob("*.py"))


def small_repro(title: str, route: Route, written: SubgraphSource) -> Subject:
    """Return a self-contained repro that builds a subgraph in code and checks its outputs."""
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
    return _script("small", route.header(edits_graph=True), title, text, {}, [])


def task(name: str, module: str, dependencies: Sequence[str], files: CachedFiles) -> Subject:
    """Return the script that runs the tasks of one module in `inside/`."""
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
    """Build a subject from generated code, its data files and its helper modules.

    A cached file enters the key by how it was made and not by its content, so a model with random
    outputs keeps its key.
    """
    helper_files = {path.name: path for path in sorted(helpers)}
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
