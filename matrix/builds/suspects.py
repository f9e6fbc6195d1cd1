"""Rank the commits between two releases by their relevance to a failure, without building them.

A commit scores for each word that it shares with the repro and its error, most of all in its
subject, and for touching a file of the traceback. Rare words weigh more, both among the commits and
among repros in general, which all say `compile` and `numpy`. A very large commit shares words with
everything, so its score is scaled down. The commits are only suspects until a run proves one.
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


class _CommitWords:
    """A commit's changed files, and the words in each of its parts (the keys of `_WEIGHTS`)."""

    def __init__(self, commit: Commit) -> None:
        self.id, self.subject, body, patch = commit
        self.files = re.findall(r"^\+\+\+ (\S+)", patch, re.MULTILINE)
        texts = self.subject, body, " ".join(self.files), patch
        self.words = dict(zip(_WEIGHTS, map(words, texts), strict=True))


def rank(
    log: Sequence[Commit], source: str, runs: Sequence[Observation], other_repros: Iterable[str]
) -> Suspects:
    """Return the commits of `log` as suspects, likeliest first.

    `source` is the repro's code, and `runs` are its failures at the transition. `other_repros`
    holds the code of other repros, which shows what words are common.
    """
    commits = list(map(_CommitWords, log))
    errors = [error for run in runs for error in run.errors]
    # A failed comparison mentions tolerances and elements whatever the bug is, so it is left out.
    messages = [tidy(error.message)[:500] for error in errors if error.type != "AssertionError"]
    frames = [f for e in errors for f in e.frames] + [f for run in runs for f in run.stack]
    traceback_files = {
        frame.file for frame in frames if frame.origin != "script" and "/" in frame.file
    }
    query = _script_words(source) | words(" ".join(messages))

    frequency = Counter(w for c in commits for w in frozenset().union(*c.words.values()) & query)
    touched = {
        c.id: [f for f in traceback_files if any(_same_file(f, p) for p in c.files)]
        for c in commits
    }
    frequency.update(file for files in touched.values() for file in files)
    rarity = {key: math.log((len(commits) + 1) / count) for key, count in frequency.items()}
    corpus = list(map(_script_words, other_repros))
    for word in query & rarity.keys():
        rarity[word] /= max(1, sum(word in repro for repro in corpus) / 2)
    sizes = sorted(len(commit.words["diff"]) for commit in commits)
    typical = max(1, sizes[len(sizes) // 2]) if sizes else 1

    scored = []
    for commit in commits:
        size_penalty = max(1.0, len(commit.words["diff"]) / typical) ** 0.5
        points: dict[str, float] = dict.fromkeys(touched[commit.id], 0.0)
        for file in touched[commit.id]:
            points[file] = rarity[file] / size_penalty
        for part, weight in _WEIGHTS.items():
            for word in commit.words[part] & query:
                scale = 1 if part == "subject" else size_penalty
                points[word] = points.get(word, 0) + weight * rarity[word] / scale
        reasons = tuple(sorted(points, key=lambda key: (-points[key], key))[:4])
        suspect = Suspect(commit=commit.id, subject=commit.subject, reasons=reasons)
        scored.append((sum(points.values()), suspect))
    scored.sort(key=lambda pair: -pair[0])
    ranked = tuple(suspect for _, suspect in scored)
    return Suspects(commits=len(commits), ranked=ranked)


def words(text: str) -> frozenset[str]:
    """Return a text's names, whole and split: `ReduceMax` gives reducemax, reduce, max."""
    terms = set()
    for name in set(re.findall(r"[A-Za-z_]\w+", text)):
        terms.add(name.lower().replace("_", ""))
        terms.update(part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
    return frozenset(word for word in terms if len(word) > 2)


def _script_words(source: str) -> frozenset[str]:
    """Return the words in a script's strings, imports, attributes and keyword arguments.

    Its comments, its docstring and the names that it defines are no evidence.
    """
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
    """Tell whether one path ends with the other, as `python/tvm/op.py` does with `tvm/op.py`."""
    return f"/{path}".endswith(f"/{traced}") or f"/{traced}".endswith(f"/{path}")


def reverted(log: Sequence[Commit]) -> set[str]:
    """Return the commits that a later one reverts line for line. `log` has the newest first.

    Such a commit may change a verdict, and yet not be the reason why the releases differ.
    """
    later_changes, commits = set[tuple[frozenset[str], ...]](), set[str]()
    for commit in log:
        added, removed = (
            frozenset(re.findall(rf"(?m)^[{sign}](?![{sign}]{{2}} )(.*)", commit.patch))
            for sign in "+-"
        )
        if (added or removed) and (removed, added) in later_changes:
            commits.add(commit.id)
        later_changes.add((added, removed))
    return commits
