"""The rules that tell this bug from any other failure. Pure: observations in, a judgement out."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from matrix.judge.drift import Drift, printed_drift, raised_by_script, raised_drift
from matrix.judge.needs import Need, unmet_need
from matrix.judge.signature import signature, summary
from matrix.model.observation import LIST_CASES, SKIP, Observation
from matrix.model.repro import Repro
from matrix.plumbing.text import one_line, plain

Verdict = Literal["pass", "bug", "other", "untestable"]


# A struct, as a dataclass takes ten times as long to make, and a site makes half a million.
class Judgement(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    summary: str = ""
    failure: str = ""
    """Equal for two judgements of the same failure. Empty for a bug that `failure` names."""
    missing: str = ""
    """The name that the script asks for and the release lacks."""
    needs: Need | None = None
    elsewhere: bool = False
    """A pass, but on another platform than the one that the bug was reported on."""
    runs: int = 1
    alike: int = 1
    """How many of the runs gave this verdict."""
    observation: Observation | None = None

    @property
    def flaky(self) -> bool:
        return self.alike < self.runs

    @property
    def state(self) -> tuple[Verdict, str]:
        """Two releases behave alike when their states are equal."""
        return self.verdict, self.failure


def untestable(reason: str) -> Judgement:
    return Judgement(verdict="untestable", summary=reason, runs=0, alike=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rules:
    repro: Repro
    reference: str = ""
    """The signature of the run that is known to show the bug."""
    deciding: frozenset[str] = frozenset()
    """Tests of a pytest file that show the bug. A run that skips one says nothing about it."""

    def with_reference(self, known_bad: Judgement) -> "Rules":
        """Take the failure at --bad, --bad-env or the reported versions as the bug."""
        if known_bad.verdict in {"pass", "untestable"} or known_bad.missing:
            return self
        return dataclasses.replace(self, reference=known_bad.failure)

    def with_tests_of(self, judgements: Iterable[Judgement]) -> "Rules":
        """Take the tests that show the bug in any of these runs as deciding."""
        runs = (each.observation for each in judgements if each.verdict == "bug")
        deciding = self.deciding.union(*(run.failed_tests for run in runs if run))
        return dataclasses.replace(self, deciding=deciding)

    def judge(self, runs: Sequence[Observation], platform: str) -> Judgement:
        """One judgement for all runs. Where they disagree the worst stands, marked flaky."""
        judged = list(map(self._judge, runs))
        judged = [each for each in judged if each.verdict != "untestable"] or judged
        worst = max(judged, key=lambda each: (each.verdict == "bug", each.verdict == "other"))
        if worst.verdict == "pass" and self.repro.reported_elsewhere(platform):
            worst = replace(worst, summary="not reproduced on this platform", elsewhere=True)
        if names := worst.observation and worst.observation.variables:
            said = f"with --env {', '.join(names)}: {worst.summary}"
            worst = replace(worst, summary=said.removesuffix(": "))
        alike = sum(each.verdict == worst.verdict for each in judged)
        return replace(worst, runs=len(judged), alike=alike)

    def _judge(self, run: Observation) -> Judgement:
        if run.exit_code == SKIP or run.stopped == "outside":
            reason = summary(run).replace(f"exit {SKIP}", "the repro skipped itself")
            return Judgement(verdict="untestable", summary=reason, observation=run)
        if printed := printed_line(run, self.repro):
            return self._judge_output(run, printed)
        if not run.failed and (skipped := self.deciding.intersection(run.skipped_tests)):
            reason = one_line(f"it skipped {', '.join(sorted(skipped))}")
            return Judgement(verdict="untestable", summary=reason, observation=run)
        if not run.failed:
            return Judgement(verdict="pass", observation=run)

        said, failure = summary(run, self.repro.text), signature(run, self.repro.text)
        bug = Judgement(verdict="bug", summary=said, failure=failure, observation=run)
        other = replace(bug, verdict="other")

        if self.repro.suite and _fault_of_suite(run):
            return replace(other, verdict="untestable", failure="")
        if any(re.search(each, _searchable(run), re.MULTILINE) for each in self.repro.failure):
            return replace(bug, failure="")
        if run.network_failed:
            return replace(other, verdict="untestable", failure="", summary=f"network: {said}")
        if needs := unmet_need(run, self.repro.text):
            reason = f"needs {needs} ({said})"
            return replace(other, verdict="untestable", failure="", summary=reason, needs=needs)
        if drift := raised_drift(run) or printed_drift(run, said, self.repro.text):
            return _drifted(other, drift)
        if self.repro.failure:
            return other
        if self.reference:
            return bug if failure == self.reference else other
        unrelated = run.importing or self.repro.fail_if_output or _fault_of_script(run)
        return other if unrelated else bug

    def _judge_output(self, run: Observation, line: str) -> Judgement:
        bug = Judgement(verdict="bug", summary=one_line(f"printed: {line}"), observation=run)
        # A script may print `FAILED: {error}` for any error. What the pattern itself names counts.
        drift = printed_drift(run, line, self.repro.text, unless=self.repro.fail_if_output)
        return _drifted(replace(bug, failure=drift.name), drift) if drift else bug


def _drifted(judgement: Judgement, drift: Drift) -> Judgement:
    said = f"{drift.provider or 'this environment'} has no `{drift.name}`"
    return replace(judgement, verdict="other", summary=said, missing=drift.name)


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


def _fault_of_script(run: Observation) -> bool:
    """A name that the script uses and never defines."""
    return [e.type for e in run.errors] == ["NameError"] and raised_by_script(run.errors[0])


def _fault_of_suite(run: Observation) -> bool:
    """A case that failed before it reached the backend, or in the suite's own comparison."""
    if run.stage == "compare":
        return bool(run.errors) and run.errors[0].type != "AssertionError"
    return run.stage in {"prepare", "export"} or run.arguments == LIST_CASES
