"""Judge a subset of a project's tests from a run that holds many. This module does no I/O."""

from dataclasses import dataclass, replace

from matrix.core.observation import SKIP, Observation
from matrix.core.utils.text import one_line
from matrix.judge.denials import denial_summary
from matrix.judge.endings import failure_of, focused
from matrix.judge.machine import machine_fault
from matrix.judge.needs import shown_need
from matrix.judge.patterns import names_failure
from matrix.judge.signature import summary
from matrix.judge.verdict import Judgement, Rules


@dataclass(frozen=True, kw_only=True)
class TestRules(Rules):
    focus: tuple[str, ...] = ()
    """The tests to judge by. If it is empty, all tests count."""
    absent_passes: bool = False
    """Whether a skipped or absent test passes, which suits tests that fail wherever they run."""

    def on(self, case: str | None) -> Rules:
        return replace(self, focus=(case,)) if case else self

    def judge_run(self, run: Observation) -> Judgement:
        """Judge a run by the tests in `focus`.

        Unlike in a script, a name that a release has removed counts as a bug and not as API drift,
        since it is the project that uses the name.
        """
        run = focused(run, self.focus)
        if not run.failed or (self.absent_passes and run.exit_code == SKIP):
            return Judgement(verdict="pass", observation=run)
        message = one_line(run.stdout) if run.exit_code == SKIP else summary(run)
        if run.exit_code == SKIP or run.stopped == "outside":
            return Judgement(verdict="untestable", summary=message, observation=run)
        if denial := self.denial(run):
            return Judgement(verdict="untestable", summary=denial_summary(denial), observation=run)
        if names_failure(run, self.repro):
            return Judgement(verdict="bug", summary=message, observation=run)
        if why := machine_fault(run) or ((need := shown_need(run)) and f"needs {need}"):
            return Judgement(verdict="untestable", summary=f"{why}: {message}", observation=run)
        failure = failure_of(run)
        is_the_bug = not self.repro.failure and self.reference in {"", failure}
        return Judgement(
            verdict="bug" if is_the_bug else "other",
            summary=message,
            failure=failure,
            observation=run,
        )
