"""Judge some of a project's tests, out of a run that holds many. Pure."""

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
    """The tests to judge by. With none, all count."""
    absent_passes: bool = False
    """Those tests fail wherever they run, so it is a pass where they are skipped or absent."""

    def on(self, case: str | None) -> Rules:
        return replace(self, focus=(case,)) if case else self

    def judge_run(self, run: Observation) -> Judgement:
        """A name that a release has dropped is no mere drift here: the project is what uses it."""
        run = focused(run, self.focus)
        if not run.failed or (self.absent_passes and run.exit_code == SKIP):
            return Judgement(verdict="pass", observation=run)
        said = one_line(run.stdout) if run.exit_code == SKIP else summary(run)
        if run.exit_code == SKIP or run.stopped == "outside":
            return Judgement(verdict="untestable", summary=said, observation=run)
        if denial := self.denial(run):
            return Judgement(verdict="untestable", summary=denial_summary(denial), observation=run)
        if names_failure(run, self.repro):
            return Judgement(verdict="bug", summary=said, observation=run)
        if why := machine_fault(run) or ((need := shown_need(run)) and f"needs {need}"):
            return Judgement(verdict="untestable", summary=f"{why}: {said}", observation=run)
        failure = failure_of(run)
        ours = not self.repro.failure and self.reference in {"", failure}
        return Judgement(
            verdict="bug" if ours else "other", summary=said, failure=failure, observation=run
        )
