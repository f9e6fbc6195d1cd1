"""Tabulate a project's test results by dependency and release."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from packaging.requirements import Requirement

from matrix.core.versions import version_key
from matrix.grid.cells import Cell, Setup
from matrix.grid.reader import Reader
from matrix.search.affected import specifier

_FAILING = {"bug", "other"}


@dataclass(frozen=True, kw_only=True)
class TestRun:
    """The results of a project's tests in one environment."""

    setup: Setup
    passed: int
    broken: list[Cell]
    """The failing tests that pass in some other environment."""
    always_failing: list[Cell]
    why_untested: str

    @property
    def state(self) -> Literal["bug", "pass", "untestable"]:
        """The state without the tests that fail everywhere, since no release is their cause."""
        return "bug" if self.broken else "pass" if self.passed else "untestable"


@dataclass(frozen=True, kw_only=True)
class DependencyRow:
    package: str
    declared: str
    releases: dict[str, TestRun]
    """The best run of each tested release, oldest first. One pass shows that a release can work."""
    passing: str
    """A specifier for the tested releases that pass, or "" if none does."""

    @property
    def newest(self) -> str:
        """The newest release on which the tests could run."""
        tested = [v for v, run in self.releases.items() if run.state != "untestable"]
        return (tested or list(self.releases))[-1]


def runs_of_tests(cells: Sequence[Cell]) -> list[TestRun]:
    """Group the cells of a project's tests by environment."""
    passes = {cell.case for cell in cells if cell.state == "pass"}
    by_setup: dict[Setup, list[Cell]] = {}
    for cell in cells:
        by_setup.setdefault(cell.setup, []).append(cell)
    return [
        TestRun(
            setup=setup,
            passed=sum(cell.state == "pass" for cell in own),
            broken=[cell for cell in failing if cell.case in passes],
            always_failing=[cell for cell in failing if cell.case not in passes],
            why_untested=(failing or own)[0].judgement.summary,
        )
        for setup, own in by_setup.items()
        for failing in [[cell for cell in own if cell.judgement.verdict in _FAILING]]
    ]


def dependency_rows(
    reader: Reader, runs: Sequence[TestRun], requires: Sequence[str]
) -> list[DependencyRow]:
    """Return a row for each package that was pinned. `requires` is what the project declares."""
    by_package: dict[str, dict[str, TestRun]] = {}
    for run in sorted(runs, key=lambda run: ["untestable", "bug", "pass"].index(run.state)):
        for package, version in run.setup.pins.items():
            by_package.setdefault(package, {})[version] = run
    rows = []
    for package, found in sorted(by_package.items()):
        releases = {version: found[version] for version in sorted(found, key=version_key)}
        declared = (each.specifier for each in map(Requirement, requires) if each.name == package)
        rows.append(
            DependencyRow(
                package=package,
                declared=",".join(
                    sorted((str(x) for each in declared for x in each), reverse=True)
                ),
                releases=releases,
                passing=_passing(reader, package, releases),
            )
        )
    return rows


def _passing(reader: Reader, package: str, releases: dict[str, TestRun]) -> str:
    """Return the newest range of passing releases, which stops at the last one that was tested.

    It does not reach across a failure, as the releases next to that one may fail too.
    """
    tested = [version for version, run in releases.items() if run.state != "untestable"]
    passes: list[str] = []
    for version in reversed(tested):
        if releases[version].state == "pass":
            passes.insert(0, version)
        elif passes:
            break
    if not passes:
        return ""
    setup = releases[passes[-1]].setup
    listed = reader.releases(package, setup.python, setup.view.platform).versions
    finals = [version_key(v) for v in listed if not version_key(v).is_prerelease]
    is_newest = passes[-1] == tested[-1] and bool(finals) and version_key(passes[-1]) >= max(finals)
    return specifier(passes, passes, open_ended=is_newest)
