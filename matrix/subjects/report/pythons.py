"""Choose the Python on which to run a report's script."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial

from matrix.core import ecosystem
from matrix.core.repro import Repro
from matrix.core.versions import version_key
from matrix.envs.environments import Environments
from matrix.envs.index import Index, UnknownPackageError
from matrix.judge.verdict import Rules
from matrix.search.bisection import finals_without_wheel
from matrix.subjects.report.survey import Survey

_PYTHONS = tuple(f"3.{minor}" for minor in range(15, 7, -1))


def for_reported_release(
    environments: Environments, repro: Repro, working: Sequence[str]
) -> tuple[str, str]:
    """Return another Python if the report's releases need one, and a note. Either may be empty.

    One that also has wheels of the `working` releases is preferred.
    """
    version, python = repro.reported.get(repro.package), repro.default_python()
    if not version:
        return "", ""
    with_wheels = partial(_with_wheels, environments.index, repro.package, near=python)
    for good in working[:1]:
        found = next(filter(environments.uv.find_python, with_wheels([good, version])), python)
        if found != python:
            why = f"as it has wheels of both {repro.package} {good} and {version}"
            return found, f"Python {found} was used, {why}"
    pythons = with_wheels([version])
    if (best := next(pythons, python)) == python:
        return "", ""
    lacking = f"{repro.package} {version} has no wheel for Python {python}"
    if installed := next(filter(environments.uv.find_python, [best, *pythons]), None):
        return installed, f"{lacking}, so Python {installed} was used"
    step = f"`uv python install {best}`, and run again with --python {best}"
    return "", f"{lacking}; to test it, run {step}"


def nearest_to_reporters(environments: Environments, survey: Survey, stated: str) -> str:
    """Return the installed Python that is nearest to the `stated` one, unless it is in use."""
    repro, first = survey.runner.subject.repro, survey.at(survey.bad)
    if not stated and first and first.needs_an_older_python:
        stated = _PYTHONS[-1]
    if not stated or not survey.plan or not ecosystem.HEAVY.isdisjoint(repro.packages):
        return ""
    versions = [survey.plan.pins[survey.bad]] if survey.bad else []
    pythons = _with_wheels(environments.index, repro.package, versions, near=stated)
    nearest = next(filter(environments.uv.find_python, pythons), "")
    return "" if nearest == survey.runner.python else nearest


def reaching_further_back(environments: Environments, survey: Survey, rules: Rules) -> str:
    """Return an older Python, if this one cannot run the release before the first with the bug.

    It must also have a wheel of the release that ends the bug, or else of the newest.
    """
    runner, verdicts = survey.runner, survey.verdicts(rules)
    package, tested = rules.repro.package, list(verdicts)
    bugs = [name for name in tested if verdicts[name] == "bug"]
    if not bugs or not survey.plan or not ecosystem.HEAVY.isdisjoint(rules.repro.packages):
        return ""
    finals = finals_without_wheel(runner, package)
    finals += [v for v in survey.releases if not version_key(v).is_prerelease]
    older = [v for v in finals if version_key(v) < version_key(bugs[0])]
    before = survey.at(previous := max(older, key=version_key, default=None))
    if not previous or (before and not before.needs_an_older_python):
        return ""
    ending = tested[min(tested.index(bugs[-1]) + 1, len(tested) - 1)]
    both = _with_wheels(environments.index, package, [previous, ending], near=_PYTHONS[-1])
    oldest = next(filter(environments.uv.find_python, both), runner.python)
    return oldest if version_key(oldest) < version_key(runner.python) else ""


def _with_wheels(index: Index, package: str, versions: Sequence[str], near: str) -> Iterator[str]:
    """Yield the Pythons that can install the package at all these versions, the nearest first."""
    minor = version_key(near).minor
    for python in sorted(_PYTHONS, key=lambda each: abs(version_key(each).minor - minor)):
        with contextlib.suppress(UnknownPackageError):
            found = {version_key(each.version) for each in index.releases(package, python)}
            if found and found.issuperset(map(version_key, versions)):
                yield python
