"""The one place where errors become a line on standard error and an exit code."""

import argparse
import contextlib
import gc
import io
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from matrix.cli.console import Console, write
from matrix.core.utils.files import os_errors_as_machine_errors
from matrix.core.utils.redact import redact
from matrix.core.utils.text import plain
from matrix.errors import InputError, MachineError

EXIT_OK, EXIT_FAILED, BAD_INPUT, MACHINE_FAULT, OWN_FAULT, INTERRUPTED = 0, 1, 2, 3, 4, 130


class Parser(argparse.ArgumentParser):
    """An argument parser that raises InputError instead of exiting."""

    def __init__(self, **options: object) -> None:
        # Abbreviations are off, since a new flag would break the scripts that used one.
        super().__init__(allow_abbrev=False, **options)  # type: ignore[arg-type]

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def guarded(program: str, command: Callable[[Console], int]) -> int:
    """Run a command, and return its exit code. Print any error to standard error."""

    def fail(code: int, message: str, *choices: str) -> int:
        first = " ".join(f"{program}: {message}".split())
        write(sys.stderr, ["\n  ".join(map(redact, (first, *map(plain, choices)))), "\n"])
        return code

    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        # nohup ignores SIGHUP, and that must stay so.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may lack a message's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    # A run builds many records and few cycles, so garbage collection can be rare.
    gc.set_threshold(500_000)
    try:
        with os_errors_as_machine_errors(), contextlib.closing(Console()) as console:
            code = command(console)
    except InputError as error:
        return fail(BAD_INPUT, str(error), *getattr(error, "__notes__", ()))
    except MachineError as error:
        return fail(MACHINE_FAULT, str(error))
    except KeyboardInterrupt:
        return fail(INTERRUPTED, "interrupted; the same command carries on from here")
    except Exception:
        import traceback

        write(sys.stderr, [redact(traceback.format_exc())])
        return fail(OWN_FAULT, "this is a fault of stackmatrix; please report the lines above")
    gc.freeze()  # Otherwise the interpreter would scan every object as it exits.
    return code


def _interrupt(number: int, frame: object) -> NoReturn:
    raise KeyboardInterrupt
