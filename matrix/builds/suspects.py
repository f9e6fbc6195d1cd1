"""Rank the commits between two releases by how much they have to do with a failure. No build.

A commit scores for each word that it shares with the repro and its error, most of all in its
subject, and for touching a file of the traceback. A word counts as far as it is rare, both among
the commits and among repros at large: they all say `compile` and `numpy`. Sweeping commits share
words with everything, so their score is scaled down. These are suspects until a run proves one.
"""

import ast
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from matrix.builds.clone import Commit
from matrix.core.findings import Suspect, Suspects
from matrix.core.observation import Observation
from matrix.core.utils import syntax
from matrix.judge.signature import tidy

_WEIGHTS = {"subject": 3.0, "body": 1.0, "paths": 1.0, "diff": 1.0}


class _Worded:
    """A commit's files, and its words by the keys of `_WEIGHTS`."""

    def __init__(self, commit: Commit) -> None:
        self.id, self.subject, body, patch = commit
        self.files = re.findall(r"^\+\+\+ (\S+)", patch, re.MULTILINE)
        texts = self.subject, body, " ".join(self.files), patch
        self.words = dict(zip(_WEIGHTS, map(words, texts), strict=True))


def rank(
    log: Sequence[Commit], source: str, runs: Sequence[Observation], others: Iterable[str]
) -> Suspects:
    """`runs` are the failures at the transition, and `others` the sources of repros at large."""
    commits = list(map(_Worded, log))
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
    corpus = list(map(_script_words, others))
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
        suspect = Suspect(commit=commit.id, subject=commit.subject, reasons=reasons)
        scored.append((sum(points.values()), suspect))
    scored.sort(key=lambda pair: -pair[0])
    ranked = tuple(suspect for _, suspect in scored)
    return Suspects(commits=len(commits), ranked=ranked)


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


def _same_file(traced: str, path: str) -> bool:
    """A wheel's `tvm/relax/op.py` is the repository's `python/tvm/relax/op.py`."""
    return f"/{path}".endswith(f"/{traced}") or f"/{traced}".endswith(f"/{path}")


def reverted(log: Sequence[Commit]) -> set[str]:
    """The commits that a later one takes back line for line. Such a commit may flip a verdict, and
    yet not be why the releases differ. `log` has the newest first."""
    later, found = set[tuple[frozenset[str], ...]](), set[str]()
    for commit in log:
        added, removed = (
            frozenset(re.findall(rf"(?m)^[{sign}](?![{sign}]{{2}} )(.*)", commit.patch))
            for sign in "+-"
        )
        found.update([commit.id] if (removed, added) in later else [])
        later.add((added, removed))
    return found
