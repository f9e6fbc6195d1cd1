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
    def __init__(self, path: Path) -> None:
        try:
            found = run_git("-C", path, "rev-parse", "--path-format=absolute", "--git-common-dir")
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
        done = run_git("--git-dir", self._folder, "cat-file", "blob", f"{commit}:{path}")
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
            if (done := run_git(*step)).returncode:
                raise MachineError(
                    f"git cannot check out {commit[:10]}: {done.stderr.strip()[-300:]}"
                )

    def link(self, package: str, commit: str) -> str | None:
        found = re.search(r"\bgithub\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", self._origin)
        home = ecosystem.REPOSITORIES.get(package) or (found and f"https://github.com/{found[1]}")
        return home and f"{home}/commit/{commit}"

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
