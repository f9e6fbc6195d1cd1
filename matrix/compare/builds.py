"""Name the two builds to compare, and resolve an environment with each for any subject."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from matrix.builds.clone import Clone
from matrix.builds.commit_builds import builder_for
from matrix.builds.narrowing import Narrowing
from matrix.core import ecosystem
from matrix.core.job import Job
from matrix.core.lock import Resolution
from matrix.core.repro import Repro
from matrix.core.utils.files import digest, file_digest
from matrix.core.versions import LATEST, NIGHTLY, PYTHON, Versions, allows
from matrix.engine.session import Session
from matrix.errors import InputError
from matrix.judge.trial import Trial
from matrix.judge.verdict import Rules

Trials = tuple[Trial, Trial]
"""One job's trial on the old build and on the new."""


@dataclass(frozen=True, kw_only=True)
class Build:
    """A release or a nightly on an index, or a wheel that the user or we built."""

    label: str
    version: str = ""
    wheel: Path | None = None
    commit: str = ""


def find_build(session: Session, package: str, given: str, git: Narrowing) -> Build:
    """Return the build that an argument names: a version, a wheel, or a ref of the clone."""
    index = session.environments.index
    if given.endswith(".whl"):
        return _local_wheel(session, package, Path(given))
    clone = git.git and Clone(git.git)
    commit = clone.commit(given) if clone else None
    # A short hash may be all digits, and a tag such as v1.2 names a release that has a wheel.
    if given in {LATEST, NIGHTLY} or (_is_version(given) and ("." in given or not commit)):
        version = index.require(package, index.settled(package, given, PYTHON), PYTHON).version
        return Build(label=version, version=version)
    if not (clone and commit):
        hint = "the clone has no such ref" if clone else "for a branch or a commit, add --git PATH"
        raise InputError(f"{given} is no version of {package} and no wheel; {hint}")
    session.job_runner.settings.require_sandbox()
    builder = builder_for(session, clone, package, PYTHON, git.build_command or "")
    with session.progress.doing(f"building {given}", slow=not builder.is_cached(commit)):
        wheel = builder.wheel(commit, partial(clone.check_out, commit))
    if isinstance(wheel, str):
        raise InputError(f"{given}: {wheel}; say how to build it with --build-command")
    label = commit[:10] if commit.startswith(given) else f"{given}@{commit[:10]}"
    return Build(label=label, wheel=wheel, commit=commit)


def _is_version(text: str) -> bool:
    try:
        return bool(Version(text))
    except InvalidVersion:
        return False


def _local_wheel(session: Session, package: str, path: Path) -> Build:
    try:
        name, version, *_ = parse_wheel_filename(path.name)
    except InvalidWheelFilename:
        raise InputError(f"{path} is not named as a wheel is; keep its original name") from None
    if name != package or not path.is_file():
        raise InputError(f"{path} is no wheel of {package}; check the path")
    key = digest(file_digest(path), path.name)
    folder = session.artifacts.folder(key, lambda out: shutil.copy(path, out))
    return Build(label=f"{version.public}+local.{key[:7]}", wheel=folder / path.name)


class Pair:
    """The old and the new build, on which any job can be run."""

    def __init__(self, session: Session, package: str, old: Build, new: Build) -> None:
        self.session, self.package, self.builds = session, package, (old, new)
        self.held: Versions = {}
        """The other packages that are the same on both sides, where a subject has them."""

    @property
    def are_releases(self) -> bool:
        return not any(build.wheel for build in self.builds)

    def resolutions(self, repro: Repro) -> list[Resolution]:
        """Return a subject's environment with each build, resolved as of that build's date.

        A wheel goes into the other build's environment, or else into the newest release's.
        """
        index, resolver = self.session.environments.index, self.session.environments.resolver
        heavy = {n: index.latest(n, PYTHON) for n in ecosystem.HEAVY.intersection(repro.packages)}
        held = {
            name: version
            for name, version in (heavy | self.held).items()
            if name in repro.packages and allows(repro.dependencies, name, version)
        }
        released = [build.version for build in self.builds if build.version]
        found = []
        for build in self.builds:
            version = (
                build.version or next(iter(released), "") or index.latest(self.package, PYTHON)
            )
            request = replace(repro.request(PYTHON), pins=held | {self.package: version})
            (resolution,), faults = self.session.job_runner.resolve([request])
            if not resolution:
                raise faults[0]
            if build.wheel and resolution.lock:
                resolution = resolver.with_wheel(resolution, self.package, build.wheel)
            found.append(resolution)
        return found

    def run(self, jobs: Sequence[tuple[Job, Rules]]) -> list[Trials]:
        """Run jobs on both builds, and judge each by its rules."""
        repros = {job.repro.dependencies: job.repro for job, _ in jobs}
        sides = {key: self.resolutions(repro) for key, repro in repros.items()}
        asked = [(job, side) for job, _ in jobs for side in sides[job.repro.dependencies]]
        observed = self.session.job_runner.observe(asked)
        return [
            (old.judge(rules), new.judge(rules))
            for (_, rules), old, new in zip(jobs, observed[::2], observed[1::2], strict=True)
        ]
