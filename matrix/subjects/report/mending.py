"""Give a report's script what it lacks in order to run: imports, packages, or another Python."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from copy import copy, deepcopy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packaging.utils import canonicalize_name

from matrix.core import ecosystem
from matrix.core.repro import Repro
from matrix.core.utils import names, syntax
from matrix.core.utils.files import read_text
from matrix.core.versions import PYTHON, version_key
from matrix.engine.runner import SubjectRunner
from matrix.engine.subject import Subject
from matrix.envs.index import Index, UnknownPackageError
from matrix.errors import InputError
from matrix.judge.chains import raised_by_script
from matrix.subjects.report import pythons
from matrix.subjects.report.candidates import Candidate
from matrix.subjects.report.packages import Given
from matrix.subjects.report.report import Learned, Report
from matrix.subjects.report.survey import Behaviour, Survey
from matrix.subjects.script.header import as_untrusted, written_header
from matrix.subjects.script.imports import imported
from matrix.subjects.script.shims import Draft, Shims
from matrix.subjects.script.subject import from_draft

if TYPE_CHECKING:
    from matrix.subjects.loader import Loader

_MOST_TRIED = 10
_PRINT_REQUIREMENTS = """from importlib.metadata import distributions
for each in distributions():
    print(*each.requires or (), sep="\\n")
