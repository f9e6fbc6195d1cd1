"""Install the user's project as `uv run` does, once for each state of its source."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.metadata import RawMetadata, parse_email

from matrix.core import ecosystem
from matrix.core.utils.files import digest, file_digest
from matrix.core.versions import PLATFORM
from matrix.engine.session import Session
from matrix.envs.bytecode import read_record
from matrix.errors import InputError, MachineError
from matrix.subjects.project.project import Project

ROOT = "@ROOT@"
"""Stands for the root of the project's tree in the files of an editable install."""
_INSTALL_SPECIFIC = ("direct_url.json", "uv_cache.json", "uv_build.json", "REQUESTED")
_BUILD_LEFTOVERS = {".git", "__pycache__", "build", "target"}


@dataclass(frozen=True, kw_only=True)
class Install:
    """What makes a project or a local wheel importable."""

    files: dict[str, Path] = field(default_factory=dict)
    """The files for site-packages."""
    templates: dict[str, str] = field(default_factory=dict)
    """The text of those files for site-packages that contain `ROOT`."""
    generated: dict[str, Path] = field(default_factory=dict)
    """The files that the build wrote into the tree, such as a compiled module."""
    metadata: RawMetadata = field(default_factory=lambda: RawMetadata())
    portable: bool = True
    """Whether it runs on Python versions other than the one that built it."""


def install_project(session: Session, project: Project, python: str) -> Install:
    """Install a project as an editable, or from its wheel if its back end cannot do that."""
    place = project.tree.relative(project.folder)
    if not project.builds:
        src = project.folder / "src"
        folders = [place, *[f"{place}/src"] * (src.is_dir() and not (src / "__init__.py").exists())]
        paths = "".join(f"{ROOT}/{folder}\n" for folder in folders)
        return Install(templates={f"{project.name}.pth": paths}, metadata=project.declared())

    def fill(out: Path) -> None:
        with tempfile.TemporaryDirectory(prefix="stackmatrix-", ignore_cleanup_errors=True) as top:
            project.tree.copy_to(copy := Path(top, "tree").resolve())
            editable = project.back_end not in ecosystem.NO_EDITABLE_BUILDS
            with session.progress.doing(f"building {project.name}", slow=True):
                _install(session, project.given, copy / place, python, out, editable=editable)
            _keep_generated(copy, project.tree.files, out / "tree")
            for file in filter(Path.is_file, (out / "site").iterdir()):
                if file.suffix in {".pth", ".py"}:
                    file.write_bytes(file.read_bytes().replace(bytes(copy), ROOT.encode()))

    key = digest("editable", project.tree.digest, place, python, PLATFORM)
    return _read(session.artifacts.folder(key, fill))


def install_wheel(session: Session, wheel: Path, python: str) -> Install:
    """Install a wheel or an sdist that a project names by its path."""

    def fill(out: Path) -> None:
        _install(session, os.path.relpath(wheel), wheel, python, out, editable=False)

    return _read(session.artifacts.folder(digest(file_digest(wheel), python, PLATFORM), fill))


def _install(
    session: Session, name: str, source: Path, python: str, out: Path, *, editable: bool
) -> None:
    uv = session.environments.uv
    if not uv.find_python(python):
        raise MachineError(f"Python {python} is not installed; run `uv python install {python}`")
    done = uv.install_from_source(python, source, out / "site", editable=editable)
    if done.returncode and editable:
        done = uv.install_from_source(python, source, out / "site", editable=False)
    if done.returncode:
        error = InputError(f"--with {name} does not build; its build ends with:")
        for line in _last_lines((done.stdout + done.stderr).replace(str(source), ".")):
            error.add_note(line)
        raise error
    _make_reproducible(out / "site")


def _keep_generated(copy: Path, sources: dict[str, Path], out: Path) -> None:
    """Copy to `out` the files that a build added to its copy of the tree, or changed there."""
    for folder, folders, names in os.walk(copy):
        folders[:] = set(folders) - _BUILD_LEFTOVERS
        for file in filter(Path.is_file, (Path(folder, name) for name in names)):
            name = file.relative_to(copy).as_posix()
            if name not in sources or file_digest(file) != file_digest(sources[name]):
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, out / name)


def _read(folder: Path) -> Install:
    def files_in(part: Path) -> dict[str, Path]:
        return {p.relative_to(part).as_posix(): p for p in sorted(part.rglob("*")) if p.is_file()}

    files, info = files_in(folder / "site"), next(folder.glob("site/*.dist-info"))
    naming = [n for n, file in files.items() if "/" not in n and ROOT.encode() in file.read_bytes()]
    templates = {name: files.pop(name).read_text(encoding="utf-8") for name in naming}
    tags = re.findall(r"(?m)^Tag: (\S+)", (info / "WHEEL").read_text(encoding="utf-8"))
    return Install(
        files=files,
        templates=templates,
        generated=files_in(folder / "tree"),
        metadata=parse_email((info / "METADATA").read_bytes())[0],
        portable=any(tag.startswith("py3-") or "-abi3-" in tag for tag in tags),
    )


def _make_reproducible(folder: Path) -> None:
    """Remove all traces of where and when an install was made.

    These files are part of a run's key, so any such difference would cause a rerun.
    """
    info = next(folder.glob("*.dist-info"))
    for name in _INSTALL_SPECIFIC:
        (info / name).unlink(missing_ok=True)
    (folder / ".lock").unlink(missing_ok=True)
    names = [row[0] for row in read_record(info) if (folder / row[0]).exists()]
    (info / "RECORD").write_text("".join(f"{name},,\n" for name in sorted(names)), "utf-8")
    for script in filter(Path.is_file, folder.glob("bin/*")):
        shebang = rb"\A#!(/\S*python\S*|/bin/sh\n'''exec' .*\n' ''')\n"
        script.write_bytes(re.sub(shebang, b"#!/usr/bin/env python\n", script.read_bytes()))


def _last_lines(log: str) -> Iterator[str]:
    """Return the last lines of a build's log, without traceback frames."""
    lines = [line for line in log.splitlines() if line.strip()]
    messages = [
        line for line in lines if not re.match(r'\s*(Traceback|File "|hint: |[~^]+$)', line)
    ]
    return (line.strip()[:200] for line in (messages or lines)[-8:])
