"""Rank the commits between two releases by how much they have to do with a failure. No build.

A commit scores for each word that it shares with the repro and its error, most of all in its
subject, and for touching a file of the traceback. A word counts as far as it is rare, both among
the commits and among repros at large: they all say `compile` and `numpy`. Sweeping commits share
words with everything, so their score is scaled down. These are suspects, never findings.
"""

import ast
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from matrix import known, syntax
from matrix.errors import InputError
from matrix.files import read_text, shipped
from matrix.observation import Observation
from matrix.processes import capture
from matrix.signature import tidy

SHOWN = 5
_WEIGHTS = {"subject": 3.0, "body": 1.0, "paths": 1.0, "diff": 1.0}


@dataclass(frozen=True, kw_only=True)
class Suspect:
    commit: str
    subject: str
    reasons: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Suspects:
    commits: int = 0
    ranked: tuple[Suspect, ...] = ()
    problem: str = ""


@dataclass(frozen=True, kw_only=True)
class Commit:
    id: str
    subject: str
    files: tuple[str, ...]
    words: dict[str, frozenset[str]]
    """By the keys of `_WEIGHTS`."""


def tags_of(package: str, version: str) -> list[str]:
    """The spellings that a release's tag may have, likeliest first."""
    dotted = re.sub(r"(?<=\d)(a|b|rc)", r".\1", version)
    forms = [dotted, version] if package in known.DOTTED_CANDIDATE_TAGS else [version, dotted]
    forms.append(re.sub(r"(?<=\d)(a|b|rc)", r"-\1", version))
    return [prefix + form for prefix in ("v", "", f"{package}-") for form in dict.fromkeys(forms)]


def compare_link(package: str, before: str, after: str) -> str | None:
    if package not in known.REPOSITORIES:
        return None
    old, new = tags_of(package, before)[0], tags_of(package, after)[0]
    return f"{known.REPOSITORIES[package]}/compare/{old}...{new}"


def check_clone(clone: Path) -> None:
    try:
        failed = capture(["git", "-C", clone, "rev-parse", "--git-dir"]).returncode
    except FileNotFoundError:
        raise InputError("--git needs git; install it") from None
    if failed:
        raise InputError(f"--git: {clone} is no git repository; clone the package's repository")


def find_suspects(
    clone: Path, package: str, before: str, after: str, source: str, runs: Sequence[Observation]
) -> Suspects:
    """`runs` are the failures at the transition: two, where one gives way to another."""
    present = set(capture(["git", "-C", clone, "tag"]).stdout.split())
    ends = []
    for version in (before, after):
        if not (tags := [tag for tag in tags_of(package, version) if tag in present]):
            return Suspects(problem=f"the clone has no tag for {version}; run `git fetch --tags`")
        ends.append(f"refs/tags/{tags[0]}")
    commits = _commits(clone, *ends)
    return Suspects(commits=len(commits), ranked=rank(commits, source, runs))


def rank(
    commits: Sequence[Commit], source: str, runs: Sequence[Observation]
) -> tuple[Suspect, ...]:
    errors = [error for run in runs for error in run.errors]
    # A failed comparison speaks of tolerances and elements, whatever the bug.
    messages = [tidy(error.message)[:500] for error in errors if error.type != "AssertionError"]
    frames = [f for e in errors for f in e.frames] + [f for run in runs for f in run.stack]
    traced = {frame.file for frame in frames if frame.origin != "script" and "/" in frame.file}
    asked = _script_words(source) | words(" ".join(messages))

    spread = Counter(w for c in commits for w in frozenset().union(*c.words.values()) & asked)
    touched = {c.id: [f for f in traced if any(_same_file(f, p) for p in c.files)] for c in commits}
    spread.update(file for files in touched.values() for file in files)
    rarity = {key: math.log((len(commits) + 1) / count) for key, count in spread.items()}
    corpus = _corpus()
    for word in asked & rarity.keys():
        rarity[word] /= max(1, sum(word in repro for repro in corpus) / 2)
    sizes = sorted(len(commit.words["diff"]) for commit in commits)
    typical = max(1, sizes[len(sizes) // 2]) if sizes else 1

    scored = []
    for commit in commits:
        sweep = max(1.0, len(commit.words["diff"]) / typical) ** 0.5
        points: dict[str, float] = dict.fromkeys(touched[commit.id], 0.0)
        for file in touched[commit.id]:
            points[file] = rarity[file] / sweep
        for place, weight in _WEIGHTS.items():
            for word in commit.words[place] & asked:
                scale = 1 if place == "subject" else sweep
                points[word] = points.get(word, 0) + weight * rarity[word] / scale
        reasons = tuple(sorted(points, key=lambda key: (-points[key], key))[:4])
        scored.append(
            (
                sum(points.values()),
                Suspect(commit=commit.id, subject=commit.subject, reasons=reasons),
            )
        )
    scored.sort(key=lambda pair: -pair[0])
    return tuple(suspect for score, suspect in scored[:SHOWN] if score > 0)


def words(text: str) -> frozenset[str]:
    """Names in one spelling, whole and in parts: `ReduceMax` gives reducemax, reduce and max."""
    found = set()
    for name in set(re.findall(r"[A-Za-z_]\w+", text)):
        found.add(name.lower().replace("_", ""))
        found.update(part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
    return frozenset(word for word in found if len(word) > 2)


def _script_words(source: str) -> frozenset[str]:
    """What the code uses and says. Its comments, docstring and own names are no evidence."""
    tree = syntax.parse(source)
    names = [text for text in syntax.strings(tree) if text != ast.get_docstring(tree, clean=False)]
    names += [name for node in syntax.imports(tree) for name in syntax.imported_names(node)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            names.append(node.attr)
        elif isinstance(node, ast.keyword) and node.arg:
            names.append(node.arg)
    return words(" ".join(names))


@cache
def _corpus() -> list[frozenset[str]]:
    return [_script_words(read_text(path)) for path in shipped("repros").glob("*.py")]


def _same_file(traced: str, path: str) -> bool:
    """A wheel's `tvm/relax/op.py` is the repository's `python/tvm/relax/op.py`."""
    return f"/{path}".endswith(f"/{traced}") or f"/{traced}".endswith(f"/{path}")


def _commits(clone: Path, before: str, after: str) -> list[Commit]:
    """Those that the later tag has and the earlier lacks. Neither need be the other's ancestor."""
    log = [
        "git",
        "-C",
        str(clone),
        "log",
        "--no-merges",
        "--no-color",
        "--no-ext-diff",
        "--no-textconv",
    ]
    shape = ["--format=%x00%H%x00%s%x00%b%x00", "--patch", "--unified=0", "--no-prefix"]
    fields = capture([*log, *shape, f"{before}..{after}", "--"]).stdout.split("\0")[1:]
    found = []
    for commit, subject, body, patch in zip(*[iter(fields)] * 4, strict=False):
        files = tuple(re.findall(r"^\+\+\+ (\S+)", patch, re.MULTILINE))
        texts = {"subject": subject, "body": body, "paths": " ".join(files), "diff": patch}
        found.append(
            Commit(
                id=commit,
                subject=subject,
                files=files,
                words={place: words(text) for place, text in texts.items()},
            )
        )
    return found