"""
"""A script that prints what the installed packages require, also as optional extras."""


class Mender:
    """One script of a report, and what running it has taught so far."""

    def __init__(self, report: Report, script: Candidate, loader: "Loader") -> None:
        self.report, self.script, self._loader = report, script, loader
        self.learned = Learned()
        self.may_change_python = loader.infer and not loader.python

    def subject(self) -> Subject:
        """Return the script with all that is known so far in its header."""
        loader, path = self._loader, self.report.path
        given = Given(
            package=loader.package,
            packages=[*loader.all_packages, *self.learned.packages],
            pinned=loader.pins.keys() - {loader.package},
            infer=loader.infer,
            shims=Shims(ours=not loader.no_shim, files=loader.shim or ()),
            has_release=partial(_has_series, loader.session.environments.index),
        )
        draft = self.report.draft(self.script, given, self.learned)
        draft.code = as_untrusted(draft.code, str(path))
        subject = replace(
            from_draft(path, draft, loader), known_to_fail=True, inferred=loader.infer
        )
        return loader.finish(subject)

    def survey(self) -> Survey | None:
        """Return a new survey of the script as it now is, or None if no release can run it."""
        loader, subject = self._loader, self.subject()
        repro = subject.repro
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

    def use_python_with_wheel(self) -> None:
        """Switch to a Python that the reported release has a wheel for, or note how to get one."""
        if self.may_change_python:
            environments, repro = self._loader.session.environments, self.subject().repro
            working = self.report.facts.working(repro.package)
            python, note = pythons.for_reported_release(environments, repro, working)
            self.learned.python, self.learned.why_that_python = python, note

    def varied(self, changes: Mapping[str, Any]) -> "Mender":
        """Return a copy that runs the script in another way, and has not seen its bug yet."""
        other, left_out = copy(self), self.learned.left_out | changes.get("left_out", set())
        unseen = {"oracle": None, "seen_here": False, "left_out": left_out}
        other.learned = replace(deepcopy(self.learned), **{**changes, **unseen})
        return other

    def add_imports(self, survey: Survey) -> bool:
        """Import the names that the script never defines, if its packages have them."""
        repro = survey.runner.subject.repro
        undefined = names.undefined(syntax.parse(repro.text))
        if not undefined or self.learned.imports:
            return False
        printed = self._output_of(_lookup_script(repro, undefined), survey)
        found = re.findall(r"(?m)^((?:from [\w.]+ import|import [\w.]+ as) (\w+))$", printed)
        self.learned.imports = [line for line, name in found if name in undefined]
        return bool(self.learned.imports)

    def add_submodule(self, survey: Survey) -> bool:
        """Import a submodule that the script uses as an attribute, such as `pa.compute`."""
        first = survey.at(survey.starting_point)
        errors = first.run.errors[:1] if first else ()
        lines = [f"import {e.missing}" for e in errors if e.missing and e.type == "AttributeError"]
        new = [line for line in lines if line not in self.learned.imports]
        if found := [x for x in new if "found" in self._output_of(f"{x}\nprint('found')", survey)]:
            self.learned.imports += found
        return bool(found)

    def add_packages(self, survey: Survey) -> bool:
        """Add the packages that runs lacked, except one whose absence is the reported bug."""
        repro, complaint = survey.runner.subject.repro, self.report.complaint
        lacking = set()

        @cache
        def declared() -> Container[str]:
            printed = self._output_of(_PRINT_REQUIREMENTS, survey)
            return set(map(canonicalize_name, re.findall(r"(?m)^[\w.-]+", printed))) - {"pip"}

        for behaviour in survey.behaviours if self._loader.infer else ():
            asking = behaviour.request_to_install
            if asking and complaint.evidence.quotation(asking):
                continue
            for name, is_module in _maybe_missing(behaviour, repro.text):
                if name in complaint.absent_modules:
                    continue
                if name in ecosystem.IMPORTS:
                    lacking.add(ecosystem.IMPORTS[name][0])
                elif canonicalize_name(name) in declared():
                    lacking.add(canonicalize_name(name))
                elif is_module and behaviour.release == survey.starting_point:
                    raise InputError(
                        f"{self.report.path} needs the module {name}, which none of its packages "
                        "provides; name the one that does with --with PACKAGE"
                    )
        added = sorted(lacking.difference(repro.packages, self.learned.packages))
        self.learned.packages += added
        self.learned.notes += [f"added {name}, which a run turned out to need" for name in added]
        return bool(added)

    def _output_of(self, script: str, survey: Survey) -> str:
        """Run a script of our own on the reported release, or the nearest one that installs."""
        dependencies = list(survey.runner.subject.repro.dependencies)
        header = written_header({"dependencies": dependencies, "sandbox": True})
        job = from_draft(self.report.path, Draft(code=header + script), self._loader).job()
        for release in survey.nearest_first[:_MOST_TRIED]:
            (request,) = survey.requests([release])
            (observed,) = self._loader.session.job_runner.probe([(job, request)])
            if observed.observations:
                return observed.observations[0].stdout
        return ""


def _lookup_script(repro: Repro, names: Iterable[str]) -> str:
    """Return a script that prints an import for each name that the repro's packages define."""
    used = sorted(m for m in imported([syntax.parse(repro.text)]) if not syntax.is_standard(m))
    modules = list(dict.fromkeys(map(syntax.root, used)))
    attributes = {
        name: re.findall(rf"(?<![\w.]){name}\.(\w+)", repro.text) for name in sorted(names)
    }
    call = f"main({attributes!r}, {repro.package!r}, {modules!r})\n"
    return f"{read_text(Path(__file__).with_name('lookup.py'))}\n{call}"


def _maybe_missing(behaviour: Behaviour, script: str) -> Iterator[tuple[str, bool]]:
    """Yield the names for want of which a run may have failed, and whether each surely is a module.

    A package that lacks an optional dependency may only name it in its own error, or trip over its
    undefined alias. The script then asks for it by name, as in `engine="pyarrow"`.
    """
    hints = [behaviour.request_to_install.message] if behaviour.request_to_install else []
    for error in behaviour.run.errors:
        if error.type == "ModuleNotFoundError" and error.missing.isidentifier():
            yield error.missing, True
        elif not (error.missing or raised_by_script(error)):
            hints.append({"ImportError": error.message, "NameError": script}.get(error.type, ""))
    yield from ((word, False) for word in re.findall(r"\w[\w-]*", " ".join(hints)))


def _has_series(index: Index, package: str, version: str) -> bool:
    """Tell whether the package has any release with this major and minor version."""
    try:
        known = [r.version for r in index.releases(package, PYTHON)]
    except UnknownPackageError:
        return True
    series = [version_key(each) for each in (version, *known, *index.unavailable(package, PYTHON))]
    own, *others = ((each.major, each.minor) for each in series)
    return own in others
