"""Choose the Python on which to run a report's script."""

import contextlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial

from matrix.core import ecosystem
from matrix.core.repro import Repro
from matrix.core.versions import version_key
from matrix.envs.environments import Environments
from matrix.envs.index import Index, UnknownPackageError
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
    """Return the installed Python that is nearest to the reporter's, unless it is in use.

    If none is `stated`, theirs is taken to be the newest one when the reported release came out.
    """
    repro, plan, in_use = survey.runner.subject.repro, survey.plan, survey.runner.python
    if not plan or not ecosystem.HEAVY.isdisjoint(repro.packages):
        return ""
    reported = [release for release in plan.found if release.label == survey.bad]
    if not stated and reported and reported[0].uploaded:
        stated = min(_newest_at(reported[0].uploaded), in_use, key=version_key)
    versions = [release.version for release in reported]
    pythons = _with_wheels(environments.index, repro.package, versions, near=stated or in_use)
    nearest = next(filter(environments.uv.find_python, pythons), "")
    return "" if nearest == in_use else nearest


def able_to_run(
    environments: Environments, survey: Survey, release: str, others: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Yield installed Pythons for a release that fails on this one, each with a release to try.

    An old release gets the oldest Python. For one that is too new, the newest release is tried. A
    Python that can also install the `others` comes first.
    """
    package, in_use = survey.runner.subject.repro.package, survey.runner.python
    too_new = version_key(release) > version_key(survey.releases[-1])
    release, near = (survey.finals[-1], in_use) if too_new else (release, _PYTHONS[-1])
    found = (
        next(filter(environments.uv.find_python, pythons), in_use)
        for versions in ([release, *others], [release])
        for pythons in [_with_wheels(environments.index, package, versions, near)]
    )
    for python in dict.fromkeys(found):
        if python != in_use and too_new == (version_key(python) > version_key(in_use)):
            yield python, release


def _newest_at(time: float) -> str:
    """Return the newest Python at the start of that year. One comes out each October (PEP 602)."""
    return f"3.{max(0, datetime.fromtimestamp(time, UTC).year - 2012)}"


def _with_wheels(index: Index, package: str, versions: Sequence[str], near: str) -> Iterator[str]:
    """Yield the Pythons that can install the package at all these versions, the nearest first."""
    minor = version_key(near).minor
    for python in sorted(_PYTHONS, key=lambda each: abs(version_key(each).minor - minor)):
        with contextlib.suppress(UnknownPackageError):
            found = {version_key(each.version) for each in index.releases(package, python)}
            if found and found.issuperset(map(version_key, versions)):
                yield python
