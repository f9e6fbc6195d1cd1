"""What the benchmarks share: timing a command, and the plain way's environments."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil
from uv import find_uv_bin

from matrix.core import ecosystem
from matrix.core.config import DEFAULT_DISK_BUDGET
from matrix.core.lock import Request
from matrix.core.utils.progress import Progress
from matrix.core.versions import PYTHON, as_pins
from matrix.envs.environment import cache_folder
from matrix.envs.environments import Environments
from matrix.envs.sources import Sources

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
UV = find_uv_bin()
FIRST_RELEASE = "d6abd7c"


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    """The most that the command's own process held."""


def variables(**more: str) -> dict[str, str]:
    """The plain way gets the same uv cache and the same settings for its libraries."""
    shared = {"UV_CACHE_DIR": os.environ.get("UV_CACHE_DIR") or str(cache_folder() / "uv")}
    return {**os.environ, **ecosystem.RUN_VARIABLES, **shared, **more}


def timed(
    command: Sequence[str | Path], folder: Path, more: Mapping[str, str] | None = None
) -> Timing:
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as log:
        env = variables(**(more or {}))
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.005 if time.monotonic() - started < 2 else 0.1)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read()[-3000:]}")
    return Timing(time.monotonic() - started, peak / 1e6)


def best_of_three(command: Sequence[str | Path], folder: Path, **more: str) -> float:
    return min(timed(command, folder, more).seconds for _ in range(3))


def environments() -> Environments:
    return Environments(Sources(), cache_folder(), DEFAULT_DISK_BUDGET, Progress())


def plain_environment(folder: Path, request: Request) -> Path:
    """Of its date, as today's TVM 0.25 fails at once and would flatter the plain way."""
    lock = environments().resolver.resolve(request).lock
    assert lock
    timed([UV, "venv", "--python", PYTHON, folder], ROOT)
    timed([UV, "pip", "install", "--python", folder, *as_pins(lock.packages)], ROOT)
    return folder / "bin" / "python"


def report(what: str, plain: float, ours: float, target: str) -> None:
    ratio = f"{plain / ours:.1f} times as fast"
    print(
        f"  {what}: {ratio} (plain {plain:.1f} s, ours {ours:.2f} s; target {target})", flush=True
    )


def write_wheel(folder: Path, name: str, version: str, code: str) -> None:
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", code)
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"
        )
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
        )
        wheel.writestr(f"{info}/RECORD", "")


def first_release(folder: Path) -> dict[str, str]:
    """Check it out into `first`. With these variables, the commands are its own."""
    timed(["git", "clone", "--shared", "--no-checkout", ROOT, "first"], folder)
    timed(["git", "checkout", FIRST_RELEASE], folder / "first")
    return {"PYTHONPATH": str(folder / "first")}
