"""Choose a sandbox that works on this machine, and wrap a command in it."""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from matrix.core.utils.processes import capture
from matrix.errors import InputError
from matrix.sandbox.policy import Policy

Wrapper = Callable[[Policy], list[str]]
"""Returns the words to put in front of a command."""

_START_LAUNCHER = (
    "import sys; sys.path.append(sys.argv.pop(1)); from matrix.sandbox.launcher import main; main()"
)


def sandboxed(command: Sequence[str | Path], policy: Policy, *, isolate: bool = False) -> list[str]:
    """Return the command line that runs `command` under the policy."""
    return [*require_sandbox(isolate=isolate)(policy), *map(str, command)]


@cache
def require_sandbox(*, isolate: bool = False) -> Wrapper:
    """Return the first mechanism that works here, or raise `InputError` if none does.

    `isolate` prefers bubblewrap, which also hides that other files and processes exist.
    """
    linux = [_bubblewrap, _landlock] if isolate else [_landlock, _bubblewrap]
    for wrapper in [_seatbelt] if sys.platform == "darwin" else linux:
        with tempfile.TemporaryDirectory(prefix="stackmatrix-") as folder:
            command = [*wrapper(Policy(writable=(Path(folder),))), "/bin/sh", "-c", ":"]
            if shutil.which(command[0]) and not capture(command, folder=Path(folder)).returncode:
                return wrapper
    raise InputError(
        "this code must run in a sandbox, and none works on this machine; use Linux 5.13 or later "
        "with Landlock, install bubblewrap, or pass --no-sandbox to run it with your own rights"
    )


def _landlock(policy: Policy) -> list[str]:
    paths = [list(map(str, policy.all_readable)), list(map(str, policy.writable))]
    package_home = str(Path(__file__).parents[2])
    return [sys.executable, "-IS", "-c", _START_LAUNCHER, package_home, json.dumps(paths)]


def _bubblewrap(policy: Policy) -> list[str]:
    command = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--cap-drop", "ALL"]
    command += ["--new-session", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for path in map(str, policy.all_readable):
        command += ["--ro-bind", path, path]
    for path in map(str, policy.writable):
        command += ["--bind", path, path]
    return [*command, "--remount-ro", "/"]


def _seatbelt(policy: Policy) -> list[str]:
    """Use the sandbox of macOS. Paths go in as parameters, so that they need no quoting."""
    grants = [
        *(("file-read*", path) for path in policy.all_readable),
        *(("file-read* file-write*", path) for path in policy.writable),
    ]
    rules = [
        "(version 1) (deny default)",
        "(allow process-exec process-fork sysctl-read file-read-metadata file-map-executable)",
        "(allow ipc-posix-sem ipc-posix-shm) (allow signal process-info* (target same-sandbox))",
        '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))',
        '(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))',
        '(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))',
        *(f'(allow {rights} (subpath (param "P{n}")))' for n, (rights, _) in enumerate(grants)),
    ]
    parameters = [f"-DP{n}={path.resolve()}" for n, (_, path) in enumerate(grants)]
    return ["/usr/bin/sandbox-exec", "-p", "\n".join(rules), *parameters]
