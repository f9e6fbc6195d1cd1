"""Read the user's own git repository. Nothing here writes to it."""

import os
import shutil
import subprocess
from pathlib import Path

from matrix.core.utils.files import decoded, read_text
from matrix.core.utils.processes import capture
from matrix.errors import InputError


def listed_files(folder: Path) -> list[str]:
    """Those under it that git tracks or would. None outside a repository."""
    if not shutil.which("git"):
        return []
    done = run_git("-C", folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return list(dict.fromkeys(done.stdout.split("\0")[:-1]))


def tracked_files(folder: Path) -> set[str]:
    """Return the paths under a folder that git tracks. Outside a repository there are none."""
    return (
        set(run_git("-C", folder, "ls-files", "-z").stdout.split("\0"))
        if shutil.which("git")
        else set()
    )


def history_state(folder: Path) -> str:
    """All that a build could learn from git, but for what is uncommitted."""
    words = ["describe", "--always", "--tags", "--long", "--abbrev=40"]
    return run_git("-C", folder, *words).stdout if shutil.which("git") else ""


def borrow_history(folder: Path, tree: Path) -> Path:
    """Make `tree` a checkout of the repository that holds `folder`, if one does. Returns the
    folder's place in it, which is left empty."""
    if not listed_files(folder):
        return tree
    top = Path(run_git("-C", folder, "rev-parse", "--show-toplevel").stdout.rstrip("\n"))
    run_git("clone", "--shared", "--no-checkout", top, tree)
    run_git("-C", tree, "reset", "--quiet")
    if inner := folder.relative_to(top).as_posix().strip("."):  # a build may read ../README.md
        run_git("-C", tree, "checkout", "--", ".", f":(exclude,literal){inner}")
    return tree / folder.relative_to(top)


def read_versioned(path: Path) -> str:
    """A file, or one that is named as `REV:FILE`: from the working folder, or else from the top."""
    revision, colon, name = str(path).partition(":")
    if not colon or path.exists():
        return read_text(path)
    if not shutil.which("git") or run_git("rev-parse", "--git-dir").returncode:
        raise InputError(f"{path} is no file, and there is no git repository here to take it from")
    known = run_git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}")
    if known.returncode:
        raise InputError(f"{path}: git knows no revision {revision!r}; check it with `git log`")
    for place in (f"./{name}", name):
        command = ["git", "cat-file", "blob", f"{known.stdout.strip()}:{place}"]
        if not (done := subprocess.run(command, capture_output=True)).returncode:
            return decoded(done.stdout, str(path))
    raise InputError(f"{path}: there is no file {name} in {revision}; name one that was committed")


def run_git(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    """A partial clone would otherwise fetch what it lacks, and so change."""
    variables = {**os.environ, "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
    return capture(["git", *arguments], variables=variables)
