"""Try one script of a report: repair it until it runs, and find the report's bug in its runs."""

import re
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING

from matrix.core import ecosystem
from matrix.core.utils import names, syntax
from matrix.core.versions import version_key
from matrix.engine.runner import SubjectRunner
from matrix.engine.subject import Subject
from matrix.errors import InputError
from matrix.subjects.report import oracle
from matrix.subjects.report.candidates import Candidate
from matrix.subjects.report.checks import Oracle, first_guess, unseen
from matrix.subjects.report.evidence import values
from matrix.subjects.report.mending import (
    has_series,
    lookup_script,
    missing_modules,
    pythons_with_wheel,
)
from matrix.subjects.report.packages import Given
from matrix.subjects.report.report import Learned, Report
from matrix.subjects.report.survey import Survey
from matrix.subjects.script.header import as_untrusted, has_header
from matrix.subjects.script.shims import Draft, Shims
from matrix.subjects.script.subject import from_draft

if TYPE_CHECKING:
    from matrix.subjects.loader import Loader

_MOST_TRIED = 10


class Reading:
    """One script of a report, and what running it has taught so far."""

    def __init__(self, report: Report, script: Candidate, loader: "Loader") -> None:
        self.report, self.script, self._loader = report, script, loader
        self._learned = Learned()
        self._guess = first_guess(report.facts, script.code if not script.broken else "")
        self._survey: Survey | None = None

    def subject(self) -> Subject:
        """Return the script with all that is known so far in its header."""
        loader, path = self._loader, self.report.path
        given = Given(
            package=loader.package,
            packages=[*loader.all_packages, *self._learned.packages],
            pinned=loader.pins.keys() - {loader.package},
            infer=loader.infer,
            shims=Shims(ours=not loader.no_shim, files=loader.shim or ()),
            has_release=partial(has_series, loader.session.environments.index),
        )
        draft = self.report.draft(self.script, given, self._learned)
        draft.code = as_untrusted(draft.code, str(path))
        subject = replace(
            from_draft(path, draft, loader), known_to_fail=True, inferred=loader.infer
        )
        return loader.finish(subject)

    def finds_quoted_symptom(self) -> bool:
        """Run the script where the bug was seen. Tell whether it gives what the report quotes."""
        self._use_python_with_wheel()
        self._survey = self._started_survey()
        if not self._survey or not self._accept(self._quoted()):
            return False
        package = self._survey.runner.subject.repro.package
        # Other releases may word it in other ways, and a warning would then look like a pass.
        if self.report.facts.is_about_a_warning or package not in ecosystem.HEAVY:
            self._survey.spread(self._quoted)
            self._accept(self._quoted())
        return True

    def finds_described_behaviour(self) -> bool:
        """Run the script across the releases, and tell whether the report describes one of them."""
        if not self._survey:
            return False
        if self._spreads_to_the_bug() or self._shows_as_the_reporter_ran_it():
            return True
        self._learned.oracle = unseen(self._guess, self.report.facts, self.script.code)
        return False

    def _spreads_to_the_bug(self) -> bool:
        assert self._survey
        self._survey.spread(self._oracle)
        while self._add_missing_package(self._survey):
            self._survey = self._new_survey(self.subject()) or self._survey
            self._survey.start()
            self._survey.spread(self._oracle)
        facts = self.report.facts
        return self._accept(
            self._oracle() or oracle.unchanging_output(facts, self._survey, self._shown)
        )

    def _shows_as_the_reporter_ran_it(self) -> bool:
        """Look again with the reporter's Python and variables, if they change what the script does.

        They are kept only if the bug then shows.
        """
        assert self._survey
        before, survey = self._learned, self._survey
        python = self._reporters_python(survey)
        variables = self.report.facts.mentioned_variables
        if not python and not variables:
            return False
        self._learned = replace(
            deepcopy(before), python=python or before.python, variables=variables
        )
        if python:
            self._learned.notes.append(
                f"the bug did not show on Python {survey.runner.python}, so {python} was used"
            )
        self._survey = self._new_survey(self.subject())
        differs = self._survey and (self._survey.start() != survey.start() or not survey.bad)
        if differs and self._spreads_to_the_bug():
            return True
        self._learned, self._survey = before, survey
        return False

    def _reporters_python(self, survey: Survey) -> str:
        """Return the installed Python that is nearest to the report's, unless it is in use."""
        repro, stated = survey.runner.subject.repro, self.report.facts.python
        first = survey.at(survey.bad)
        if not stated and first and first.run.failed:  # The release may be too old for this Python.
            stated = "3.0"
        affordable = self._may_change_python and ecosystem.HEAVY.isdisjoint(repro.packages)
        if not (stated and survey.plan and affordable):
            return ""
        environments = self._loader.session.environments
        version = survey.plan.pins.get(survey.bad or "")
        pythons = pythons_with_wheel(environments.index, repro.package, version, near=stated)
        nearest = next(filter(environments.uv.find_python, pythons), "")
        return "" if nearest == survey.runner.python else nearest

    @property
    def _may_change_python(self) -> bool:
        return self._loader.infer and not self._loader.python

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

    def _quoted(self) -> Oracle | None:
        assert self._survey
        return oracle.quoted_symptom(self.report.facts, self._guess, self._survey)

    def _oracle(self) -> Oracle | None:
        assert self._survey
        facts = self.report.facts
        return self._quoted() or oracle.described_behaviour(facts, self._survey, self._shown)

    def _accept(self, found: Oracle | None) -> bool:
        if found:
            self._learned.oracle, self._learned.seen_here = found, True
        return bool(found)

    def _started_survey(self) -> Survey | None:
        """Mend the script until it runs where the bug was seen. None if runs can teach nothing."""
        subject = self.subject()
        if has_header(self.script.code) or "measure" in self._guess.keys:
            return None
        survey = self._new_survey(subject)
        if not survey:
            return None
        if self._look_up_names(survey):
            return self._started_survey()
        survey.start()
        return self._started_survey() if self._add_missing_package(survey) else survey

    def _new_survey(self, subject: Subject) -> Survey | None:
        loader, repro = self._loader, subject.repro
        runner = SubjectRunner(loader.session, subject, loader.python or repro.default_python())
        if loader.bad_environment:
            request, name = loader.bad_environment(repro), "in the bad environment"
            return Survey(runner=runner, releases=[name], requests=lambda _: [request], bad=name)
        try:
            plan = loader.plan(runner)
        except InputError:  # If it matters to the command, its own search says so.
            return None
        labels = {version_key(release.version): release.label for release in plan.found}
        bad = plan.scope.bad or repro.reported.get(repro.package)
        good = [plan.scope.good] if plan.scope.good else self.report.facts.working(repro.package)
        return Survey(
            runner=runner,
            releases=list(plan.pins),
            requests=plan.at,
            plan=plan,
            bad=labels.get(version_key(bad)) if bad else None,
            bad_is_given=bool(plan.scope.bad),
            good=[labels[key] for key in map(version_key, good) if key in labels],
        )

    def _look_up_names(self, survey: Survey) -> bool:
        """Import the names that the script never defines, if its packages have them."""
        repro = survey.runner.subject.repro
        undefined = names.undefined(syntax.parse(repro.text))
        if not undefined or self._learned.imports:
            return False
        draft = Draft(code=lookup_script(repro, undefined))
        job = from_draft(self.report.path, draft, self._loader).job()
        for release in survey.nearest_first[:_MOST_TRIED]:  # Some may not install.
            (request,) = survey.requests([release])
            (observed,) = self._loader.session.job_runner.probe([(job, request)])
            if observed.observations:
                break
        printed = "".join(run.stdout for run in observed.observations[:1])
        found = re.findall(r"(?m)^((?:from [\w.]+ import|import [\w.]+ as) (\w+))$", printed)
        self._learned.imports = [line for line, name in found if name in undefined]
        return bool(self._learned.imports)

    def _add_missing_package(self, survey: Survey) -> bool:
        """Add the packages that runs lacked, except one whose absence is the reported bug."""
        repro, quoted = survey.runner.subject.repro, self.report.facts.absent_modules
        lacking = set()
        for behaviour in survey.behaviours if self._loader.infer else ():
            for module in set(missing_modules(behaviour, repro.text)) - quoted:
                if module in ecosystem.IMPORTS:
                    lacking.add(ecosystem.IMPORTS[module][0])
                elif behaviour.release == survey.starting_point:
                    raise InputError(
                        f"{self.report.path} needs the module {module}, which none of its packages "
                        "provides; name the one that does with --with PACKAGE"
                    )
        added = sorted(lacking.difference(repro.packages))
        self._learned.packages += added
        self._learned.notes += [f"added {name}, which a run turned out to need" for name in added]
        return bool(added)

    def _use_python_with_wheel(self) -> None:
        """Switch to a Python that the reported release has a wheel for, or note how to get one."""
        repro, environments = self.subject().repro, self._loader.session.environments
        version, python = repro.reported.get(repro.package), repro.default_python()
        if not version or not self._may_change_python or has_header(self.script.code):
            return
        pythons = pythons_with_wheel(environments.index, repro.package, version, near=python)
        if (best := next(pythons, python)) == python:
            return
        lacking = f"{repro.package} {version} has no wheel for Python {python}"
        if installed := next(filter(environments.uv.find_python, chain([best], pythons)), None):
            self._learned.python = installed
            self._learned.notes.append(f"{lacking}, so Python {installed} was used")
        else:
            step = f"`uv python install {best}`, and run again with --python {best}"
            self._learned.notes.append(f"{lacking}; to test it, run {step}")
