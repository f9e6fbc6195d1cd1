"""Run a command in a process of its own, forked from one that has done the imports.

Importing is half of what a command costs on tiny wheels, and the tests run hundreds.
"""

import importlib
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

from tests.support import fake_python, fake_uv

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(["tests.support.warm"])


def run_forked(name, arguments, folder, env, fakes=(), wheels=()):
    """Return the exit code, standard output and standard error.

    `fakes` may hold "python" and "uv". The fake uv needs an index's `wheels`.
    """
    with tempfile.TemporaryDirectory() as scratch:
        logs = [Path(scratch, stream) for stream in ("stdout", "stderr")]
        given = name, arguments, folder, env, logs, fakes, wheels
        process = _SERVER.Process(target=_command, args=given)
        process.start()
        process.join()
        return process.exitcode, *(log.read_text(encoding="utf-8") for log in logs)


def _command(name, arguments, folder, env, logs, fakes, wheels):
    if "python" in fakes:
        fake_python.take_over()
    if "uv" in fakes:
        fake_uv.FakeUv(*wheels).take_over()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, log in enumerate(logs, start=1):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.exit(importlib.import_module(f"matrix.cli.{name}_command").main(arguments))
