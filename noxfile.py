"""`nox -s matrix` is the main job, and `nox -l` lists the rest. A bare `nox` downloads no torch."""

import atexit
import fcntl
import hashlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import tomllib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import nox

nox.needs_version = ">=2026.10.20"
nox.options.sessions = ["lint", "tests"]

ROOT = Path(__file__).parent
PYPROJECT = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
SETTINGS = tomllib.loads(PYPROJECT)
AXES: dict[str, list[str]] = SETTINGS["tool"]["stackmatrix"]["axes"]
SUITES: list[str] = SETTINGS["tool"]["stackmatrix"]["schedule"]["suites"]
TOOLS = ROOT / ".nox" / "stackmatrix"
NOTES = "STACKMATRIX_NOX_NOTES"


def tool(session: nox.Session, *command: str, group: str = "") -> None:
    """Run a command from the one environment that all sessions share."""
    folder = TOOLS
    # Written once an install has ended well, so a failed one is never taken for done.
    done = folder / f"installed-{group}-{hashlib.sha256(PYPROJECT.encode()).hexdigest()[:12]}"
    folder.parent.mkdir(exist_ok=True)
    with (folder.parent / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            if not any(folder.glob("installed-*")) or not (folder / "bin" / "python").exists():
                shutil.rmtree(folder, ignore_errors=True)
                session.run(sys.executable, "-m", "venv", folder, silent=True)
            extras = SETTINGS["dependency-groups"].get(group, [])
            pip = [f"{folder}/bin/python", "-m", "pip", "install", "--no-compile"]
            if session.run(*pip, "-e", ROOT, *extras, silent=True) is not None:
                done.touch()  # not under --install-only, which runs nothing
    path = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    # Without bytecode, each session would compile the tool again.
    variables = {"PATH": path, "PYTHONDONTWRITEBYTECODE": None, NOTES: None}
    # By default nox joins standard error to the output, which would put progress into --json.
    session.run(folder / "bin" / command[0], *command[1:], env=variables, stderr=None, log=False)


def combinations() -> list[Any]:
    """Return a session's pins for each combination, or one session's for the whole grid.

    `nox -s matrix` asks for them all. One session then plans them together, so that they share
    imports, overlap on the cores, and have one progress bar.
    """
    axes = [[f"{name}=={version}" for version in AXES[name]] for name in AXES]
    words = set(itertools.takewhile("--".__ne__, sys.argv))
    choosing = ("-l", "--list", "-k", "--keywords", "matrix(")
    if "matrix" in words and not any(word.startswith(choosing) for word in words):
        return [nox.param((), id="the whole grid")]
    return [
        nox.param(pins, id=", ".join(pins).replace("==", " ")) for pins in itertools.product(*axes)
    ]


@nox.session(python=False, allow_parallel=True)
@nox.parametrize("pins", combinations())
def matrix(session: nox.Session, pins: tuple[str, ...]) -> None:
    """Run every repro on this combination."""
    note = Path(os.environ[NOTES], str(os.getpid()) + session.name)
    note.parent.mkdir(parents=True, exist_ok=True)
    note.touch()
    tool(session, "matrix", "run", "--no-table", *(f"--pin={p}" for p in pins), *session.posargs)
    note.write_text(json.dumps(_results_flag(session.posargs)))


def end_on_the_answer(notes: Path, started: str) -> None:
    """Print the summary after nox's own list of sessions, if they all ended well.

    Under `nox -j` each session is a process of its own, so they leave notes. A note is empty at the
    start, and then says where the results are.
    """
    said = [note.read_text() for note in notes.glob("*")]
    shutil.rmtree(notes, ignore_errors=True)
    if said and all(said) and (TOOLS / "bin" / "matrix").exists():
        print(flush=True)
        summary = ["summary", f"--since={started}", "--site=site/public", *json.loads(said[0])]
        subprocess.run([TOOLS / "bin" / "matrix", *summary], cwd=ROOT)


if NOTES not in os.environ:
    os.environ[NOTES] = str(ROOT / ".nox" / f"notes-{os.getpid()}")
    atexit.register(end_on_the_answer, Path(os.environ[NOTES]), datetime.now(UTC).isoformat())


@nox.session(python=False)
def operators(session: nox.Session) -> None:
    """Run the operator suites on the grid."""
    tool(session, "matrix", "run", *(f"--repro={suite}" for suite in SUITES), *session.posargs)


@nox.session(python=False)
def models(session: nox.Session) -> None:
    """Run the public models on the grid, and find the nodes that block them."""
    tool(session, "matrix", "run", "--repro=suites/models.toml", "--explain", *session.posargs)


@nox.session(python=False)
def show(session: nox.Session) -> None:
    """Print the stored results."""
    tool(session, "matrix", "show", *session.posargs)


@nox.session(python=False)
def site(session: nox.Session) -> None:
    """Render the site into site/public."""
    tool(session, "matrix", "site", *session.posargs)


@nox.session(python=False)
def bisect(session: nox.Session) -> None:
    """Run the bisector: nox -s bisect -- --repro masked_select.py"""
    tool(session, "bisect", *session.posargs)


@nox.session(python=False)
def tests(session: nox.Session) -> None:
    """Test against a loopback index of tiny wheels."""
    workers = f"-n={(os.cpu_count() or 1) + 1}"  # one more, as a test often waits for a process
    tool(session, "pytest", workers, "--dist=loadgroup", *session.posargs, group="tests")


@nox.session(python=False)
def wheels(session: nox.Session) -> None:
    """Test on real wheels without torch: known answers, models, forking, and suites."""
    tool(session, "pytest", "-n=2", "-m=wheels", "tests/wheels", *session.posargs, group="tests")


@nox.session(python=False)
def lint(session: nox.Session) -> None:
    """Run ruff on all code, and mypy and import-linter on the source."""
    tool(session, "ruff", "check", group="lint")
    tool(session, "ruff", "format", "--check", group="lint")
    tool(session, "mypy", group="lint")
    tool(session, "lint-imports", "--no-cache", group="lint")


@nox.session(python=False)
def bench(session: nox.Session) -> None:
    """Measure stackmatrix beside the plain way: nox -s bench -- matrix bisect ..."""
    tool(session, "python", "-m", "bench", *session.posargs, group="bench")


def _results_flag(arguments: list[str]) -> list[str]:
    """Return the --results flag among the arguments, if any."""
    pairs = itertools.pairwise(["", *arguments])
    return [
        word if word.startswith("--results=") else f"--results={word}"
        for previous, word in pairs
        if previous == "--results" or word.startswith("--results=")
    ]
