"""What a visitor needs to see a result again: files for an empty folder, and one command."""

import io
import re
import shlex
import zipfile
from dataclasses import dataclass

from matrix import ecosystem
from matrix.grid.cells import Cell, Setup
from matrix.model.repro import Repro
from matrix.plumbing.files import read_text, shipped
from matrix.report.advice import install_notes, needs_cpu_index
from matrix.report.site.output import Output, slug
from matrix.store.records import SideFiles

LOCK = "stackmatrix-lock.txt"
_CASE_RUNNER = "run_case.py"
_ARCHIVE = "repro.zip"
_MOST_LOOSE = 8
_LOOSE = re.compile(
    r"\w[\w.-]*\.(py|txt|json|csv|toml|bin|data|npy|npz|onnx|onnxtxt|pt|pt2)", re.ASCII
)
"""Any other name goes into an archive: a folder would be lost, and a page would be run."""


@dataclass(frozen=True, kw_only=True)
class Downloads:
    repro: Repro
    script: str
    paths: list[str]
    left_out: tuple[str, ...] | None
    """Side files that are not published. None where it is not known whether there are any."""

    def command(self, cell: Cell) -> str:
        """With uv alone. `env` sets what decides whether some bugs show at all."""
        setup, repro = cell.setup, self.repro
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
        if repro.suite:
            words += ["PYTHONHASHSEED=0", "python", _CASE_RUNNER, script]
        else:
            words += ["python", "-m", "pytest", script] if repro.pytest else ["python", script]
        command = shlex.join([*words, *repro.arguments(cell.case)])
        packed = self.paths[0].endswith(_ARCHIVE)
        return (
            f"uv run --no-project python -m zipfile -e {_ARCHIVE} . && {command}"
            if packed
            else command
        )


def write_downloads(out: Output, repro: Repro, beside: SideFiles | None) -> Downloads:
    side_files = beside.contents if beside else {}
    script = repro.filename if side_files or _LOOSE.fullmatch(repro.filename) else "repro.py"
    files = {script: repro.text.encode()} | side_files
    if repro.suite:
        files[_CASE_RUNNER] = read_text(shipped("site") / "templates" / _CASE_RUNNER).encode()
    if len(files) > _MOST_LOOSE or not all(map(_LOOSE.fullmatch, files)):
        files = {_ARCHIVE: _zipped(files)}
    paths = [f"source/{slug(repro.name)}/{name}" for name in files]
    for path, content in zip(paths, files.values(), strict=True):
        out.write(path, content)
    return Downloads(
        repro=repro,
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
