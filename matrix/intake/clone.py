"""A clone of a package's repository, which is only ever read."""

import re
from pathlib import Path
from typing import NamedTuple

from matrix import ecosystem
from matrix.errors import InputError
from matrix.plumbing.processes import capture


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


def check_clone(clone: Path) -> None:
    try:
        failed = capture(["git", "-C", clone, "rev-parse", "--git-dir"]).returncode
    except FileNotFoundError:
        raise InputError("--git needs git; install it") from None
    if failed:
        raise InputError(f"--git: {clone} is no git repository; clone the package's repository")


def release_tag(clone: Path, package: str, version: str) -> str | None:
    present = set(capture(["git", "-C", clone, "tag"]).stdout.split())
    return next((f"refs/tags/{tag}" for tag in tags_of(package, version) if tag in present), None)


def commits_between(clone: Path, before: str, after: str) -> list[Commit]:
    """Those that the later tag has and the earlier lacks. Neither need be the other's ancestor."""
    plain = ["--no-merges", "--no-color", "--no-ext-diff", "--no-textconv"]
    shape = ["--format=%x00%H%x00%s%x00%b%x00", "--patch", "--unified=0", "--no-prefix"]
    log = capture(["git", "-C", clone, "log", *plain, *shape, f"{before}..{after}", "--"])
    return list(map(Commit._make, zip(*[iter(log.stdout.split("\0")[1:])] * 4, strict=False)))
