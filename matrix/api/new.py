"""`matrix new`: keep a report as a repro, to read and to edit."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from matrix.api.opening import Opener
from matrix.api.session import Options, Session, StrPath
from matrix.errors import InputError
from matrix.intake.header import has_header, written_header
from matrix.intake.reports.packages import Given
from matrix.intake.stand_ins import Shims
from matrix.model.versions import package_name, parse_requirement
from matrix.plumbing.files import STDIN, write_atomically


def new_repro(
    report: str,
    *,
    name: str = "",
    package: str = "",
    requirements: Sequence[str] = (),
    block: int | None = None,
    shim: Sequence[StrPath] | None = None,
    no_shim: bool = False,
    **options: Unpack[Options],
) -> tuple[list[Path], Sequence[str]]:
    """The files that it wrote, the script first, and the notes on how that was made."""
    package = package and package_name(package, "--package")
    named = [
        *filter(None, [package]),
        *(parse_requirement(each, "--with").name for each in requirements),
    ]
    shims = Shims(ours=not no_shim, files=list(map(Path, shim or ())))
    with Session(options) as session:
        opener = Opener(
            session,
            Given(package=package, packages=named, shims=shims),
            block=block,
            shimmed=shim is not None,
        )
        runnable = opener.open(report, session.config.repros)
        opener.refuse_unused_flags()
        repro, folder = runnable.repro, session.config.repros
        stem = name or (repro.title if report == STDIN and repro.title else repro.name)
        stem = re.sub(r"\W+", "_", stem.removesuffix(".py")).strip("_")[:60] or "report"
        header = (
            ""
            if has_header(repro.text)
            else written_header({"dependencies": list(repro.dependencies)})
        )
        files = {folder / f"{stem}.py": (header + repro.text).encode()}
        files |= {folder / n: path.read_bytes() for n, path in runnable.side_files.items()}
        for path in [path for path in files if path.exists() and path.read_bytes() != files[path]]:
            step = (
                "choose another name with --name" if path.name == f"{stem}.py" else "move it away"
            )
            raise InputError(f"{path} exists and differs, so nothing was written; {step}")
        for path, content in files.items():
            write_atomically(path, content)
    return list(files), runnable.notes
