"""Parse a report, and write out any of its scripts with a PEP 723 header."""

import ast
import os
import re
import textwrap
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from matrix.core import ecosystem
from matrix.core.utils import names, syntax
from matrix.core.utils.text import one_line
from matrix.errors import InputError
from matrix.subjects.report.blocks import PROSE, read_document
from matrix.subjects.report.candidates import Candidate, Candidates, is_module
from matrix.subjects.report.checks import Oracle, calls_nothing, first_guess
from matrix.subjects.report.complaint import Complaint, is_expectation
from matrix.subjects.report.echo import echo_values, without_echo
from matrix.subjects.report.facts import Facts
from matrix.subjects.report.packages import Given, packages_for
from matrix.subjects.report.pieces import Piece, inline_pieces, pieces_of
from matrix.subjects.report.saved import WRITING, saved_files
from matrix.subjects.report.symptoms import errors_in
from matrix.subjects.report.traced import missing_step, traced_code, traced_pieces
from matrix.subjects.script.header import has_header, written_header
from matrix.subjects.script.shims import Draft, add_shims

MOST_BLOCKS = 300
_PREPARATION = "preparation.py"
_READ_AT_START = re.compile(r"PYTHON(?!FAULTHANDLER|PATH|DONTWRITEBYTECODE)")
"""The variables that change how Python behaves. A restart for the others would only hide frames."""
_PATCH = re.compile(r"^(diff --git |--- a/|@@ -\d)", re.MULTILINE)
_COMMIT = re.compile(r"^(commit|From) [0-9a-f]{40}|\A(diff |--- )", re.MULTILINE)
_DOMAIN = re.compile(r"(ai|torch|tvm[\w.]*)\.onnx")
"""The name of an operator set or a module, which only looks like a model's file name."""


@dataclass(kw_only=True)
class Learned:
    """What running a report's script has shown about it."""

    imports: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    python: str = ""
    why_that_python: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    today: bool = False
    """Whether the dependencies are today's, and not those of each release's date."""
    left_out: set[int] = field(default_factory=set)
    """The top-level statements that are not run, counted from the end."""
    oracle: Oracle | None = None
    seen_here: bool = False
    """Whether the bug showed on this machine, so that the report's platform does not matter."""
    notes: list[str] = field(default_factory=list)


