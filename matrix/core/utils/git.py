"""Read the user's own git repository. Nothing here writes to it."""

import os
import shutil
import subprocess
from pathlib import Path

from matrix.core.utils.files import decoded, read_text
from matrix.core.utils.processes import capture
from matrix.errors import InputError


def repository_top(folder: Path) -> Path | None:
    """Return the top of the repository that holds a folder, unless git ignores all of its files."""
    if not shutil.which("git") or not (tracked_files(folder) - {""} or untracked_files(folder)):
        return None
    return Path(run_git("-C", folder, "rev-parse", "--show-toplevel").stdout.rstrip("\n")).resolve()


def untracked_files(folder: Path) -> list[str]:
    """Return the paths under a folder that git neither tracks nor ignores."""
    done = run_git("-C", folder, "ls-files", "-z", "--others", "--exclude-standard")
    return done.stdout.split("\0")[:-1]


def tracked_files(folder: Path) -> set[str]:
    """Return the paths under a folder that git tracks. Outside a repository there are none."""
    if not shutil.which("git"):
        return set()
    return set(run_git("-C", folder, "ls-files", "-z").stdout.split("\0"))


def history_state(folder: Path) -> str:
    """Return `git describe`: what a build can learn from git, apart from uncommitted changes."""
    words = ["describe", "--always", "--tags", "--long", "--abbrev=40"]
    return run_git("-C", folder, *words).stdout if shutil.which("git") else ""


def borrow_history(top: Path, tree: Path) -> None:
    """Make `tree` a clone of the repository at `top`, with no file checked out."""
    run_git("clone", "--shared", "--no-checkout", top, tree)
    run_git("-C", tree, "reset", "--quiet")


def read_versioned(path: Path) -> str:
    """Read a file, which may be named as `REV:FILE` to take it from git.

    FILE is looked up from the working folder first, and then from the repository's root.
    """
    revision, colon, name = str(path).partition(":")
    if not colon or path.exists():
        return read_text(path)
    if not shutil.which("git") or run_git("rev-parse", "--git-dir").returncode:
        raise InputError(f"{path} is no file, and there is no git repository here to take it from")
    tree = run_git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}")
    if tree.returncode:
        raise InputError(f"{path}: git knows no revision {revision!r}; check it with `git log`")
    for candidate in (f"./{name}", name):
        command = ["git", "cat-file", "blob", f"{tree.stdout.strip()}:{candidate}"]
        if not (blob := subprocess.run(command, capture_output=True)).returncode:
            return decoded(blob.stdout, str(path))
    raise InputError(f"{path}: there is no file {name} in {revision}; name one that was committed")


def run_git(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    """Run git without prompts or lazy fetches, which would modify a partial clone."""
    variables = {**os.environ, "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
    return capture(["git", *arguments], variables=variables)
