"""Read the history of a package from a clone of its repository. Nothing here writes to it."""

import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from matrix.core import ecosystem
from matrix.core.release import tags_of
from matrix.core.utils.git import run_git
from matrix.core.utils.text import one_line
from matrix.errors import InputError, MachineError


class Commit(NamedTuple):
    id: str
    subject: str
    body: str
    patch: str


class Clone:
    """A read-only view of the repository that `--git` names."""

    def __init__(self, path: Path) -> None:
        try:
            result = run_git("-C", path, "rev-parse", "--path-format=absolute", "--git-common-dir")
        except FileNotFoundError:
            raise InputError("--git needs git; install it") from None
        if result.returncode:
            raise InputError(f"--git: {path} is no git repository; clone the package's repository")
        self._folder = result.stdout.strip()
        self.objects = Path(self._folder, "objects")

    def lacks_history(self, *commits: str | None) -> bool:
        """Tell whether a shallow clone is cut off somewhere between two commits.

        None stands for a commit that was not found, which a shallow clone would also explain.
        """
        shallow_file = Path(self._folder, "shallow")
        boundary = (
            set(shallow_file.read_text(encoding="ascii").split())
            if shallow_file.exists()
            else set()
        )
        if not boundary or None in commits:
            return bool(boundary)
        return not boundary.isdisjoint(self._read("rev-list", "{}...{}".format(*commits)).split())

    def release(self, package: str, version: str) -> str | None:
        """Return the commit that a release's tag points to, or None if there is no such tag."""
        for tag in tags_of(package, version):
            if tag in self._tags:
                return self._read("rev-parse", f"refs/tags/{tag}^{{commit}}").strip()
        return None

    def commit(self, ref: str) -> str | None:
        """Return the commit that a branch, tag or hash names, or None if there is none."""
        for name in (ref, f"origin/{ref}"):
            asked = ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"]
            if not (done := run_git("--git-dir", self._folder, *asked)).returncode:
                return done.stdout.strip()
        return None

    def commits_between(self, before: str, after: str) -> list[Commit]:
        """Return the commits whose changes `after` has and `before` lacks, newest first.

        Neither revision needs to be an ancestor of the other.
        """
        plain = [
            "--no-merges",
            "--no-color",
            "--no-ext-diff",
            "--no-textconv",
            "--no-show-signature",
        ]
        output_format = ["--format=%x00%H%x00%s%x00%b%x00", "--patch", "--unified=0", "--no-prefix"]
        selection = ["--cherry-pick", "--right-only", f"{before}...{after}"]
        log = self._read("log", *plain, *output_format, *selection, "--")
        fields = log.split("\0")[1:]
        return [Commit(*fields[n : n + 4]) for n in range(0, len(fields) - 3, 4)]

    def paths(self, commit: str) -> list[str]:
        """Return the paths that a commit changes."""
        listed = self._read(
            "diff-tree", "-r", "-z", "--name-only", "--no-commit-id", "--root", commit
        )
        return listed.split("\0")[:-1]

    def text(self, commit: str, path: str) -> str | None:
        """Return a file's content at a commit, or None if it does not exist there."""
        done = run_git("--git-dir", self._folder, "cat-file", "blob", f"{commit}:{path}")
        return None if done.returncode else done.stdout

    def subject(self, commit: str) -> str:
        return self._read("rev-list", "-1", "--format=%s", commit).partition("\n")[2].strip()

    def parents(self, commit: str) -> list[str]:
        return self._read("rev-parse", f"{commit}^@").split()

    def branch(self, tip: str, without: str) -> list[str]:
        """Return the first-parent history of `tip` that `without` lacks, oldest first."""
        return self._read("rev-list", "--first-parent", "--reverse", f"{without}..{tip}").split()

    def check_out(self, commit: str, tree: Path) -> None:
        """Check out a commit and its submodules in `tree`.

        The tree is a new clone that shares this one's objects, since `git worktree` would write to
        the user's repository.
        """
        # A submodule's relative URL is resolved against the origin of the user's clone.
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
            if (done := run_git(*step)).returncode:
                raise MachineError(
                    f"git cannot check out {commit[:10]}: {done.stderr.strip()[-300:]}"
                )

    def link(self, package: str, commit: str) -> str | None:
        """Return the web address of a commit, if the package's repository is known or on GitHub."""
        match = re.search(r"\bgithub\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", self._origin)
        repository = ecosystem.REPOSITORIES.get(package) or (
            match and f"https://github.com/{match[1]}"
        )
        return repository and f"{repository}/commit/{commit}"

    @cached_property
    def _origin(self) -> str:
        return run_git("--git-dir", self._folder, "config", "remote.origin.url").stdout.strip()

    @cached_property
    def _tags(self) -> set[str]:
        return set(self._read("tag", "--no-column").split())

    def _read(self, *arguments: str) -> str:
        done = run_git("--git-dir", self._folder, *arguments)
        if done.returncode:
            raise InputError(f"--git: {one_line(done.stderr)}; use a full clone")
        return done.stdout
