"""Write one case of a suite as a script that needs no other file."""

import ast
import tempfile
from dataclasses import replace
from pathlib import Path

from matrix.core.lock import Resolution
from matrix.core.utils import syntax
from matrix.core.utils.files import read_text
from matrix.engine.session import Session
from matrix.engine.subject import Subject
from matrix.errors import InputError
from matrix.judge.signature import summary
from matrix.subjects.model.back_end import read_back_end
from matrix.subjects.model.corpus import reference_tasks, written
from matrix.subjects.model.scripts import Route, small_repro
from matrix.subjects.model.tasks import copy_to_cache
from matrix.subjects.script.header import without_header, written_header
from matrix.subjects.script.loading import with_side_files
from matrix.subjects.script.script import Script


def standalone_scripts(
    session: Session, suite: Subject, case: str, resolution: Resolution, last: str = "compare"
) -> list[Subject]:
    """Return versions of a case as a script, from the smallest to the case itself.

    A suite's `write(name, folder)` leaves a `script.py` there, or an ONNX model with its data.
    Without that function, the script is the suite followed by a call of the case.
    """
    tree = syntax.parse(suite.repro.text)
    imported = (alias.name for node in syntax.imports(tree) for alias in node.names)
    defined = (node.name for node in tree.body if isinstance(node, ast.FunctionDef))
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        if "write" in {*imported, *defined}:
            writer = _calling(
                suite, f"write({case!r}, __import__('pathlib').Path('out'))", mkdir=True
            )
            run = session.job_runner.make(replace(writer.job(), preload=None, out=out), resolution)
            if run.errors and run.errors[0].type == "KeyError":
                raise InputError(
                    f"{suite.repro.name} has no case {case!r}; `matrix show --json` lists them"
                )
            if run.failed:
                session.progress.warn(f"{case} cannot stand alone: {summary(run)}")
            elif (out / "script.py").exists():
                return [_script(suite, read_text(out / "script.py"), {})]
            else:
                files = copy_to_cache(session, {path.name: path for path in out.iterdir()})
                back_end = read_back_end(suite.files.beside[suite.repro.details["back_end"]])
                route = Route(kind="onnx", back_end=back_end, dynamic=True)
                sources = written(reference_tasks(session, case), files, source=".")
                return [small_repro("", route, source, last) for source in sources]
    return [_calling(suite, f"list(run({case!r}) or ())")]


def _calling(suite: Subject, call: str, *, mkdir: bool = False) -> Subject:
    """Return the suite as a script that ends in this call, in place of its own command line."""
    text = without_header(suite.repro.text)
    lines = text.split("\n")
    for node in reversed(syntax.parse(text).body):
        if isinstance(node, ast.If) and "__name__" in ast.unparse(node.test):
            del lines[node.lineno - 1 : node.end_lineno]
    ending = ["__import__('os').mkdir('out')"] * mkdir + [call]
    return _script(
        suite, "\n".join(["\n".join(lines).rstrip(), "", "", *ending, ""]), suite.files.beside
    )


def _script(suite: Subject, code: str, files: dict[str, Path]) -> Subject:
    header = {"dependencies": list(suite.repro.dependencies), "sandbox": suite.repro.sandbox}
    repro = replace(
        suite.repro, kind="script", details={}, text=written_header(header) + code, title=""
    )
    return with_side_files(Script(repro=repro), files)
