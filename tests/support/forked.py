"""Run a command in a process of its own, forked from one that has done the imports.

Importing is half of what a command costs on tiny wheels, and the tests run hundreds.
"""

import importlib
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    [
        *("matrix.cli.subcommands", "matrix.run.local", "rich.table"),
        *("matrix.envs.install", "matrix.envs.pages", "matrix.envs.resolve", "httpcore2", "psutil"),
    ]
)


def run_forked(name, arguments, folder, env):
    """The exit code, standard output and standard error."""
    with tempfile.TemporaryDirectory() as scratch:
        logs = [Path(scratch, stream) for stream in ("stdout", "stderr")]
        process = _SERVER.Process(target=_command, args=(name, arguments, folder, env, logs))
        process.start()
        process.join()
        return process.exitcode, *(log.read_text(encoding="utf-8") for log in logs)


def _command(name, arguments, folder, env, logs):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, log in enumerate(logs, start=1):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.exit(importlib.import_module(f"matrix.cli.{name}_command").main(arguments))
