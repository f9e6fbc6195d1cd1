"""Read the grid's axes and the settings from `[tool.stackmatrix]` in pyproject.toml."""

import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeVar

from matrix.core.utils.files import read_text, shipped
from matrix.core.utils.toml_tables import Schema, checked, parse_toml, tool_table
from matrix.core.versions import LATEST, NIGHTLY, package_name, parse_version
from matrix.errors import InputError, suggest

Axes = dict[str, tuple[str, ...]]
N = TypeVar("N", int, float)

DEFAULT_DISK_BUDGET = 40 * 10**9
MAX_COMBINATIONS = 5_000

_TOP: Schema = {
    "axes": (dict, '{ onnx = ["1.22.0", "latest"] }'),
    "schedule": (dict, '{ split = "torch" }'),
    "project": (dict, "{ publish = true }"),
    "site-url": (str, '"https://example.github.io/site/"'),
    "torch-backend": (Literal["cpu"], '"cpu"'),
    "disk-budget": (str, '"40GB"'),
}
_SCHEDULE: Schema = {
    "axes": _TOP["axes"],
    "split": (str, '"torch"'),
    "suites": (tuple[str, ...], '["suites/onnx_ops_tvm.py"]'),
    "models": (tuple[str, ...], '["suites/models.toml"]'),
    "compare": (tuple[str, ...], '["apache-tvm"]'),
}
_PROJECT: Schema = {
    "with": (tuple[str, ...], '[".[onnx]"]'),
    "tests": (str, '"tests"'),
    "publish": (bool, "true"),
}


@dataclass(frozen=True, kw_only=True)
class ProjectConfig:
    """The project whose tests `matrix run` and the schedule run. Paths are from the config."""

    requirements: tuple[str, ...]
    """The values of `--with`."""
    tests: str
    publish: bool
    """Whether the site may show its tests' names and errors."""


@dataclass(frozen=True, kw_only=True)
class Config:
    folder: Path
    project: ProjectConfig | None = None
    axes: Axes = field(default_factory=dict)
    site_url: str = ""
    """Where the site is served, ending in a slash."""
    torch_backend: str = ""
    disk_budget: int = DEFAULT_DISK_BUDGET
    schedule_axes: Axes = field(default_factory=dict)
    split: str = ""
    """The axis that splits the scheduled run into parallel jobs."""
    suites: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    """The files that list the models to run on the schedule."""
    compare: tuple[str, ...] = ()
    """The packages whose newest release or candidate the schedule compares with the one before."""

    @property
    def repros(self) -> Path:
        return self.folder / "repros"


def load_config() -> Config:
    """Read the config from the nearest pyproject.toml at or above the working folder."""
    here = Path.cwd()
    for steps, parent in enumerate((here, *here.parents)):
        if (parent / "pyproject.toml").is_file():
            return _read(Path(*[".."] * steps) / "pyproject.toml")
    return Config(folder=Path())


def shipped_config(user_config: Config) -> Config:
    """Return the config for running the repros that ship with stackmatrix.

    It keeps the user's settings, and uses the shipped axes only if the user has none.
    """
    defaults = _read(shipped("pyproject.toml"))
    axes = {} if user_config.project else user_config.axes  # A project's axes are its dependencies.
    return replace(user_config, folder=defaults.folder, axes=axes or defaults.axes, project=None)


def _read(path: Path) -> Config:
    where = f"{path}: [tool.stackmatrix]"
    document = parse_toml(read_text(path), str(path))
    values = checked(tool_table(document, str(path)), _TOP, where)
    if not values:
        return Config(folder=Path())
    schedule = checked(values.get("schedule", {}), _SCHEDULE, f"{where} schedule")
    axes = _axes(values.get("axes", {}), f"{where} axes")
    schedule_axes = axes | _axes(schedule.get("axes", {}), f"{where} schedule.axes")
    if "project" not in values:  # A project varies one axis at a time.
        check_size(axes, f"{where} axes")
        check_size(schedule_axes, f"{where} schedule.axes")
    split = schedule.get("split", "")
    if split and split not in schedule_axes:
        raise InputError(
            f"{where} schedule.split: {split!r} is no axis; {suggest(split, schedule_axes)}"
        )
    budget = values.get("disk_budget")
    return Config(
        folder=path.parent,
        project=_project(values["project"], f"{where} project") if "project" in values else None,
        axes=axes,
        site_url=site_url(values.get("site_url", ""), f"{where} site-url"),
        torch_backend=values.get("torch_backend", ""),
        disk_budget=parse_size(budget, f"{where} disk-budget") if budget else DEFAULT_DISK_BUDGET,
        schedule_axes=schedule_axes,
        split=split,
        suites=schedule.get("suites", ()),
        models=schedule.get("models", ()),
        compare=tuple(
            package_name(name, f"{where} schedule.compare") for name in schedule.get("compare", ())
        ),
    )


def site_url(text: str, where: str) -> str:
    if text and not re.fullmatch(r"https?://[^\s@?#]+", text):
        raise InputError(f"{where}: {text!r} is no site's address; start it with https://")
    return text and text.rstrip("/") + "/"


def _project(table: object, where: str) -> ProjectConfig:
    values = checked(table, _PROJECT, where)
    return ProjectConfig(
        requirements=values.get("with", (".",)),
        tests=values.get("tests", ""),
        publish=values.get("publish", False),
    )


def _axes(table: dict[str, object], where: str) -> Axes:
    axes = {}
    for key, versions in table.items():
        if not (versions and isinstance(versions, list) and all(type(v) is str for v in versions)):
            raise InputError(
                f'{where}: {key} cannot be {versions!r}; write it like ["1.2", "latest"]'
            )
        name = package_name(key, where)
        axes[name] = tuple(dict.fromkeys(axis_version(name, v, f"{where}.{key}") for v in versions))
    return axes


def check_size(axes: Axes, where: str) -> None:
    """Raise InputError if the axes give too many combinations."""
    if (count := math.prod(map(len, axes.values()))) > MAX_COMBINATIONS:
        raise InputError(
            f"{where} give {count:,} combinations, over the limit of {MAX_COMBINATIONS:,}; "
            "shorten an axis"
        )


def axis_version(name: str, text: str, where: str) -> str:
    """Validate and normalise one version on an axis, which may be `latest` or `nightly`."""
    if name != "python":
        return text if text in {LATEST, NIGHTLY} else parse_version(text, where)
    if not re.fullmatch(r"3\.(8|9|[1-9]\d)", text):
        raise InputError(f"{where}: {text!r} is no Python to test; write 3.8 or later, like 3.12")
    return text


def parse_size(text: str, where: str) -> int:
    """Return the bytes in a size such as `40GB` or `512MiB`."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(i?)B?", text.strip(), re.IGNORECASE)
    if not match:
        raise InputError(f"{where}: {text!r} is no size; write one like 40GB or 500MB")
    power = " KMGT".index(match[2].upper() or " ")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def positive(value: N | None, where: str, most: int = 10**9) -> N | None:
    """Return the value, or raise InputError if it is given and not in (0, `most`]."""
    if value is not None and not 0 < value <= most:
        raise InputError(f"{where}: {value} is not a number above 0 and at most {most:,}")
    return value
