"""Split the scheduled grid into jobs for separate machines, which together equal one full run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from matrix.core.config import Axes, Config
from matrix.core.release import Release
from matrix.core.repro import Repro
from matrix.core.versions import PYTHON, Versions
from matrix.envs.index import Index

RUNNERS = {"linux": "ubuntu-latest", "macos": "macos-latest"}


@dataclass(frozen=True, kw_only=True)
class PlannedJob:
    """One CI job: its runner, its part of the grid, and its repros."""

    name: str
    runner: str
    axes: Axes
    repros: tuple[str, ...]
    compare: tuple[str, str, str] | None = None
    """A package and two of its releases, to compare instead."""
    project: bool = False
    """Whether to run the tests of the configured project, and not `repros`."""
    latest: Versions = field(default_factory=dict)
    """The version that `latest` means for each package that is not an axis."""


def plan_jobs(
    config: Config, repros: Sequence[Repro], models: Mapping[str, str], index: Index
) -> list[PlannedJob]:
    """Split the schedule into jobs, resolving `latest` once for all of them.

    There is one job for each release on the `split` axis, one for the repros that do not use that
    package, one for each model, and one on macOS for the repros reported there. `models` maps each
    model's name to its `--repro` argument. A project has instead one job for each dependency.
    """
    python = config.schedule_axes.get("python", (PYTHON,))[0]
    axes = {
        name: tuple(dict.fromkeys(index.settled(name, v, python) for v in versions))
        for name, versions in config.schedule_axes.items()
    }
    non_axes = sorted({repro.package for repro in repros} - {"", *axes})
    latest = {name: index.latest(name, python) for name in non_axes if index.releases(name, python)}

    def job(name: str, system: str, members: Sequence[Repro], overrides: Axes) -> list[PlannedJob]:
        files = tuple(repro.origin for repro in members)
        planned = PlannedJob(
            name=name, runner=RUNNERS[system], axes=axes | overrides, repros=files, latest=latest
        )
        return [planned] if members else []

    if config.project:
        shared = {name: axes.pop(name) for name in ["python"] if name in axes}
        parts = {name: {name: versions} for name, versions in axes.items()} or {"tests": {}}
        return [
            PlannedJob(
                name=name, runner=RUNNERS["linux"], axes=shared | part, repros=(), project=True
            )
            for name, part in parts.items()
        ]
    split = config.split
    using = [repro for repro in repros if split and split in {*repro.packages, repro.package}]
    jobs = [
        planned
        for version in axes.get(split, ())
        for planned in job(f"{split}-{version}", "linux", using, {split: (version,)})
    ]
    rest = [repro for repro in repros if repro not in using]
    jobs += job(f"without-{split}" if split else "linux", "linux", rest, {})
    jobs += [
        PlannedJob(
            name=f"model-{name}",
            runner=RUNNERS["linux"],
            axes=axes,
            repros=(origin,),
            latest=latest,
        )
        for name, origin in models.items()
    ]
    jobs += [
        PlannedJob(
            name=f"compare-{name}-{new}",
            runner=RUNNERS["linux"],
            axes={},
            repros=(),
            compare=(name, old, new),
        )
        for name in config.compare
        for old, new in _newest_pairs(index.releases(name, python))
    ]
    return jobs + job("macos", "macos", [r for r in repros if r.platform == "macos"], {})


def _newest_pairs(releases: Sequence[Release]) -> list[tuple[str, str]]:
    """Pair the newest final release, and any newer candidate, with the final release before it."""
    listed = [each for each in releases if not each.yanked]
    finals = [each.version for each in listed if each.final]
    pairs = [(finals[-2], finals[-1])] if finals[1:] else []
    return pairs + ([(finals[-1], listed[-1].version)] if finals and not listed[-1].final else [])
