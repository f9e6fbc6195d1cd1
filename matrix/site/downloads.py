"""Write what a visitor needs to reproduce a result: files for an empty folder, and one command."""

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
"""The file names that may be downloaded singly.

Any other name goes into an archive: a download would lose its folder, and a browser would run a web
page.
"""


@dataclass(frozen=True, kw_only=True)
class Downloads:
    """The published files of one repro."""

    subject: Subject
    script: str
    paths: list[str]
    left_out: tuple[str, ...] | None
    """The data files that are not published, or None if it is unknown whether there are any."""

    @property
    def repro(self) -> Repro:
        return self.subject.repro

    def command(self, cell: Cell) -> str:
        """Return a shell command that reproduces a cell and needs only uv.

        It uses `env` to set the variables without which some bugs do not show at all.
        """
        setup, subject = cell.setup, cell.subject
        assert setup.lock
        cpu = needs_cpu_index(setup.lock.packages)  # `uv run` has no --torch-backend.
        words = (
            ["uvx", "--torch-backend", "cpu"]
            if cpu
            else ["uv", "run", "--no-project", "--isolated"]
        )
        words += ["--python", setup.python, "--with-requirements", LOCK, "env"]
        words += ecosystem.shown_variables(setup.lock.packages)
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


def write_downloads(out: Output, subject: Subject, data_files: SideFiles | None) -> Downloads:
    """Write a repro's script and data files, zipped if they are many or have unsafe names."""
    repro = subject.repro
    side_files = data_files.contents if data_files else {}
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
        left_out=(*data_files.left_out, *data_files.private) if data_files else None,
    )


def write_lock(out: Output, setup: Setup) -> str:
    """Write a setup's lock file and return its path, or "" if the setup has no lock.

    Every lock file has the same name, so that one command works for all of them.
    """
    path = f"locks/{setup.lock_id}/{LOCK}"
    if setup.lock and path not in out.written:
        comments = [
            f"Python {setup.python} on {setup.view.platform}",
            *install_notes(setup.lock.packages),
        ]
        sources = (ecosystem.NIGHTLIES.get(name, ("", "")) for name in setup.lock.nightlies)
        lines = [f"# {line}" for line in comments]
        lines += [f"--find-links {index}/{name}/" for name, index in sources if index]
        out.write(path, "".join(f"{line}\n" for line in lines) + setup.lock.requirements())
    return path if setup.lock else ""


def _zipped(files: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            # A bare ZipInfo has a fixed date, which keeps the archive reproducible.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()