class Report:
    def __init__(
        self, text: str, path: Path, package: str = "", home: Callable[[Facts], str] | None = None
    ) -> None:
        """Parse a report. `path` names it in messages, and its data files are in that folder.

        `package` is the one that the user says it is about. `home` looks up the package of the
        repository that it was posted in.
        """
        self.path = path
        subject, blocks = read_document(text, str(path))
        if sum(block.language != PROSE for block in blocks) > MOST_BLOCKS:
            raise InputError(f"{path} has over {MOST_BLOCKS} blocks; keep those of the bug")
        pieces = [piece for block in blocks for piece in pieces_of(block)]
        self._files, self._traced = saved_files(pieces), traced_code(text)
        pieces = [piece for piece in pieces if piece not in self._files.values()]
        self.complaint = Complaint(subject, pieces)
        self.facts = Facts(self.complaint)
        if home and not package:
            self.facts = Facts(self.complaint, home(self.facts))
        packages = [package, self.facts.home, *(each.name for each in self.facts.installs)]
        self._installed = {name.replace("-", "_") for name in packages}
        self._candidates = Candidates(pieces, self._installed)
        scripts = self._candidates.scripts
        if not scripts and (any(packages) or self.facts.named_packages):
            # Code with no imports may use the names of that package.
            loose = self._candidates.loose or [*inline_pieces(pieces)]
            scripts = [Candidate([piece]) for piece in loose or traced_pieces(self._traced)]
        scripts = [each for each in scripts if not is_expectation(each.pieces[0])] or scripts
        self.scripts = [each for each in scripts if has_header(each.code)] or scripts
        # Code inside a commit belongs to the package, so it is not a script.
        if _PATCH.search(text) and (not scripts or _COMMIT.search(text)):
            raise InputError(
                f"{path} is a patch, and holds no script. Give it to `matrix try --patch`, "
                "and the script that shows the bug to --repro"
            )
        if not scripts:
            why = self._why_no_script()
            step = "name its package, as in `bisect --package NAME`, or save" if why else "save"
            raise InputError(
                f"{path}: no code block holds a script{why}; {step} the script as a .py file"
            )

    def _why_no_script(self) -> str:
        for piece in self._candidates.loose:
            undefined = sorted(names.undefined(syntax.parse(piece.code)))
            if lacking := [name for name in undefined if not is_module(name, piece.code, ())]:
                return f" (the code at {piece.block.place} never defines {', '.join(lacking[:5])})"
        return ""

    def draft(self, script: Candidate, given: Given, learned: Learned) -> Draft:
        """Return the script ready to run, with a header and with a note for every change."""
        if script.broken:
            raise InputError(
                f"{self.path}: the script at {script.place} is not valid Python ({script.broken}), "
                "as when its indentation was lost; fix it there, or save it as a .py file"
            )
        files = {name: _content(piece) for name, piece in self._files.items()}
        draft = Draft(
            code=script.code, files=files, notes=[f"ran {script.place} of {self.path.name}"]
        )
        draft.notes += dict.fromkeys(change for piece in script.pieces for change in piece.changes)
        draft.notes += [f"saved {p.block.place} as {name}" for name, p in self._files.items()]
        continuations = self._candidates.continuations(script)
        others = [p for each in self.scripts for p in each.pieces]
        others += [p for p in self._candidates.loose if p.code != p.non_code or p in continuations]
        used = [*script.pieces, *(script.preparation.pieces if script.preparation else ())]
        if skipped := [p.block.place for p in others if p not in used]:
            draft.notes.append(f"did not run the code at {', '.join(dict.fromkeys(skipped))}")
        if has_header(script.code):
            return draft
        _add_call(draft)
        if len(self.scripts) == 1 and (step := missing_step(draft.code, self._traced)):
            draft.code = f"{draft.code.rstrip()}\n{step}\n"
            draft.notes.append(f"added `{one_line(step)}`, which the traceback shows")
        fails = self.complaint.failure.errors or self.complaint.signals
        shows_values = any(p.shown and not errors_in(p.shown) for p in self.complaint.pieces)
        echo_values(draft, calls=not fails or shows_values, none=self.complaint.speaks_of_none)
        self._add_imports(draft, learned.imports)
        _leave_out(draft, learned.left_out)
        if script.preparation:
            _run_first(draft, script.preparation)
        if self.complaint.warning:
            # This also keeps the script out of a fork server, where imports have already warned.
            draft.prepend(["import warnings", 'warnings.simplefilter("default")'])
            draft.notes.append(
                'added warnings.simplefilter("default"), so that every warning shows'
            )
        _add_variables(draft, learned.variables | self.facts.variables)
        _keep_out_of_tmp(draft)
        self._find_models(draft)
        header = packages_for(self.facts, draft, given, self.path)
        oracle = learned.oracle or first_guess(self.complaint, script.code)
        draft.notes += filter(None, [learned.why_that_python, *learned.notes, oracle.note])
        header |= oracle.keys | {"upstream": self.facts.link}
        if learned.today:
            header["today"] = True
            draft.notes.append(
                "used today's dependencies, as a release fails with those of its date"
            )
        if learned.python:
            header["requires-python"] = f"=={learned.python}.*"
        if not learned.seen_here:
            header["platform"] = self.facts.platform
            workaround = self._candidates.may_be_a_workaround(script)
            if workaround or continuations or calls_nothing(script.code):
                header["only-prints"] = True
            if workaround:
                draft.notes.append("that code is introduced as working, so it may not be the bug")
        add_shims(draft, given.shims, str(self.complaint.failure))
        draft.code = written_header(header) + self._docstring(draft) + draft.code
        return draft

    def _docstring(self, draft: Draft) -> str:
        if not self.complaint.title or ast.get_docstring(syntax.parse(draft.code)) is not None:
            return ""
        return f"{syntax.docstring(self.complaint.title)}\n\n"

    def _add_imports(self, draft: Draft, looked_up: list[str]) -> None:
        undefined = sorted(names.undefined(syntax.parse(draft.code)))
        lines = [
            _import_of(name, draft.code)
            for name in undefined
            if is_module(name, draft.code, self._installed)
        ]
        if lines := lines + looked_up:
            draft.prepend(lines)
            draft.notes.append(f"added {'; '.join(lines)}")

    def _find_models(self, draft: Draft) -> None:
        """Point the script at the models next to the report, or raise if one is missing.

        This concerns only models that the script reads and does not write.
        """
        folder, quoted = self.path.parent, str(self.complaint.failure)
        for path in _models_read(draft.code):
            name = PureWindowsPath(path).name  # A Windows path accepts both kinds of slash.
            provided = path in draft.files or path in draft.files.get(_PREPARATION, "")
            if provided or (not path.startswith("/") and os.path.exists(folder / path)):
                continue
            if os.path.isfile(folder / name):
                draft.code = draft.code.replace(path, name)
                draft.notes.append(f"read {name} from beside the report")
            elif not re.search(rf"No such file.*{re.escape(name)}", quoted):
                raise InputError(
                    f"{self.path} needs the model {name}, which it does not hold; ask the reporter "
                    "for it, and put it beside the report"
                )


