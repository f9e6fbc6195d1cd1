"""The rules that tell this bug from any other failure. Pure: observations in, a judgement out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from matrix import known
from matrix.observation import LIST_CASES, SKIP, Observation, Raised
from matrix.repro import Repro
from matrix.signature import one_line, plain, script_line, signature, summary

Verdict = Literal["pass", "bug", "other", "untestable"]

NOT_REPRODUCED_HERE = "not reproduced on this platform"

_MISSING_FILE = (
    re.compile(r"No such file or directory: '([^']+)'"),
    re.compile(r"FileNotFoundError: (\S+) not found"),
    re.compile(r"Load model (\S+) failed\. File doesn't exist"),
)


# A struct, as a dataclass takes ten times as long to make, and a site makes half a million.
class Judgement(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    summary: str = ""
    failure: str = ""
    """Equal for two judgements of the same failure. Empty for a bug that `failure` names."""
    missing: str = ""
    """The name that the script asks for and the release lacks."""
    needs: str = ""
    """What the script needs and no release can give, such as a GPU."""
    attempts: int = 1
    alike: int = 1
    """How many of the attempts gave this verdict."""
    observation: Observation | None = None

    @property
    def flaky(self) -> bool:
        return self.alike < self.attempts

    @property
    def state(self) -> tuple[Verdict, str]:
        """Two releases behave alike when their states are equal."""
        return self.verdict, self.failure


def untestable(reason: str) -> Judgement:
    return Judgement(verdict="untestable", summary=reason, attempts=0, alike=0)


@dataclass(frozen=True, kw_only=True)
class Rules:
    repro: Repro
    reference: str = ""
    """The signature of the run that is known to show the bug."""

    def learn(self, known_bad: Judgement) -> "Rules":
        """Take the failure at --bad, --bad-env or the reported versions as the bug."""
        if known_bad.verdict in {"pass", "untestable"} or known_bad.missing:
            return self
        return Rules(repro=self.repro, reference=known_bad.failure)

    def judge(self, attempts: Sequence[Observation], platform: str) -> Judgement:
        """One judgement for all attempts. Where they disagree the worst stands, marked flaky."""
        judged = [self._judge(attempt) for attempt in attempts]
        judged = [each for each in judged if each.verdict != "untestable"] or judged
        worst = max(judged, key=lambda each: (each.verdict == "bug", each.verdict == "other"))
        if worst.verdict == "pass" and self.repro.reported_elsewhere(platform):
            worst = replace(worst, summary=NOT_REPRODUCED_HERE)
        if names := worst.observation and worst.observation.variables:
            said = f"with --env {', '.join(names)}: {worst.summary}"
            worst = replace(worst, summary=said.removesuffix(": "))
        alike = sum(each.verdict == worst.verdict for each in judged)
        return replace(worst, attempts=len(judged), alike=alike)

    def _judge(self, run: Observation) -> Judgement:
        if run.exit_code == SKIP or run.stopped == "outside":
            reason = summary(run).replace(f"exit {SKIP}", "the repro skipped itself")
            return Judgement(verdict="untestable", summary=reason, observation=run)
        if printed := printed_line(run, self.repro):
            return Judgement(
                verdict="bug", summary=one_line(f"printed: {printed}"), observation=run
            )
        if not run.failed:
            return Judgement(verdict="pass", observation=run)

        said, failure = summary(run), signature(run)
        bug = Judgement(verdict="bug", summary=said, failure=failure, observation=run)
        other = replace(bug, verdict="other")

        if self.repro.suite and _fault_of_suite(run):
            return replace(other, verdict="untestable", failure="")
        if any(re.search(each, _searchable(run), re.MULTILINE) for each in self.repro.failure):
            return replace(bug, failure="")
        if run.network_failed:
            return replace(other, verdict="untestable", failure="", summary=f"network: {said}")
        if needs := _unmet_need(run, self.repro.text):
            reason = f"needs {needs} ({said})"
            return replace(other, verdict="untestable", failure="", summary=reason, needs=needs)
        if error := drift(run):
            said = f"{error.provider or 'this environment'} has no `{error.missing}`"
            return replace(other, summary=said, missing=error.missing)
        if self.repro.failure:
            return other
        if self.reference:
            return bug if failure == self.reference else other
        return other if run.importing or self.repro.fail_if_output else bug


def printed_line(run: Observation, repro: Repro) -> str:
    """The first line of output that matches --fail-if-output.

    Warnings and tracebacks quote the script, whose `print` holds the very words, so those are none.
    """
    if not (pattern := repro.fail_if_output):
        return ""
    source = {line.strip() for line in repro.text.split("\n")}
    for stream in (run.stdout, run.stderr):
        lines = plain(stream).split("\n")
        text = "\n".join(x for x in lines if not (x.startswith("  ") and x.strip() in source))
        if found := re.search(pattern, text, re.MULTILINE):
            start = text.rfind("\n", 0, found.start()) + 1
            return text[start:].strip().partition("\n")[0] or pattern
    return run.watched.get(pattern, "")


def drift(run: Observation) -> Raised | None:
    """The error about a name that the script itself asks for, and the release lacks."""
    for error in run.errors:
        # What was being handled matters only if the script then gave up: else it has a fallback.
        if error.link == "context" and run.errors[0].type != "SystemExit":
            break
        if error.missing and _raised_by_script(error):
            return error
    return None


def _raised_by_script(error: Raised) -> bool:
    frames = [
        frame
        for frame in error.frames
        if frame.function != "__getattr__" and not frame.file.startswith("<frozen importlib")
    ]
    while frames and frames[-1].function == "import_module":
        frames.pop()
    return bool(frames) and frames[-1].origin == "script"


def _searchable(run: Observation) -> str:
    parts = list(map(str, run.errors))
    if run.stopped:
        parts.append(summary(run))
    elif run.signal:
        parts.append(run.signal)
    elif all(error.type == "SystemExit" for error in run.errors):
        # No exception to read, as with a command: its output is all that it said.
        parts += [run.stdout, run.stderr]
    return plain("\n".join(parts))


@lru_cache(maxsize=16)
def speaks_of_gpu(source: str) -> bool:
    return bool(re.search(known.GPU_WORDS, source))


def _unmet_need(run: Observation, source: str) -> str:
    """A GPU or a file, if the failure asks for it and the script names it."""
    text = "\n".join(f"{error} {script_line(error.frames)}" for error in run.errors)
    if run.importing:
        return ""
    if speaks_of_gpu(source) and re.search(known.GPU_ERRORS, text):
        return "a GPU"
    for pattern in _MISSING_FILE:
        if (found := pattern.search(text)) and not found[1].startswith("<site-packages>"):
            name = found[1].rpartition("/")[2]
            if name and re.search(rf"[\"'/]{re.escape(name)}[\"']", source):
                return f"the file {found[1]}"
    return ""


def _fault_of_suite(run: Observation) -> bool:
    """A case that failed before it reached the backend, or in the suite's own comparison."""
    if run.stage == "compare":
        return bool(run.errors) and run.errors[0].type != "AssertionError"
    return run.stage in {"prepare", "export"} or run.arguments == LIST_CASES
