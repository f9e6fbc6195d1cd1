"""bubblewrap: the system and the environment read-only, a scratch folder, and nothing else."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from matrix.envs.environment import Environment
from matrix.errors import InputError
from matrix.plumbing.processes import capture, file_lock

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys")
# Not all of /etc, which may hold an index's credentials.
_SETTINGS = ("alternatives", "group", "ld.so.cache", "localtime", "os-release", "passwd")


def bubblewrap() -> str:
    if found := shutil.which("bwrap"):
        return found
    raise InputError("--sandbox needs bubblewrap, on Linux; install it (apt install bubblewrap)")


def wrapper(environment: Environment, scratch: Path, visible: Iterable[Path]) -> list[str]:
    """The start of a command line. The harness runs inside, so a crash is still seen as one."""
    readable = [
        *_SYSTEM,
        *(f"/etc/{name}" for name in _SETTINGS),
        environment.base,
        environment.folder,
        environment.cache / "bytecode",
        *visible,
    ]
    command = [bubblewrap(), "--unshare-all", "--cap-drop", "ALL", "--new-session"]
    command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for path in map(str, readable):
        command += ["--ro-bind-try", path, path]
    command += ["--bind", str(scratch), str(scratch), "--remount-ro", "/"]
    return [*command, "--chdir", str(scratch / "work")]


def precompile(environment: Environment) -> None:
    """A sandboxed run cannot write bytecode, so it is compiled beforehand. No wheel's code runs."""
    done = environment.folder / "compiled"
    with file_lock(environment.folder / "compiling"):
        if not done.exists():
            capture(
                [environment.python, "-IS", "-m", "compileall", "-qq", environment.site_packages]
            )
            done.touch()
