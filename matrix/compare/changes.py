"""Sort cases by how they changed between two builds, and group new failures by cause. Pure."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from matrix.core.observation import Observation
from matrix.core.utils.text import one_line, some_of
from matrix.engine.subject import Subject
from matrix.judge.signature import failure_site, normalise
from matrix.judge.verdict import Judgement

SLOWER = "slower"
SEVERITY = ("wrong result", "crash", "wrong optional output", "error", "unsupported", SLOWER)
"""The outcomes of regressions, in the order in which they are shown."""
_SLOW_RATIO, _SLOW_SECONDS = 5, 3
_DTYPE = re.compile(r"(?i)\b(b?float|u?int|double|bool|[fiu](?=\d))\d*\b")
_FORM_WORDS = {
    "const": "constant inputs",
    "folded": "only constants",
    "batch": "a symbolic size",
    "symbolic": "a symbolic size",
    "unsized": "a symbolic size",
    "nan": "NaN",
    "inf": "infinities",
    "scalar": "a scalar",
    "empty": "an empty tensor",
    "single": "a size of 1",
    "negative": "a negative axis or index",
}
_VERBS = {"import": "import", "build": "build", "compile": "build", "run": "run"}


@dataclass(frozen=True, kw_only=True)
class Result:
    """One case on both builds."""

    name: str
    operators: tuple[str, ...] = ()
    old: Judgement
    new: Judgement
    outcomes: tuple[str, str]
    """What each judgement says about the back end."""
    scripts: Callable[["Result"], Iterable[tuple[Subject, Sequence[str]]]]
    """Gives scripts that may show its failure, smallest first, each with its operators."""
    is_repro: bool = False
    """Whether it is a known repro, which is its own script."""

    @property
    def outcome(self) -> str:
        return SLOWER if self.is_slower else self.outcomes[1]

    @property
    def is_tested(self) -> bool:
        return "not tested" not in self.outcomes

    @property
    def is_fixed(self) -> bool:
        return self.is_tested and self.outcomes[0] != "works" == self.outcomes[1]

    @property
    def is_worse(self) -> bool:
        """Whether it passed on the old build, and is slower or does not pass on the new."""
        return self.outcomes[0] == "works" and self.outcome not in {"works", "rounding difference"}

    @property
    def is_newly_wrong(self) -> bool:
        return self.outcomes[0] in {"error", "unsupported"} and self.outcome == "wrong result"

    @property
    def is_slower(self) -> bool:
        old, new = self.old.observation, self.new.observation
        if not (old and new) or self.outcomes != ("works", "works") or self.is_repro:
            return False
        slowest = max(_SLOW_SECONDS, _SLOW_RATIO * old.cpu_seconds)
        return old.forked == new.forked and new.cpu_seconds > slowest

    @property
    def stage(self) -> str:
        run = self.new.observation
        return "build" if self.is_slower else run.stage if run else ""


@dataclass(kw_only=True)
class Group:
    """New failures that seem to have one cause, the plainest case first."""

    results: list[Result] = field(default_factory=list)

    @property
    def operators(self) -> list[str]:
        """The operators of the one-node cases, since a chain may merely contain one of those."""
        single = [each for each in self.results if len(each.operators) == 1] or self.results
        return list(dict.fromkeys(name for each in single for name in each.operators))


def grouped(results: Iterable[Result]) -> list[Group]:
    """Group new failures by cause, the most severe first."""
    groups: dict[object, Group] = {}
    for result in sorted(
        results, key=lambda r: (len(r.operators), r.name.count("+"), len(r.name), r.name)
    ):
        groups.setdefault(cause_of(result), Group()).results.append(result)
    order = [*SEVERITY, "not tested"]
    return sorted(groups.values(), key=lambda group: order.index(group.results[0].outcome))


def cause_of(result: Result) -> object:
    """Return a key that is equal for failures which probably have one cause.

    An error is known by where it was raised and how its message starts. A wrong result or a crash
    shows nothing of its cause, so there the operators count.
    """
    run = result.new.observation
    if result.is_repro or not result.operators:
        return result.name
    if result.outcome == "not tested" or not run:
        return result.outcome, result.new.summary
    if result.outcome in {"error", "unsupported"}:
        return result.outcome, run.stage, failure_site(run), _start(result)
    aspect = re.search(r"has (shape|dtype)", result.new.summary)
    return result.outcome, result.operators, run.signal, aspect and aspect[1]


def fails_alike(case: Observation, script: Observation) -> bool:
    """Tell whether a script fails as the case did that it was written from."""
    return failure_site(case) == failure_site(script) or (is_mismatch(case) and is_mismatch(script))


def title_of(results: Sequence[Result], operators: Sequence[str]) -> str:
    """Describe a group in one line: what fails, how, and in what form of the tests."""
    first = results[0]
    forms = [[_form_words(form) for form in each.name.split("+")[1:]] for each in results]
    shared = [words for words in dict.fromkeys(forms[0]) if all(words in own for own in forms)]
    if not any(set(own) == set(shared) for own in forms):  # Those are not enough to make it fail.
        shared = forms[0]
    verb = _VERBS.get(first.stage, "run")
    what = {
        "wrong result": "wrong result",
        "wrong optional output": "wrong optional output",
        "crash": "crash or hang",
        "unsupported": "newly refused",
        SLOWER: "much slower to compile",
    }.get(first.outcome, f"fails to {verb}")
    condition = f" with {' and '.join(dict.fromkeys(shared))}" if shared else ""
    return one_line(f"{some_of(operators) or first.name}: {what}{condition}")


def _form_words(form: str) -> str:
    return _FORM_WORDS.get(form, form.replace("opset", "opset "))


def is_mismatch(run: Observation) -> bool:
    """Tell whether a run ended in a failed check of its own, and not in one inside a package."""
    frames = [f for f in run.frames if not f.file.startswith(("numpy/", "torch/testing/"))]
    own = bool(frames) and frames[-1].origin != "package"
    return own and bool(run.errors) and run.errors[0].type == "AssertionError"


def _start(result: Result) -> str:
    """Return the first words of an error, without the case's own operators, numbers and types."""
    words = _DTYPE.sub("", normalise(result.new.summary))
    own = {name.lower() for name in result.operators}
    return " ".join([w for w in re.findall(r"[A-Za-z_]+", words) if w.lower() not in own][:12])
