"""Find a report's bug in the runs of one of its scripts."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import dropwhile, pairwise
from typing import TYPE_CHECKING, NamedTuple

from matrix.core import ecosystem
from matrix.engine.subject import Subject
from matrix.subjects.report import fixes, oracle, variations
from matrix.subjects.report.candidates import Candidate
from matrix.subjects.report.checks import Oracle, first_guess, unseen
from matrix.subjects.report.citations import Citations
from matrix.subjects.report.mending import Mender
from matrix.subjects.report.pieces import INLINE
from matrix.subjects.report.report import Report
from matrix.subjects.report.survey import Survey
from matrix.subjects.report.tokens import values
from matrix.subjects.report.variations import Variation
from matrix.subjects.script.header import has_header

if TYPE_CHECKING:
    from matrix.subjects.loader import Loader

_MOST_VARIED = 4


class Clarity(NamedTuple):
    """How much of a bug's history a survey shows. Greater is better."""

    seen: bool
    transitions: int
    narrowness: int
    """Minus the number of releases that the transitions span."""
    reaches_the_newest: bool


class Reading:
    """The search for a report's bug in one script, which is mended on the way."""

    def __init__(self, report: Report, script: Candidate, loader: "Loader") -> None:
        self.report, self.script = report, script
        self._environments = loader.session.environments
        self._mender = Mender(report, script, loader)
        self._guess = first_guess(report.complaint, script.code if not script.broken else "")
        self._survey: Survey | None = None

    def final_subject(self) -> Subject:
        """Return the script as it is to be searched, varied in any way that shows more."""
        if self._survey and self._mender.learned.seen_here:
            self._vary()
            survey, history = self._survey, self._history(self._survey)
            if doubt := self._cited_as_fixed(survey, history) or self._reversed(survey, history):
                self._mender.learned.oracle = Oracle({"only-prints": True}, doubt)
        return self._mender.subject()

    def finds_quoted_symptom(self) -> bool:
        """Run the script where the bug was seen. Tell whether it gives what the report quotes."""
        if has_header(self.script.code):
            return False
        self._mender.use_python_with_wheel()
        if "measure" in self._guess.keys or not (survey := self._start()):
            return False
        if self.report.complaint.quotes_a_symptom and not self._quoted(survey):
            survey.repeat_a_pass()
        if not self._accept(self._quoted(survey)):
            return False
        package = survey.runner.subject.repro.package
        # Other releases may word it in other ways, and a warning would then look like a pass.
        if self.report.complaint.is_about_a_warning or package not in ecosystem.HEAVY:
            survey.spread(self._quoted)
            self._decide(survey)
        return True

    def finds_described_behaviour(self) -> bool:
        """Run the script across the releases, and tell whether the report describes one of them."""
        if not (usual := self._survey):
            return False
        # A failure that the report does not quote may be due to a Python that it did not use.
        first = usual.at(usual.bad)
        if first and first.run.failed and any(map(self._switches_to, self._as_reported(usual))):
            return True
        if not self._spreads_to_the_bug(usual):
            checked = any(each.fails_a_check for each in usual.behaviours)
            self._mender.learned.oracle = unseen(
                self._guess, self.report.complaint, self.script.code, fails_a_check=checked
            )
            self._vary()
        return self._mender.learned.seen_here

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
    def failure(self) -> str:
        """How it fails on the reported release, or an empty string."""
        bad = self._survey and self._survey.at(self._survey.bad)
        return bad.judgement.summary if bad and bad.has_error else ""

    @property
    def changes(self) -> bool:
        """Whether releases differ in what it does, apart from those that are too old for it."""
        seen, bugs = self._survey.behaviours if self._survey else (), self.with_the_bug
        since = dropwhile(lambda b: bugs and b.run.failed and b.release not in bugs, seen)
        return len({(each.key, each.release in bugs) for each in since if each.can_run}) > 1

    @property
    def with_the_bug(self) -> set[str]:
        """The releases that have been seen to have the bug."""
        return self._with_verdict("bug")

    @property
    def runs(self) -> bool:
        """Whether any release runs the script to its end."""
        return bool(self._survey and any(not each.run.failed for each in self._survey.behaviours))

    def _with_verdict(self, verdict: str) -> set[str]:
        history = self._history(self._survey) if self._survey else {}
        return {release for release in history if history[release] == verdict}

    @cached_property
    def _shown(self) -> list[str]:
        lines = (re.split(r"\s+(?:<-+|#|\u2190) ", x)[0] for x in self.script.shown.split("\n"))
        return [line for line in lines if values(line) and "Warning" not in line]

    def _start(self) -> Survey | None:
        """Mend the script until it runs where the bug was seen. None if no release can run it."""
        while survey := self._mender.survey():
            if not self._mender.add_imports(survey):
                survey.key_at(survey.starting_point)
                mends = self._mender.add_submodule, self._mender.add_packages
                if self._quoted(survey) or not any(mend(survey) for mend in mends):
                    break
        self._survey = survey
        return survey

    def _spreads_to_the_bug(self, survey: Survey) -> bool:
        survey.spread(self._described)
        while self._mender.add_packages(survey):
            self._survey = survey = self._start() or survey
            survey.spread(self._described)
        return self._decide(survey)

    def _decide(self, survey: Survey) -> bool:
        """Choose the oracle, and tell whether there is one. A citation may add the fix to it."""
        complaint = self.report.complaint
        found = self._described(survey)
        if not found and self.script.pieces[0].block.language != INLINE:  # It may lack its setup.
            found = oracle.unchanging_output(complaint, survey, self._shown)
        for with_fix in fixes.with_right_output, fixes.with_right_class, fixes.with_right_error:
            found = with_fix(found, complaint, survey)
        seen = self._accept(found)
        history = self._history(survey) if seen else {}
        tested = [verdict for verdict in history.values() if verdict != "untestable"]
        if ("bug", "pass") in pairwise(tested):
            return True
        fix = Citations(self.report.facts, survey, self._environments).fix()
        cited = fix and fixes.cited_fix(found, complaint, survey, fix, self._shown, history)
        return self._accept(cited) or seen

    def _cited_as_fixed(self, survey: Survey, history: Mapping[str, str]) -> str:
        """Return a doubt about a bug that never ends or begins, if the newest release cites it.

        What every release does is then more likely the report's control, or an intended error.
        """
        ran = [each.release for each in survey.behaviours if each.can_run]
        if survey.bad_is_given or len(ran) < 2 or any(history[name] != "bug" for name in ran):
            return ""
        citations = Citations(self.report.facts, survey, self._environments)
        file = citations.file_since(survey.bad or ran[0], ran[-1])
        return file and f"{ran[-1]} cites this report in {file}, so what it does may not be the bug"

    def _reversed(self, survey: Survey, history: Mapping[str, str]) -> str:
        """Return a doubt about a bug that ends in the very release of a reported regression."""
        fixed = [b for a, b in pairwise(history) if (history[a], history[b]) == ("bug", "pass")]
        if survey.bad in fixed and self.report.complaint.speaks_of_a_regression:
            return f"what the report shows ends in {survey.bad}, so it may be the right behaviour"
        return ""

    def _vary(self) -> None:
        for _ in range(_MOST_VARIED):
            if not (self._survey and any(map(self._switches_to, self._variations(self._survey)))):
                return

    def _variations(self, survey: Survey) -> Iterator[Variation]:
        history = self._history(survey)
        if not self._mender.learned.seen_here:
            yield from self._as_reported(survey)
            yield from variations.with_mentioned_variables(self.report.facts, survey)
        if self._mender.may_change_python:
            yield from variations.on_other_pythons(survey, history, self._environments)
        yield from variations.with_todays_dependencies(survey, history)
        yield from variations.without_a_statement(survey, history)

    def _as_reported(self, survey: Survey) -> Iterator[Variation]:
        if self._mender.may_change_python:
            yield from variations.as_reported(self.report.facts, survey, self._environments)

    def _switches_to(self, variation: Variation) -> bool:
        """Try a variation, and keep it only if it shows more of the same bug's history."""
        assert self._survey
        mender, usual, before = self._mender, self._survey, self._clarity(self._survey)
        had_the_bug = self.with_the_bug if before.seen else set()
        self._mender = mender.varied(variation.changes)
        self._survey = survey = self._mender.survey()
        release = variation.release
        differs = survey and (not release or survey.key_at(release) != usual.key_at(release))
        if survey and differs and self._spreads_to_the_bug(survey):
            after = self._clarity(self._survey or survey)
            if "left_out" in variation.changes:  # What is left may merely lack the bug.
                is_sound = bool(after.transitions)
            else:
                # Only a quoted symptom is known to be the same bug on quite other releases.
                overlaps = not had_the_bug or had_the_bug & self.with_the_bug
                is_sound = bool(self._quoted(survey) or (overlaps and not self._quoted(usual)))
                is_sound &= had_the_bug.isdisjoint(self._with_verdict("pass"))
            if is_sound and after > before:
                return True
        self._mender, self._survey = mender, usual
        return False

    def _clarity(self, survey: Survey) -> Clarity:
        if not self._mender.learned.seen_here:
            return Clarity(seen=False, transitions=0, narrowness=0, reaches_the_newest=False)
        history = self._history(survey)
        decisive = [name for name in history if history[name] in {"pass", "bug"}]
        spans = [
            survey.finals.index(new) - survey.finals.index(old)
            for old, new in pairwise(decisive)
            if history[old] != history[new]
        ]
        return Clarity(
            seen=True,
            transitions=len(spans),
            narrowness=-sum(spans),
            reaches_the_newest=survey.finals[-1] in survey.releases,
        )

    def _history(self, survey: Survey) -> dict[str, str]:
        return survey.history(self._mender.subject().rules())

    def _quoted(self, survey: Survey) -> Oracle | None:
        return oracle.quoted_symptom(self.report.complaint, self._guess, survey)

    def _described(self, survey: Survey) -> Oracle | None:
        complaint = self.report.complaint
        return self._quoted(survey) or oracle.described_behaviour(complaint, survey, self._shown)

    def _accept(self, found: Oracle | None) -> bool:
        if found:
            self._mender.learned.oracle, self._mender.learned.seen_here = found, True
        return bool(found)
