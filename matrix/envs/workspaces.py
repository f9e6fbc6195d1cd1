"""Ask uv what a workspace holds and what its lock installs. Neither question needs an index."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from matrix.core.utils.processes import capture
from matrix.errors import InputError


def workspace_root(folder: Path) -> Path:
    """Return the root of the uv workspace that a project belongs to, or else its own folder."""
    done = _uv(folder, "workspace", "dir")
    return folder if done.returncode else Path(done.stdout.rstrip("\n")).resolve()


def workspace_members(root: Path) -> list[Path]:
    done = _uv(root, "workspace", "list", "--paths")
    if done.returncode:
        raise InputError(f"uv cannot read the workspace in {root}: {_complaint(done)}; correct it")
    return [Path(line).resolve() for line in done.stdout.splitlines()]


def export_lock(
    text: str, where: str, pyprojects: Mapping[str, object], options: Sequence[str]
) -> list[str]:
    """Return the requirements that `uv export` gives for the text of a uv.lock.

    `pyprojects` holds the pyproject.toml of each folder of its workspace.
    """
    with tempfile.TemporaryDirectory(prefix="stackmatrix-") as folder:
        Path(folder, "uv.lock").write_text(text, encoding="utf-8")
        for member, document in pyprojects.items():
            Path(folder, member).mkdir(exist_ok=True)
            Path(folder, member, "pyproject.toml").write_bytes(msgspec.toml.encode(document))
        plain = ["--frozen", "--no-hashes", "--no-annotate", "--no-header"]
        done = _uv(Path(folder), "export", *plain, *options)
    if done.returncode:
        complaint = _complaint(done).replace(f"{folder}/", "")
        raise InputError(f"uv cannot export {where}: {complaint}; check it with `uv export`")
    return done.stdout.splitlines()


def _uv(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    from uv import find_uv_bin

    options = [f"--directory={folder}", "--offline", "--no-cache", "--color=never"]
    variables = {name: v for name, v in os.environ.items() if not name.startswith("UV_")}
    return capture([find_uv_bin(), *options, *arguments], variables=variables)


def _complaint(done: subprocess.CompletedProcess[str]) -> str:
    return " ".join(done.stderr.rpartition("error: ")[2].split())[:500]