def _import_of(name: str, code: str) -> str:
    """Return the import of a name that is used as a module. `datetime` may also be the class."""
    if name == "datetime" and not re.search(r"\bdatetime\.(date|time|UTC)", code):
        return "from datetime import datetime"
    return ecosystem.CONVENTIONAL.get(name, f"import {name}")


def _add_call(draft: Draft) -> None:
    """Call the function that a script ends with, if nothing does and it takes no arguments."""
    if calls_nothing(draft.code):
        last = syntax.parse(draft.code).body[-1]
        if isinstance(last, ast.FunctionDef) and not ast.unparse(last.args):
            draft.code += f"\n\n{last.name}()\n"
            draft.notes.append(f"added a call of {last.name}()")


def _leave_out(draft: Draft, places: Container[int]) -> None:
    """Replace top-level statements by `pass`. Their places are counted from the end."""
    for place, node in enumerate(reversed(syntax.parse(draft.code).body), start=1):
        if place in places and (source := ast.get_source_segment(draft.code, node)):
            *before, rest = draft.code.split("\n", node.lineno - 1)
            draft.code = "\n".join([*before, rest.replace(source, "pass", 1)])
            typed = one_line(without_echo(source))
            draft.notes.append(f"left out `{typed}`, which also stops releases without the bug")


def _run_first(draft: Draft, earlier: Candidate) -> None:
    """Run the script that writes this one's input first, in a process of its own."""
    draft.files[_PREPARATION] = earlier.code
    run = f"subprocess.run([sys.executable, {_PREPARATION!r}], check=True)"
    draft.prepend(["import subprocess", "import sys", run])
    draft.notes.append(f"ran {earlier.place} first, as it writes a file that the script reads")


def _add_variables(draft: Draft, variables: Mapping[str, str]) -> None:
    """Set environment variables, and restart Python for those that it reads only as it starts."""
    lines = [f"os.environ[{name!r}] = {value!r}" for name, value in variables.items()]
    if own := list(filter(_READ_AT_START.match, variables)):
        unset = " or ".join(f"os.environ.get({name!r}) != {variables[name]!r}" for name in own)
        restart = "os.execv(sys.executable, [sys.executable, __file__])"
        lines = ["import sys", f"if {unset}:", *(f"    {line}" for line in (*lines, restart))]
    if variables:
        draft.prepend(["import os", *lines])
        draft.notes.append(f"set {', '.join(variables)}, as the report does")


def _keep_out_of_tmp(draft: Draft) -> None:
    """Point new files in /tmp at the script's own folder, since the sandbox closes /tmp."""
    names = dict.fromkeys(re.findall(r"""['"]/tmp/(\w[\w.-]*)""", draft.code))
    for name in [name for name in names if not os.path.lexists(f"/tmp/{name}")]:
        draft.code = re.sub(rf"""(?<=['"])/tmp/(?={re.escape(name)}(?![\w.-]))""", "", draft.code)
        draft.notes.append(f"used {name} in the script's own folder, in place of /tmp/{name}")
    draft.code, count = re.subn(r"""(?<=['"])/tmp(?=/?['"]|/\{)""", ".", draft.code)
    draft.notes += ["used the script's own folder in place of /tmp"] if count else []


def _models_read(code: str) -> list[str]:
    """Return the model paths that the code surely does not write first.

    Only a run can show whether any other model is missing.
    """
    paths = [
        text
        for text in syntax.strings(syntax.parse(code))
        if text.endswith(ecosystem.MODEL_ENDINGS)
        and re.fullmatch(r"([\w:.~+-]*[/\\])*\w[\w.+-]*", text[:300])
        and "://" not in text
        and not _DOMAIN.fullmatch(text)
    ]

    def only_loaded(path: str) -> bool:
        loading = rf"(load\w*|InferenceSession)\(\s*r?['\"]{re.escape(path)}['\"]"
        return paths.count(path) == 1 and bool(re.search(loading, code))

    return [path for path in dict.fromkeys(paths) if not WRITING.search(code) or only_loaded(path)]


def _content(piece: Piece) -> str:
    return piece.file[1] if piece.file else textwrap.dedent(piece.block.text)
