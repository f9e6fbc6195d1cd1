"""`matrix shell`: open a shell in a throwaway copy of a cell's environment."""

import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from uv import find_uv_bin

from matrix.api.pinned import load_pinned
from matrix.core.versions import format_versions
from matrix.engine.session import Options, Session
from matrix.engine.subject import SCRIPT, Subject
from matrix.envs.environment import Environment
from matrix.errors import InputError
from matrix.run.scratch import Scratch
from matrix.sandbox.policy import Policy

_TERMINAL_VARIABLES = ("TERM", "COLORTERM", "EDITOR", "VISUAL", "PAGER", "USER")


def open_shell(
    repro: str,
    pins: Mapping[str, Sequence[str]],
    command: Sequence[str],
    requirements: Sequence[str] = (),
    today: bool = False,
    **options: Unpack[Options],
) -> int:
    """Run the command, or else an interactive shell, and return its exit code."""
    with Session(options | {"refresh": True} if today else options) as session:
        subject, request = load_pinned(session, repro, pins, requirements)
        request = replace(request, mode="today") if today else request
        lock, settings = session.job_runner.locked(request).lock, session.job_runner.settings
        assert lock
        session.callback((scratch := Scratch()).remove)
        environment = Environment(scratch.folder / "envs" / "cell")
        session.environments.installer.copy(lock, format_versions(request.pins), environment)
        _add_installers(environment.python.parent)
        # Nothing is linked, since the user may change any file, even a model.
        job = replace(subject.job(), files=replace(subject.files, linked=frozenset()))
        scratch.prepare(job)
        policy = None
        if settings.sandboxes(subject.repro, lock):
            policy = Policy(writable=(scratch.folder,), readable=environment.needed_paths)
        variables = settings.variables(environment, scratch.folder, job, policy)
        variables = {n: os.environ[n] for n in _TERMINAL_VARIABLES if n in os.environ} | variables
        start = _run_command(subject, scratch.work)
        if not command:
            command = _interactive_shell(scratch.folder / "home", format_versions(request.pins))
            message = (
                f"Python {lock.python} with {format_versions(request.pins)}. "
                f"Run the repro with: {start}\n"
                "This is a copy, and all that you change in it is gone when you leave."
            )
            if policy:
                message += "\nIt is sandboxed and has no network; --no-sandbox lifts that."
            session.progress(message)
        session.progress.close()
        return _run_in_foreground(settings.wrap(command, policy), scratch.work, variables)


def _add_installers(folder: Path) -> None:
    """Add `uv` and `pip` wrappers, so that `pip` does not change the user's real environment."""
    uv = shlex.quote(find_uv_bin())
    for name, command in {"uv": uv, "pip": f"{uv} pip", "pip3": f"{uv} pip"}.items():
        if not (path := folder / name).exists():
            path.write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
            path.chmod(0o755)


def _run_command(subject: Subject, work: Path) -> str:
    """Return the command that runs the subject, and write the files that this needs."""
    words, helpers = subject.by_hand("CASE" if subject.traits.has_outcomes else None)
    for name, text in helpers.items():
        (work / name).write_text(text, encoding="utf-8")
    return shlex.join(subject.repro.filename if word == SCRIPT else word for word in words)


def _interactive_shell(home: Path, label: str) -> list[str]:
    """Return the shell to start. The user's rc files are not used, as they could change PATH."""
    prompt = shlex.quote(f"({label}) $ ")
    for name in (".bashrc", ".zshrc"):
        (home / name).write_text(f"PS1={prompt}\n", encoding="utf-8")
    return [os.environ.get("SHELL") or "sh"]


def _run_in_foreground(command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> int:
    try:
        process = subprocess.Popen(command, cwd=folder, env=variables)
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}; check its name") from None
    # Ctrl-C is meant for the child, such as a debugger.
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        code = process.wait()
    finally:
        signal.signal(signal.SIGINT, before)
        process.kill()
    return code if code >= 0 else 128 - code
