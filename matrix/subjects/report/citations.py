"""Find the release whose changelog or tests first cite a report, as those of its fix often do."""

import re
from itertools import pairwise
from typing import NamedTuple

from matrix.core import ecosystem
from matrix.envs.environments import Environments
from matrix.envs.sdists import search_sdist
from matrix.subjects.report.facts import Facts
from matrix.subjects.report.survey import Behaviour, Survey

_RECORDS = re.compile(
    r"(?i)^(?!.*(third.?party|3rd.?party|vendor|extern|subprojects|deps/))"
    r"(readme|PKG-INFO|.*(change|news|history|release|whats.?new|test))"
)
"""The files in which a project records its fixes. Bundled projects have their own numbers."""
_STILL_OPEN = re.compile(r"(?i)xfail|expectedFailure|skip|known|todo|fixme|work.?around")
_MOST_CHANGES = 6


class CitedFix(NamedTuple):
    """The release that first cites the report and changes what the script does, and its file."""

    after: Behaviour
    file: str


class Citations:
    """The references to one report in the sdists of the package that it was posted to."""

    def __init__(self, facts: Facts, survey: Survey, environments: Environments) -> None:
        self._survey, self._environments = survey, environments
        self._package = survey.runner.subject.repro.package
        is_its_own = self._package == facts.home or facts.is_posted_to(self._package)
        searchable = is_its_own and survey.plan and self._package not in ecosystem.HEAVY
        self._link = facts.own_link if searchable else ""

    def fix(self) -> CitedFix | None:
        """Return the change after the reported release that cites the report, if there is one."""
        survey = self._survey
        start = survey.releases.index(survey.bad) if survey.bad else -1
        changes = [
            (old, new)
            for old, new in pairwise(each for each in survey.behaviours if each.can_run)
            if (old.key != new.key or (old.lines != new.lines and not old.run.failed))
            and survey.releases.index(new.release) > start
        ]
        for old, new in changes[:_MOST_CHANGES] if survey.bad else changes[-_MOST_CHANGES:]:
            if file := self.file_since(old.release, new.release):
                return CitedFix(new, file)
        return None

    def file_since(self, old: str, new: str) -> str:
        """Return the file in which the `new` release cites the report, unless `old` does too."""
        file = self._file_in(new)
        return "" if file and self._file_in(old) else file

    def _file_in(self, release: str) -> str:
        if not self._link:
            return ""
        index, cache = self._environments.index, self._environments.cache
        lines = search_sdist(index, cache, self._package, release, _pattern(self._link))
        files = (f for f, line in lines if _RECORDS.search(f) and not _STILL_OPEN.search(line))
        return min(files, key=len, default="")


def _pattern(link: str) -> str:
    """Return a pattern for the ways in which projects refer to their own issues.

    >>> cites = re.compile(_pattern("https://github.com/a/lib/issues/48")).search
    >>> all(map(cites, ["(#48)", "GH-48", ":issue:`48`", "def test_issue_48():", "lib/issues/48"]))
    True
    >>> bool(re.search(_pattern("https://github.com/a/lib/issues/4807"), "def test_sum_4807():"))
    True
    >>> any(map(cites, ["def test_width_48():", "test_issue_481"]))
    False
    >>> any(map(cites, ["#481", "numpy#48", "other/issues/48", "&#48;", "high 48", "color: #48f"]))
    False
    """
    *_, repository, _, number = link.split("/")
    words = r"(?<![a-z/])(gh|issue|bug)[ _:#`-]{0,3}"
    if len(number) > 3:  # A shorter number at the end of a test's name is likely a size.
        words += r"|def test_\w+_"
    return rf"(?i)((?<![\w&])#|{words}|/?{re.escape(repository)}/issues/){number}(?![^\W_])"
