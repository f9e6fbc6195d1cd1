"""`matrix new`: save a bug report as a repro script that the user can read and edit."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from matrix.api.selection import plain_loader
from matrix.core.repro import Repro
from matrix.core.utils.files import STDIN, write_atomically
from matrix.core.versions import package_name, parse_requirement
from matrix.engine.session import Options, Session, StrPath
from matrix.errors import InputError
from matrix.subjects.model.standalone import standalone_scripts
from matrix.subjects.script.header import as_untrusted, has_header, written_header


def new_repro(
    report: str,
    *,
    name: str = "",
    package: str = "",
    requirements: Sequence[str] = (),
    case: str | None = None,
    block: int | None = None,
    shim: Sequence[StrPath] | None = None,
    no_shim: bool = False,
    **options: Unpack[Options],
) -> tuple[list[Path], Sequence[str]]:
    """Write a repro. Return the files written, script first, and notes on the conversion."""
    package = package and package_name(package, "--package")
    named = [
        *filter(None, [package]),
        *(parse_requirement(text, "--with").name for text in requirements),
    ]
    shims = None if shim is None else list(map(Path, shim))
    with Session(options) as session:
        loader = plain_loader(
            session, package=package, packages=named, block=block, shim=shims, no_shim=no_shim
        )
        subject = loader.load_all([report])[0]
        if case and not subject.traits.has_outcomes:
            raise InputError(f"--case is for a suite, and {report} is none; leave it out")
        if case:
            today = session.job_runner.locked(subject.repro.request())
            name, subject = name or case, standalone_scripts(session, subject, case, today)[-1]
        repro, folder = subject.repro, session.config.repros
        stem = name or (repro.title if report == STDIN and repro.title else repro.name)
        stem = re.sub(r"\W+", "_", stem.removesuffix(".py")).strip("_")[:60] or "report"
        files = {folder / f"{stem}.py": _with_dependencies(repro).encode()}
        for side_name, path in subject.files.beside.items():
            content = path.read_bytes()
            if (
                subject.known_to_fail
                and side_name in subject.files.generated
                and path.suffix == ".py"
            ):
                # Mark it as untrusted, since in repros/ it could be run as a repro or be imported
                # by one of the user's own.
                content = as_untrusted(content.decode(), side_name).encode()
            files[folder / side_name] = content
        for path, content in files.items():
            if path.exists() and path.read_bytes() != content:
                is_script = path.name == f"{stem}.py"
                step = "choose another name with --name" if is_script else "move it away"
                raise InputError(f"{path} exists and differs, so nothing was written; {step}")
        for path, content in files.items():
            write_atomically(path, content)
    return list(files), subject.notes


def _with_dependencies(repro: Repro) -> str:
    """Return the repro's text with a header that lists its dependencies."""
    if repro.sandbox:
        return as_untrusted(repro.text, repro.name, repro.dependencies)
    if has_header(repro.text):
        return repro.text
    return written_header({"dependencies": list(repro.dependencies)}) + repro.text
