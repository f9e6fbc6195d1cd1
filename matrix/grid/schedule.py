"""Split the wide grid into jobs for separate machines, which together do what one run would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from matrix.core.config import Axes, Config
from matrix.core.repro import Repro
from matrix.core.versions import PYTHON, Versions
from matrix.envs.index import Index

RUNNERS = {"linux": "ubuntu-latest", "macos": "macos-latest"}


@dataclass(frozen=True, kw_only=True)
class PlannedJob:
    name: str
    runner: str
    axes: Axes
    repros: tuple[str, ...]
    latest: Versions = field(default_factory=dict)
    """For the packages that are no axis."""


def plan_jobs(
    config: Config, repros: Sequence[Repro], models: Mapping[str, str], index: Index
) -> list[PlannedJob]:
    """One job for each release on the `split` axis, one for the repros that do without that
    package, one for each model, and one on macOS for the repros reported there. `latest` is
    settled here, once. `models` gives each model's `--repro` by its name."""
    python = config.schedule_axes.get("python", (PYTHON,))[0]
    axes = {
        name: tuple(dict.fromkeys(index.settled(name, v, python) for v in versions))
        for name, versions in config.schedule_axes.items()
    }
    outside = sorted({repro.package for repro in repros} - {"", *axes})
    latest = {name: index.latest(name, python) for name in outside if index.releases(name, python)}

    def job(name: str, system: str, members: Sequence[Repro], own: Axes) -> list[PlannedJob]:
        files = tuple(repro.origin for repro in members)
        planned = PlannedJob(
            name=name, runner=RUNNERS[system], axes=axes | own, repros=files, latest=latest
        )
        return [planned] if members else []

    split = config.split
    using = [repro for repro in repros if split and split in {*repro.packages, repro.package}]
    jobs = [
        each
        for version in axes.get(split, ())
        for each in job(f"{split}-{version}", "linux", using, {split: (version,)})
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
    return jobs + job("macos", "macos", [r for r in repros if r.platform == "macos"], {})
