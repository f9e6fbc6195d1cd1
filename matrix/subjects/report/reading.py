"""Find a report's bug in the runs of one of its scripts."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from matrix.core import ecosystem
from matrix.engine.subject import Subject
from matrix.subjects.report import oracle
from matrix.subjects.report.candidates import Candidate
from matrix.subjects.report.checks import Oracle, first_guess, unseen
from matrix.subjects.report.evidence import values
from matrix.subjects.report.mending import Mender
from matrix.subjects.report.report import Report
from matrix.subjects.report.survey import Survey
from matrix.subjects.script.header import has_header

if TYPE_CHECKING:
    from matrix.subjects.loader import Loader


class Reading:
    """The search for a report's bug in one script, which is mended on the way."""

    def __init__(self, report: Report, script: Candidate, loader: "Loader") -> None:
        self.report, self.script = report, script
        self._mender = Mender(report, script, loader)
        self._guess = first_guess(report.facts, script.code if not script.broken else "")
        self._survey: Survey | None = None

    def final_subject(self) -> Subject:
        """Return the script as it is to be searched: on an older Python, if that shows more."""
        if self._survey and self._mender.learned.seen_here:
            self._switches_to(self._mender.on_an_older_python(self._survey), self._shows_the_start)
        return self._mender.subject()

    def finds_quoted_symptom(self) -> bool:
        """Run the script where the bug was seen. Tell whether it gives what the report quotes."""
        if has_header(self.script.code):
            return False
        self._mender.use_python_with_wheel()
        if "measure" in self._guess.keys or not (survey := self._start()):
            return False
        if not self._accept(self._quoted(survey)):
            return False
        package = survey.runner.subject.repro.package
        # Other releases may word it in other ways, and a warning would then look like a pass.
        if self.report.facts.is_about_a_warning or package not in ecosystem.HEAVY:
            survey.spread(self._quoted)
            self._accept(oracle.with_right_error(self._quoted(survey), self.report.facts, survey))
        return True

    def finds_described_behaviour(self) -> bool:
        """Run the script across the releases, and tell whether the report describes one of them."""
        if not self._survey:
            return False
        if self._spreads_to_the_bug(self._survey):
            return True
        usual = self._survey

        def shows_there(survey: Survey) -> bool:
            worth_it = survey.start() != usual.start() or not usual.bad
            return worth_it and self._spreads_to_the_bug(survey)

        if self._switches_to(self._mender.as_the_reporter_ran_it(usual), shows_there):
            return True
        checked = any(each.fails_a_check for each in usual.behaviours)
        self._mender.learned.oracle = unseen(
            self._guess, self.report.facts, self.script.code, fails_a_check=checked
        )
        return False

    @property
    def place(self) -> str:
        """The release on which the script was first run."""
        assert self._survey
        return f"{self._survey.runner.subject.repro.package} {self._survey.starting_point}"

    @property
    def result(self) -> str:
        first = self._survey and self._survey.at(self._survey.starting_point)
        return f"on {self.place}, {first.judgement.summary or 'passes'}" if first else "not run"

    @property
    def changes(self) -> bool:
        """Whether the releases that can run the script differ in what it does."""
        keys = {each.key for each in self._survey.behaviours} if self._survey else set()
        return len(keys - {"cannot run"}) > 1

    @cached_property
    def _shown(self) -> list[str]:
        shown = "\n".join(piece.shown for piece in self.script.pieces)
        lines = (re.split(r"\s+(?:<-+|#|\u2190) ", line)[0] for line in shown.split("\n"))
        return [line for line in lines if values(line) and "Warning" not in line]

    def _start(self) -> Survey | None:
        """Mend the script until it runs where the bug was seen. None if no release can run it."""
        while survey := self._mender.survey():
            if not self._mender.add_imports(survey):
                survey.start()
                if self._quoted(survey) or not self._mender.add_packages(survey):
                    break
        self._survey = survey
        return survey

    def _spreads_to_the_bug(self, survey: Survey) -> bool:
        survey.spread(self._described)
        while self._mender.add_packages(survey):
            self._survey = survey = self._start() or survey
            survey.spread(self._described)
        facts = self.report.facts
        found = self._described(survey) or oracle.unchanging_output(facts, survey, self._shown)
        return self._accept(oracle.with_right_error(found, facts, survey))

    def _shows_the_start(self, survey: Survey) -> bool:
        """Tell whether the bug shows here too, and a release from before it passes."""
        survey.start()
        if not self._spreads_to_the_bug(survey):
            return False
        verdicts = list(survey.verdicts(self._mender.subject().rules()).values())
        return "bug" in verdicts and "pass" in verdicts[: verdicts.index("bug")]

    def _switches_to(self, other: Mender | None, is_better: Callable[[Survey], bool]) -> bool:
        """Try the script under other conditions, and keep them only if they prove better."""
        before = self._mender, self._survey
        if other and (survey := other.survey()):
            self._mender, self._survey = other, survey
            if is_better(survey):
                return True
        self._mender, self._survey = before
        return False

    def _quoted(self, survey: Survey) -> Oracle | None:
        return oracle.quoted_symptom(self.report.facts, self._guess, survey)

    def _described(self, survey: Survey) -> Oracle | None:
        facts = self.report.facts
        return self._quoted(survey) or oracle.described_behaviour(facts, survey, self._shown)

    def _accept(self, found: Oracle | None) -> bool:
        if found:
            self._mender.learned.oracle, self._mender.learned.seen_here = found, True
        return bool(found)
