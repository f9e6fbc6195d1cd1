"""What a visitor needs to see a result again: files for an empty folder, and one command."""

import io
import re
import shlex
import zipfile
from dataclasses import dataclass

from matrix.core import ecosystem
from matrix.core.repro import Repro
from matrix.core.store.records import SideFiles
from matrix.engine.subject import SCRIPT, Subject
from matrix.grid.cells import Cell, Setup
from matrix.render.advice import install_notes, needs_cpu_index
from matrix.site.output import Output, slug

LOCK = "stackmatrix-lock.txt"
_ARCHIVE = "repro.zip"
_MOST_LOOSE = 8
_LOOSE = re.compile(
    r"\w[\w.-]*\.(py|txt|json|csv|toml|bin|data|npy|npz|onnx|onnxtxt|pt|pt2)", re.ASCII
)
"""Any other name goes into an archive: a folder would be lost, and a page would be run."""


@dataclass(frozen=True, kw_only=True)
class Downloads:
    subject: Subject
    script: str
    paths: list[str]
    left_out: tuple[str, ...] | None
    """Side files that are not published. None where it is not known whether there are any."""

    @property
    def repro(self) -> Repro:
        return self.subject.repro

    def command(self, cell: Cell) -> str:
        """With uv alone. `env` sets what decides whether some bugs show at all."""
        setup, subject = cell.setup, cell.subject
        assert setup.lock
        cpu = needs_cpu_index(setup.lock.packages)  # `uv run` has no --torch-backend
        words = (
            ["uvx", "--torch-backend", "cpu"]
            if cpu
            else ["uv", "run", "--no-project", "--isolated"]
        )
        words += ["--python", setup.python, "--with-requirements", LOCK, "env"]
        words += [
            f"{name}={ecosystem.RUN_VARIABLES[name]}"
            for name, package in ecosystem.TELLING_VARIABLES.items()
            if not package or package in setup.lock.packages
        ]
        script = f"./{self.script}" if self.script.startswith("-") else self.script
        words += [f"{name}={value}" for name, value in subject.job().variables]
        words += [script if word == SCRIPT else word for word in subject.by_hand(cell.case)[0]]
        command = shlex.join(words)
        packed = self.paths[0].endswith(_ARCHIVE)
        return (
            f"uv run --no-project python -m zipfile -e {_ARCHIVE} . && {command}"
            if packed
            else command
        )


def write_downloads(out: Output, subject: Subject, beside: SideFiles | None) -> Downloads:
    repro = subject.repro
    side_files = beside.contents if beside else {}
    script = repro.filename if side_files or _LOOSE.fullmatch(repro.filename) else "repro.py"
    files = {script: repro.text.encode()} | side_files
    files |= {name: text.encode() for name, text in subject.by_hand(None)[1].items()}
    if len(files) > _MOST_LOOSE or not all(map(_LOOSE.fullmatch, files)):
        files = {_ARCHIVE: _zipped(files)}
    paths = [f"source/{slug(repro.name)}/{name}" for name in files]
    for path, content in zip(paths, files.values(), strict=True):
        out.write(path, content)
    return Downloads(
        subject=subject,
        script=script,
        paths=paths,
        left_out=(*beside.left_out, *beside.private) if beside else None,
    )


def write_lock(out: Output, setup: Setup) -> str:
    """Its path. Every lock has the one name, so that one command serves them all."""
    path = f"locks/{setup.lock_id}/{LOCK}"
    if setup.lock and path not in out.written:
        said = [
            f"Python {setup.python} on {setup.view.platform}",
            *install_notes(setup.lock.packages),
        ]
        homes = (ecosystem.NIGHTLIES.get(name, ("", "")) for name in setup.lock.nightlies)
        lines = [f"# {line}" for line in said]
        lines += [f"--find-links {index}/{name}/" for name, index in homes if index]
        out.write(path, "".join(f"{line}\n" for line in lines) + setup.lock.requirements())
    return path if setup.lock else ""


def _zipped(files: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # with no date
    return data.getvalue()
