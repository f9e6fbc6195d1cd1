"""Git repositories, a package's or the user's, which are only ever read."""

import os
import re
import shutil
import subprocess
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from matrix import ecosystem
from matrix.errors import InputError, MachineError
from matrix.plumbing.files import decoded, read_text
from matrix.plumbing.processes import capture
from matrix.plumbing.text import one_line


class Commit(NamedTuple):
    id: str
    subject: str
    body: str
    patch: str


def tags_of(package: str, version: str) -> list[str]:
    """The spellings that a release's tag may have, likeliest first."""
    dotted = re.sub(r"(?<=\d)(a|b|rc)", r".\1", version)
    forms = [dotted, version] if package in ecosystem.DOTTED_CANDIDATE_TAGS else [version, dotted]
    forms.append(re.sub(r"(?<=\d)(a|b|rc)", r"-\1", version))
    return [prefix + form for prefix in ("v", "", f"{package}-") for form in dict.fromkeys(forms)]


def compare_link(package: str, before: str, after: str) -> str | None:
    if package not in ecosystem.REPOSITORIES or "+local" in before + after:
        return None
    old, new = tags_of(package, before)[0], tags_of(package, after)[0]
    return f"{ecosystem.REPOSITORIES[package]}/compare/{old}...{new}"


class Clone:
    def __init__(self, path: Path) -> None:
        try:
            found = _git("-C", path, "rev-parse", "--path-format=absolute", "--git-common-dir")
        except FileNotFoundError:
            raise InputError("--git needs git; install it") from None
        if found.returncode:
            raise InputError(f"--git: {path} is no git repository; clone the package's repository")
        self._folder = found.stdout.strip()
        self.objects = Path(self._folder, "objects")

    def lacks_history(self, *commits: str | None) -> bool:
        """Tell whether a shallow clone is cut off somewhere between two commits. A commit that is
        None was not found, which a shallow clone explains too."""
        listed = Path(self._folder, "shallow")
        cuts = set(listed.read_text(encoding="ascii").split()) if listed.exists() else set()
        if not cuts or None in commits:
            return bool(cuts)
        return not cuts.isdisjoint(self._read("rev-list", "{}...{}".format(*commits)).split())

    def release(self, package: str, version: str) -> str | None:
        """The commit that its tag names."""
        tags = (tag for tag in tags_of(package, version) if tag in self._tags)
        return next(
            (self._read("rev-parse", f"refs/tags/{t}^{{commit}}").strip() for t in tags), None
        )

    def commits_between(self, before: str, after: str) -> list[Commit]:
        """Those whose change the later has and the earlier lacks, newest first. Neither need be the
        other's ancestor."""
        plain = [
            "--no-merges",
            "--no-color",
            "--no-ext-diff",
            "--no-textconv",
            "--no-show-signature",
        ]
        shape = ["--format=%x00%H%x00%s%x00%b%x00", "--patch", "--unified=0", "--no-prefix"]
        sides = ["--cherry-pick", "--right-only", f"{before}...{after}"]
        log = self._read("log", *plain, *shape, *sides, "--")
        return list(map(Commit._make, zip(*[iter(log.split("\0")[1:])] * 4, strict=False)))

    def paths(self, commit: str) -> list[str]:
        """Those that it changes."""
        listed = self._read(
            "diff-tree", "-r", "-z", "--name-only", "--no-commit-id", "--root", commit
        )
        return listed.split("\0")[:-1]

    def text(self, commit: str, path: str) -> str | None:
        done = _git("--git-dir", self._folder, "cat-file", "blob", f"{commit}:{path}")
        return None if done.returncode else done.stdout

    def subject(self, commit: str) -> str:
        return self._read("rev-list", "-1", "--format=%s", commit).partition("\n")[2].strip()

    def parents(self, commit: str) -> list[str]:
        return self._read("rev-parse", f"{commit}^@").split()

    def branch(self, tip: str, without: str) -> list[str]:
        """The commits of its main line that the other lacks, oldest first."""
        return self._read("rev-list", "--first-parent", "--reverse", f"{without}..{tip}").split()

    def check_out(self, commit: str, tree: Path) -> None:
        """In a clone that borrows this one's objects. `git worktree` would write into it."""
        # A submodule's relative address starts from where this clone came from.
        origin = self._origin or self._folder.removesuffix("/.git")
        origin = Path(origin).as_uri() if origin.startswith("/") else origin
        source = ["-c", f"remote.origin.url={origin}"]
        source += ["-c", "protocol.file.allow=always"] if origin.startswith("file:") else []
        steps = [
            ["clone", "--shared", "--no-checkout", self._folder, str(tree)],
            ["-C", str(tree), "checkout", "--detach", commit],
            ["-C", str(tree), *source, "submodule", "update", "--init", "--recursive"],
        ]
        for step in steps:
            if (done := _git(*step)).returncode:
                raise MachineError(
                    f"git cannot check out {commit[:10]}: {done.stderr.strip()[-300:]}"
                )

    def link(self, package: str, commit: str) -> str | None:
        found = re.search(r"\bgithub\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", self._origin)
        home = ecosystem.REPOSITORIES.get(package) or (found and f"https://github.com/{found[1]}")
        return home and f"{home}/commit/{commit}"

    @cached_property
    def _origin(self) -> str:
        return _git("--git-dir", self._folder, "config", "remote.origin.url").stdout.strip()

    @cached_property
    def _tags(self) -> set[str]:
        return set(self._read("tag", "--no-column").split())

    def _read(self, *arguments: str) -> str:
        done = _git("--git-dir", self._folder, *arguments)
        if done.returncode:
            raise InputError(f"--git: {one_line(done.stderr)}; use a full clone")
        return done.stdout


