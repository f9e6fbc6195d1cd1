"""Build the user's project once per state of its source, and unpack it in the artifact cache."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from packaging.metadata import RawMetadata, parse_email

from matrix.core.utils.files import digest, file_digest
from matrix.core.utils.git import history_state
from matrix.core.utils.progress import Progress
from matrix.core.versions import PLATFORM
from matrix.envs.artifacts import ArtifactCache
from matrix.envs.bytecode import read_record
from matrix.envs.uv import Uv
from matrix.errors import InputError, MachineError
from matrix.subjects.project.project import Project

_INSTALL_SPECIFIC = ("direct_url.json", "uv_cache.json", "REQUESTED")


class BuiltProject:
    """A project's wheel, installed in a folder of the artifact cache."""

    def __init__(self, folder: Path) -> None:
        self.files = {
            path.relative_to(folder).as_posix(): path
            for path in sorted(folder.rglob("*"))
            if path.is_file()
        }
        info = next(folder.glob("*.dist-info"))
        self.metadata: RawMetadata = parse_email((info / "METADATA").read_bytes())[0]
        tags = re.findall(r"(?m)^Tag: (\S+)", (info / "WHEEL").read_text(encoding="utf-8"))
        self.portable = any(tag.startswith("py3-") or "-abi3-" in tag for tag in tags)
        """Whether the wheel runs on Python versions other than the one that built it."""


def build(
    project: Project, python: str, uv: Uv, artifacts: ArtifactCache, progress: Progress
) -> BuiltProject:
    """Build and install the project's wheel, or reuse the cached result for the same sources."""

    def fill(out: Path) -> None:
        if not (interpreter := uv.find_python(python)):
            raise MachineError(
                f"Python {python} is not installed; run `uv python install {python}`"
            )
        with (
            progress.doing(f"building {project.name}", slow=True),
            tempfile.TemporaryDirectory(
                prefix="stackmatrix-", ignore_cleanup_errors=True
            ) as folder,
        ):
            done = uv.build(project.copy_to(Path(folder, "tree")), python, Path(folder, "dist"))
            if done.returncode:
                error = InputError(f"--with {project.given} does not build; its build ends with:")
                for line in _last_lines(done.stdout + done.stderr, f"{folder}/tree"):
                    error.add_note(line)
                raise error
            (wheel,) = Path(folder, "dist").glob("*.whl")
            options = [f"--target={out}", "--no-cache"]
            uv.install(Path(interpreter), [str(wheel)], (), *options)
        _make_reproducible(out)

    sources = {name: file_digest(file) for name, file in project.sources.items()}
    return BuiltProject(
        artifacts.folder(digest(sources, history_state(project.folder), python, PLATFORM), fill)
    )


def _make_reproducible(folder: Path) -> None:
    """Remove the README, the licences and all traces of where and when the wheel was built.

    These files are part of a run's key, so any such difference would cause a rerun.
    """
    info = next(folder.glob("*.dist-info"))
    for name in _INSTALL_SPECIFIC:
        (info / name).unlink(missing_ok=True)
    (folder / ".lock").unlink(missing_ok=True)
    shutil.rmtree(info / "licenses", ignore_errors=True)
    metadata = info / "METADATA"
    metadata.write_bytes(metadata.read_bytes().partition(b"\n\n")[0] + b"\n")
    names = [row[0] for row in read_record(info) if (folder / row[0]).exists()]
    (info / "RECORD").write_text("".join(f"{name},,\n" for name in sorted(names)), "utf-8")
    for script in filter(Path.is_file, folder.glob("bin/*")):
        shebang = rb"\A#!(/\S*python\S*|/bin/sh\n'''exec' .*\n' ''')\n"
        script.write_bytes(re.sub(shebang, b"#!/usr/bin/env python\n", script.read_bytes()))


def _last_lines(log: str, tree: str) -> Iterator[str]:
    """Return the last lines of a build's log, without traceback frames."""
    lines = [line for line in log.replace(tree, ".").splitlines() if line.strip()]
    messages = [line for line in lines if not re.match(r'Traceback|  File "|    |hint: ', line)]
    return (line[:200] for line in (messages or lines)[-8:])
