"""Load a script. This kind of subject is tried last, and accepts any file."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from matrix.core.utils.files import STDIN
from matrix.engine.subject import Subject
from matrix.errors import InputError
from matrix.subjects.script.header import as_untrusted
from matrix.subjects.script.loading import read_script
from matrix.subjects.script.script import PytestFile, Script
from matrix.subjects.script.shims import OWN_SHIM, Draft, Shims, add_shims
from matrix.subjects.script.suite import Suite

if TYPE_CHECKING:
    from matrix.subjects.loader import Loader

KINDS = {"script": Script, "pytest": PytestFile, "suite": Suite}


def load(argument: str, loader: "Loader") -> list[Subject]:
    path, text = loader.read(argument)
    if loader.block:
        raise InputError(f"--block chooses among the scripts of a report, and {path} is one script")
    # A report may consist of nothing but code, so only a script file is trusted.
    trusted = argument != STDIN and path.suffix.lower() == ".py"
    draft = Draft(code=text if trusted else as_untrusted(text, str(path)))
    if loader.shim is not None:
        from_draft(path, draft, loader)  # This reports errors in the script itself first.
        add_shims(draft, Shims(ours=not loader.no_shim, files=loader.shim))
    return [loader.finish(from_draft(path, draft, loader))]


def from_draft(path: Path, draft: Draft, loader: "Loader") -> Subject:
    """Read a draft as if it were at `path`, with its generated files as data files."""
    made = {}
    if draft.files:
        folder = Path(loader.session.enter_context(tempfile.TemporaryDirectory()))
        for name, text in draft.files.items():
            made[name] = folder / name
            made[name].parent.mkdir(parents=True, exist_ok=True)
            made[name].write_text(text, encoding="utf-8")
    packages, pinned = loader.all_packages, loader.pins.keys() - {loader.package}
    subject = read_script(
        path, packages, pinned=pinned, infer=loader.infer, text=draft.code, made=made
    )
    generated = frozenset(name for name in made if not name.startswith(OWN_SHIM))
    files = replace(subject.files, generated=generated)
    return replace(subject, notes=(*draft.notes, *subject.notes), files=files)
