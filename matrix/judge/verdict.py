"""The rules that tell this bug from any other failure. Pure: runs go in, a judgement comes out."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from matrix.core.cpu import features_of, told_apart
from matrix.core.observation import COMPARING, SKIP, Observation
from matrix.core.repro import Repro
from matrix.core.utils.text import joined, one_line, plain
from matrix.judge.chains import caught_chains, causes, failed_importing, raised_by_script, split
from matrix.judge.denials import denial_summary, denials, fatal_denial
from matrix.judge.drift import Drift, drift_in, printed_drift
from matrix.judge.machine import machine_fault
from matrix.judge.needs import Need, shown_need, suspected_need
from matrix.judge.patterns import (
    find,
    names_failure,
    printed_line,
    raises_as_it_should,
    showing_the_match,
    swallowed_bug,
)
from matrix.judge.signature import normalise, signature, summary

Verdict = Literal["pass", "bug", "other", "untestable"]

OUTVOTING = 4
"""The number of runs in fresh processes that outweighs a forked run which disagrees."""


# This is a Struct because a site builds half a million, and a dataclass is ten times as slow.
class Judgement(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    summary: str = ""
    failure: str = ""
    """A key that is equal for the same failure. Empty if a `failure` pattern matched the bug."""
    missing: str = ""
    """The name that the script uses and the release lacks."""
    needs: Need | None = None
    """What the script may need and no release can supply, such as a GPU."""
    elsewhere: bool = False
    """Whether the run passed on a platform other than the one that the bug was reported on."""
    lucky: bool = False
    """Whether every run passed, but there were too few to rule out a flaky bug."""
    runs: int = 1
    alike: int = 1
    """The number of runs that gave this verdict."""
    varies: bool = False
    """Whether the runs with this verdict failed in different ways."""
    cpus: tuple[str, ...] = ()
    """The CPUs on which this is the verdict, one for each set of vector features."""
    observation: Observation | None = None

    @property
    def flaky(self) -> bool:
        return self.alike < self.runs

    @property
    def state(self) -> tuple[Verdict, str | None]:
        """A key that is equal for two releases that behave alike."""
        return self.verdict, None if self.varies else self.failure


def untestable(reason: str) -> Judgement:
    return Judgement(verdict="untestable", summary=reason, runs=0, alike=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rules:
    """The verdict rules for one repro, with what earlier runs have shown about its bug."""

    repro: Repro
    reference: str = ""
    """The signature of the run that is known to show the bug."""
    deciding: frozenset[str] = frozenset()
    """The tests of a pytest file that show the bug. The other tests say nothing about it."""
    harmless: frozenset[str] = frozenset()
    """Missing names and sandbox denials that occur in both passing and failing runs."""

    def with_reference(self, known_bad: Judgement) -> "Rules":
        """Return rules whose bug is the failure at --bad, --bad-env or the reported versions."""
        if known_bad.verdict in {"pass", "untestable"} or known_bad.missing:
            return self
        return dataclasses.replace(self, reference=known_bad.failure)

    def on(self, case: str | None) -> "Rules":
        """Return the rules for one case. They differ only where several cases share a run."""
        return self

    def informed_by(self, judgements: Iterable[Judgement]) -> "Rules":
        """Return rules with `deciding` and `harmless` learned from runs on several releases."""
        deciding, in_passes, in_failures = set(self.deciding), set[str](), set[str]()
        for judgement in judgements:
            if run := judgement.observation:
                deciding.update(
                    self._without_drift(run).failed_tests if judgement.verdict == "bug" else ()
                )
                names = {drift.name for c in run.caught or () if (drift := drift_in(c.errors))}
                names.update(denials(run))
                (in_failures if run.failed or printed_line(run, self.repro) else in_passes).update(
                    names
                )
        harmless = self.harmless | (in_passes & in_failures)
        return dataclasses.replace(self, deciding=frozenset(deciding), harmless=harmless)

    def judge(self, runs: Sequence[Observation], platform: str) -> Judgement:
        """Return one judgement for all runs: the worst. It says so if CPUs disagree."""
        if len(names := {run.cpu for run in runs} - {""}) < 2:
            return self._judge_alike(runs, platform, tuple(names))
        groups: dict[object, list[Observation]] = {}
        for run in (run for run in runs if run.cpu):
            groups.setdefault(features_of(run.cpu), []).append(run)
        judged = [self._judge_alike(own, platform, (own[0].cpu,)) for own in groups.values()]
        judged = [each for each in judged if each.verdict != "untestable"] or judged
        worst = max(
            judged, key=lambda each: (each.verdict == "bug", each.verdict == "other", each.runs)
        )
        for other in (each for each in judged if each.verdict != worst.verdict):
            here, there = (
                told_apart(a.cpus[0], b.cpus[0]) for a, b in ((worst, other), (other, worst))
            )
            return replace(
                worst, summary=f"on {here}, but {other.verdict} on {there}: {worst.summary}"
            )
        return replace(worst, cpus=tuple(each.cpus[0] for each in judged))

    def _judge_alike(
        self, runs: Sequence[Observation], platform: str, cpus: tuple[str, ...]
    ) -> Judgement:
        """Return the worst judgement of runs on like CPUs, marked as flaky if they disagree."""
        fresh = [run for run in runs if not run.forked]
        judged = [
            self._on_platform(self.judge_run(run), run, platform)
            for run in (fresh if len(fresh) >= OUTVOTING else runs)
        ]
        judged = [each for each in judged if each.verdict != "untestable"] or judged
        worst = max(judged, key=lambda each: (each.verdict == "bug", each.verdict == "other"))
        if names := worst.observation and worst.observation.variables:
            worst = replace(
                worst, summary=joined(f"with --env {', '.join(names)}", worst.summary, by=": ")
            )
        alike = [each.failure for each in judged if each.verdict == worst.verdict]
        varies = len(set(alike)) > 1
        return replace(worst, runs=len(judged), alike=len(alike), varies=varies, cpus=cpus)

    def _on_platform(self, judged: Judgement, run: Observation, platform: str) -> Judgement:
        """Qualify a pass that was not on the platform where the bug was reported.

        A pass on an older version of that system is untestable, or it would look like a fix of what
        a newer version showed. A pass on another system stays a pass, since results from different
        systems are never compared.
        """
        repro = self.repro
        if judged.verdict == "pass" and repro.reported_elsewhere(platform):
            return replace(judged, summary="not reproduced on this platform", elsewhere=True)
        if judged.verdict == "pass" and repro.needs_newer(run.system):
            reason = f"reported on {repro.reported_system}, and not tested there"
            return replace(judged, verdict="untestable", summary=reason, elsewhere=True)
        return judged

    def judge_run(self, run: Observation) -> Judgement:
        """Judge one run by the first rule that applies. docs/verdicts.md lists the rules."""

        def cannot_tell(reason: str, needs: Need | None = None) -> Judgement:
            return Judgement(verdict="untestable", summary=reason, needs=needs, observation=run)

        if denial := self.denial(run):
            return cannot_tell(denial_summary(denial))
        if run.exit_code == SKIP or run.stopped == "outside":
            return cannot_tell(summary(run).replace(f"exit {SKIP}", "the repro skipped itself"))
        if run.failed and fault_of_staging(run):
            return cannot_tell(summary(run))
        named = run.failed and names_failure(run, self.repro)
        if not named and raises_as_it_should(run, self.repro):
            return Judgement(verdict="pass", observation=run)
        printed = "" if named else printed_line(run, self.repro)
        if not named and not printed and (caught := swallowed_bug(run, self.repro)):
            return Judgement(verdict="bug", summary=one_line(f"caught: {caught}"), observation=run)
        if not printed and self._passes(run):
            if skipped := self.deciding.intersection(run.skipped_tests):
                return cannot_tell(one_line(f"it skipped {', '.join(sorted(skipped))}"))
            if run.failed or not (run.caught and (self._drift(run) or machine_fault(run))):
                return self._by_output(run)

        real = self._without_drift(run)
        message = one_line(f"printed: {printed}") if printed else summary(real, self.repro.text)
        failure = "" if printed else signature(real, self.repro.text)
        bug = Judgement(verdict="bug", summary=message, failure=failure, observation=run)
        if named:
            return replace(bug, summary=showing_the_match(message, real, self.repro), failure="")
        if fault := machine_fault(run):
            return cannot_tell(f"{fault}: {message}")
        if needs := shown_need(run):
            return cannot_tell(f"needs {needs} ({message})", needs)
        if drift := self._drift(run):
            message = f"{drift.provider or 'this environment'} has no `{drift.name}`"
            return replace(
                bug, verdict="other", summary=message, failure=drift.name, missing=drift.name
            )
        if printed:
            return bug
        bug = replace(bug, needs=suspected_need(run))
        return bug if self._is_the_bug(real, failure) else replace(bug, verdict="other")

    def _by_output(self, run: Observation) -> Judgement:
        """Judge a run that exited 0. If the right behaviour is known, nothing else passes."""
        repro, output = self.repro, plain(run.stdout)
        if repro.should_raise and not (repro.failure or repro.fail_if_output):
            return Judgement(verdict="bug", summary="it raised no error", observation=run)
        if find("pass-if-output", repro.pass_if_output, run):
            return Judgement(verdict="pass", observation=run)
        message = one_line(f"printed something else: {output[-120:]}")
        return Judgement(
            verdict="other", summary=message, failure=normalise(output), observation=run
        )

    def denial(self, run: Observation) -> str:
        """Return what the sandbox denied the run, if its result may be due to that."""
        if run.sandboxed and (run.failed or printed_line(run, self.repro)):
            others = (line for key, line in denials(run).items() if key not in self.harmless)
            return fatal_denial(run) or next(others, "")
        return fatal_denial(run)

    def _is_the_bug(self, run: Observation, failure: str) -> bool:
        """Tell whether a failure that no pattern matched counts as the bug."""
        if self.repro.failure or self.repro.should_raise:
            return False
        if self.reference:
            return failure == self.reference
        if self.repro.sandbox and any(e.type == "ModuleNotFoundError" for e in run.errors):
            return False  # A stranger's script may not list all that it needs.
        printing = self.repro.fail_if_output or self.repro.only_prints
        return not (printing or failed_importing(run) or _fault_of_script(run))

    def _passes(self, run: Observation) -> bool:
        """Tell whether the run exited 0, or failed only by API drift outside `deciding`."""
        if not run.failed:
            return True
        finished = run.failed_tests and self.deciding and not run.signal and not run.stopped
        return (
            bool(finished) and self.deciding.isdisjoint(run.failed_tests) and bool(self._drift(run))
        )

    def _drift(self, run: Observation) -> Drift | None:
        """Return the API drift, if nothing else went wrong.

        A missing name that --fail-if-output matches is the bug, and not drift.
        """
        pattern = self.repro.fail_if_output
        caught = [(chain, drift_in(chain)) for chain in caught_chains(run)]
        caught = [pair for pair in caught if not pair[1] or pair[1].name not in self.harmless]
        if pattern and any(re.search(pattern, chain[0].message) for chain, _ in caught):
            return None
        raised = list(map(drift_in, split(run.errors)))
        for drifts in (raised, [drift for _, drift in caught]):
            if drifts and all(drifts):
                return drifts[0]
        return printed_drift(run, pattern) if run.failed or printed_line(run, self.repro) else None

    def _without_drift(self, run: Observation) -> Observation:
        """Return the run without the tests that failed by API drift, if other tests failed too.

        One test's drift must not hide another test's failure, nor count as part of it.
        """
        chains = split(run.errors)
        real = [n for n, chain in enumerate(chains) if not drift_in(chain)] if chains[1:] else []
        if not real or len(chains) != len(run.failed_tests):
            return run
        errors = tuple(error for n in real for error in chains[n])
        tests = tuple(run.failed_tests[n] for n in real)
        return dataclasses.replace(run, errors=errors, failed_tests=tests)


def fault_of_staging(run: Observation) -> bool:
    """Tell whether a run failed before it reached the back end, or in its own comparison code."""
    if run.stage in COMPARING:
        return bool(run.errors) and run.errors[0].type != "AssertionError"
    return run.stage in {"prepare", "export"}


def _fault_of_script(run: Observation) -> bool:
    """Tell whether the run failed only by names that the script uses and never defines."""
    chains = caught_chains(run) or split(run.errors)
    errors = [causes(chain)[-1] for chain in chains]
    return bool(errors) and all(e.type == "NameError" and raised_by_script(e) for e in errors)
