"""Shrink a script to the statements and data files that its bug needs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from matrix.core.lock import Request
from matrix.core.utils import syntax
from matrix.core.utils.text import plural
from matrix.engine.runner import try_out
from matrix.engine.session import Session
from matrix.engine.subject import Subject
from matrix.judge.chains import raised_by_script
from matrix.judge.signature import signature
from matrix.judge.trial import Trial
from matrix.judge.verdict import Judgement
from matrix.search.reduce import reduce_fully
from matrix.subjects.script.header import as_untrusted, header_of, without_header, written_header
from matrix.subjects.script.statements import shrink_statements, statements_feeding

if TYPE_CHECKING:
    from matrix.subjects.script.script import Script

_MOST_PACKED = 100_000
"""The most bytes of data files that may be embedded in the script's text."""

_UNPACKING = """\
import os, pathlib, sys, tempfile

os.chdir(tempfile.mkdtemp())
__file__ = os.path.abspath("repro.py")
sys.path.insert(0, os.getcwd())
for name, content in {{
{files}
}}.items():
    pathlib.Path(name).parent.mkdir(parents=True, exist_ok=True)
    pathlib.Path(name).write_bytes(content)

"""


class ScriptShrinker:
    def __init__(
        self, session: Session, original: "Script", trial: Trial, *, guarded: bool
    ) -> None:
        """Prepare to shrink a script that fails as in `trial`.

        `guarded` says that some release passes the script. If none does, a cut could make the
        script's own check fail on every release, so all statements that feed the check are kept.
        """
        self._session, self._request, self._original = session, trial.resolution.request, original
        failing = trial.judgement
        repro = self._original.repro
        self._failure = self._failure_of(failing)
        run = failing.observation
        own_check = (
            run
            and not run.signal
            and not run.stopped
            and all(e.type == "AssertionError" or raised_by_script(e) for e in run.errors[:1])
        )
        line = next((f.line for f in (run.frames if run else ()) if f.file == repro.filename), 0)
        self._kept = statements_feeding(repro.text, line) if own_check and not guarded else []
        self._header = header_of(repro.text) or written_header(
            {"dependencies": list(repro.dependencies), "package": repro.package}
        )
        if repro.sandbox:
            self._header = as_untrusted(self._header, repro.name, repro.dependencies)
        self._title = f"{syntax.docstring(repro.title)}\n\n" if repro.title else ""
        self.extent = f"cut from {plural(repro.text.count(chr(10)), 'line')}"

    def smallest(self, guards: Sequence[Request]) -> Subject | str:
        """Return the smallest script that fails alike and passes on `guards`, or why none does."""

        def keeps_the_bug(candidate: Subject) -> bool:
            judgement = try_out(self._session, candidate, self._request).judgement
            return self._failure_of(judgement) == self._failure and all(
                try_out(self._session, candidate, guard).judgement.verdict == "pass"
                for guard in guards
            )

        def fails(code: str) -> bool:
            keeps_the_check = all(
                _tidied(statement).strip() in _tidied(code) for statement in self._kept
            )
            if still_fails := keeps_the_check and keeps_the_bug(self._candidate(code, all_files)):
                lines = plural(len(_tidied(code).splitlines()), "line")
                self._session.progress.status(f"{self._original.repro.name}: {lines} of code left")
            return still_fails

        all_files = list(self._original.files.beside)
        code = _tidied(shrink_statements(without_header(self._original.repro.text), fails))
        needed = reduce_fully(all_files, lambda kept: keeps_the_bug(self._candidate(code, kept)))
        files = [self._original.files.beside[name] for name in needed]
        if needed and sum(file.stat().st_size for file in files) <= _MOST_PACKED:
            items = (
                f"    {name!r}: {file.read_bytes()!r},"
                for name, file in zip(needed, files, strict=True)
            )
            packed = self._candidate(_UNPACKING.format(files="\n".join(items)) + code, ())
            if keeps_the_bug(packed):
                return packed
        small = self._candidate(code, needed)
        if not keeps_the_bug(small):
            return "it does not fail alike in every run"
        return replace(small, notes=tuple(f"it still needs {name} beside it" for name in needed))

    def _candidate(self, code: str, side_files: Sequence[str]) -> Subject:
        has_title = code.lstrip().startswith(('"""', "'''"))
        text = self._header + ("" if has_title else self._title) + code
        return self._original.rewritten(text, side_files)

    def _failure_of(self, judgement: Judgement) -> tuple[str, str]:
        """Return the verdict and exact signature, as a header's `failure` may match others too."""
        run, text = judgement.observation, self._original.repro.text
        return judgement.verdict, signature(run, text) if run and run.failed else ""


def _tidied(code: str) -> str:
    return re.sub(r"\n{4,}", "\n\n\n", code).strip("\n") + "\n"