def listed_files(folder: Path) -> list[str]:
    """Those under it that git tracks or would. None outside a repository."""
    if not shutil.which("git"):
        return []
    done = _git("-C", folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return list(dict.fromkeys(done.stdout.split("\0")[:-1]))


def tracked_files(folder: Path) -> set[str]:
    """Return the paths under a folder that git tracks. Outside a repository there are none."""
    return (
        set(_git("-C", folder, "ls-files", "-z").stdout.split("\0"))
        if shutil.which("git")
        else set()
    )


def history_state(folder: Path) -> str:
    """All that a build could learn from git, but for what is uncommitted."""
    words = ["describe", "--always", "--tags", "--long", "--abbrev=40"]
    return _git("-C", folder, *words).stdout if shutil.which("git") else ""


def borrow_history(folder: Path, tree: Path) -> Path:
    """Make `tree` a checkout of the repository that holds `folder`, if one does. Returns the
    folder's place in it, which is left empty."""
    if not listed_files(folder):
        return tree
    top = Path(_git("-C", folder, "rev-parse", "--show-toplevel").stdout.rstrip("\n"))
    _git("clone", "--shared", "--no-checkout", top, tree)
    _git("-C", tree, "reset", "--quiet")
    if inner := folder.relative_to(top).as_posix().strip("."):  # a build may read ../README.md
        _git("-C", tree, "checkout", "--", ".", f":(exclude,literal){inner}")
    return tree / folder.relative_to(top)


def read_versioned(path: Path) -> str:
    """A file, or one that is named as `REV:FILE`: from the working folder, or else from the top."""
    revision, colon, name = str(path).partition(":")
    if not colon or path.exists():
        return read_text(path)
    if not shutil.which("git") or _git("rev-parse", "--git-dir").returncode:
        raise InputError(f"{path} is no file, and there is no git repository here to take it from")
    known = _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}")
    if known.returncode:
        raise InputError(f"{path}: git knows no revision {revision!r}; check it with `git log`")
    for place in (f"./{name}", name):
        command = ["git", "cat-file", "blob", f"{known.stdout.strip()}:{place}"]
        if not (done := subprocess.run(command, capture_output=True)).returncode:
            return decoded(done.stdout, str(path))
    raise InputError(f"{path}: there is no file {name} in {revision}; name one that was committed")


def _git(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    """A partial clone would otherwise fetch what it lacks, and so change."""
    variables = {**os.environ, "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
    return capture(["git", *arguments], variables=variables)
