"""Build the store, the environments and the job runner from the options and the config."""

import contextlib
import importlib.util
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, TypedDict

from matrix.core.config import Axes, Config, axis_version, load_config, parse_size, positive
from matrix.core.job import MOST_RUNS
from matrix.core.store.store import Store
from matrix.core.utils.files import os_errors_as_machine_errors
from matrix.core.utils.progress import Progress
from matrix.core.versions import package_name
from matrix.envs.artifacts import ArtifactCache
from matrix.envs.environment import cache_folder
from matrix.envs.environments import Environments
from matrix.envs.sources import ProjectSettings, Sources
from matrix.envs.uv_config import read_uv_config
from matrix.errors import InputError, suggest
from matrix.run.executor import Executor
from matrix.run.job_runner import JobRunner
from matrix.run.settings import Settings, default_jobs, machine_memory

StrPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keywords that every function takes. Each but `progress` is the flag of its name."""

    results: StrPath
    progress: Callable[[str], object] | None
    index_url: str
    find_links: StrPath | Sequence[StrPath]
    nightly_index: str
    offline: bool
    refresh: bool
    torch_backend: Literal["cpu"]
    disk_budget: str
    jobs: int
    scheduler: str
    no_fork: bool
    sandbox: bool
    no_sandbox: bool
    env: Mapping[str, str] | Sequence[str]
    memory: str
    rerun: bool
    max_runs: int
    backend: StrPath | Sequence[StrPath]
    shapes: Mapping[str, str] | Sequence[str]
    inputs: StrPath
    tolerance: float
    dynamic: bool


class Session(contextlib.ExitStack):
    """One call of the API. It turns any `OSError` inside it into a `MachineError`."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        for key in options.keys() - Options.__annotations__.keys():
            raise InputError(f"there is no option {key}; {suggest(key, Options.__annotations__)}")
        self.options = options
        callback = options.get("progress")
        self.progress = callback if isinstance(callback, Progress) else Progress(callback)
        self._project: tuple[Path | None, ProjectSettings] = None, ProjectSettings()
        self.enter_context(os_errors_as_machine_errors())

    def use_project(self, folder: Path, settings: ProjectSettings) -> None:
        """Resolve and install with a project's uv settings from now on."""
        self._project = folder, settings
        for made in ("environments", "job_runner"):
            vars(self).pop(made, None)

    @cached_property
    def config(self) -> Config:
        return load_config()

    @cached_property
    def store(self) -> Store:
        return Store(Path(self.options.get("results") or ".matrix/results"), self.progress.warn)

    @cached_property
    def environments(self) -> Environments:
        options = self.options
        backend = options.get("torch_backend") or os.environ.get("STACKMATRIX_TORCH_BACKEND")
        if backend and backend != "cpu":
            raise InputError(f"STACKMATRIX_TORCH_BACKEND cannot be {backend!r}; set it to cpu")
        sources = Sources(
            index_url=options.get("index_url") or "",
            own_wheels=texts(options.get("find_links")),
            nightly_index=options.get("nightly_index")
            or os.environ.get("STACKMATRIX_NIGHTLY_INDEX", ""),
            torch_backend=backend or self.config.torch_backend,
            offline=options.get("offline", False),
            refresh=bool(options.get("refresh") or options.get("rerun")),
            uv_config=read_uv_config(self._project[0]),
            project=self._project[1],
        )
        made = Environments(sources, cache_folder(), self.disk_budget, self.progress)
        self.callback(made.index.close)
        return made

    @property
    def disk_budget(self) -> int:
        if given := self.options.get("disk_budget"):
            return parse_size(given, "--disk-budget")
        if variable := os.environ.get("STACKMATRIX_DISK_BUDGET"):
            return parse_size(variable, "STACKMATRIX_DISK_BUDGET")
        return self.config.disk_budget

    @cached_property
    def job_runner(self) -> JobRunner:
        options, memory = self.options, machine_memory()
        jobs = positive(options.get("jobs"), "--jobs", 1024) or default_jobs(memory)
        # The cap is meant for runaways, so it leaves room for a real model whatever --jobs says.
        share = max(memory * 4 // 5 // jobs, min(8 * 10**9, memory // 2))
        cap, env = options.get("memory"), options.get("env")
        settings = Settings(
            jobs=jobs,
            memory_limit=parse_size(cap, "--memory") if cap else share,
            fork=not options.get("no_fork"),
            sandbox=_sandbox_mode(options),
            rerun=options.get("rerun", False),
            any_cpu=bool(options.get("scheduler")),
            most_runs=positive(options.get("max_runs"), "--max-runs", 10_000) or MOST_RUNS,
            passed=dict(env if isinstance(env, Mapping) else map(_variable, texts(env))),
            secrets=self.environments.sources.secrets,
        )
        return JobRunner(
            self.store, self.environments, settings, self.progress, self._cluster(settings)
        )

    def _cluster(self, settings: Settings) -> Executor | None:
        if not (address := self.options.get("scheduler")):
            return None
        if not importlib.util.find_spec("distributed"):
            raise InputError('--scheduler needs Dask; run pip install "stackmatrix[cluster]"')
        from matrix.run.cluster.executor import ClusterExecutor

        made = ClusterExecutor(address, self.environments, settings, self.progress)
        return self.enter_context(contextlib.closing(made))

    @cached_property
    def artifacts(self) -> ArtifactCache:
        made = ArtifactCache(cache_folder())
        self.enter_context(made.in_use())
        return made


def _sandbox_mode(options: Options) -> Literal["always", "untrusted", "never"]:
    if options.get("sandbox") and options.get("no_sandbox"):
        raise InputError("--sandbox and --no-sandbox contradict each other; keep one")
    if options.get("sandbox"):
        return "always"
    return "never" if options.get("no_sandbox") else "untrusted"


def texts(given: StrPath | Iterable[StrPath] | None) -> tuple[str, ...]:
    """Return an argument that may be one value, several or None as a tuple of strings."""
    return tuple(map(str, [given] if isinstance(given, str | os.PathLike) else given or ()))


def pinned_axes(pins: Mapping[str, str | Sequence[str]]) -> Axes:
    """Check the values of --pin, and return them in their normal spelling."""
    axes: Axes = {}
    for given, versions in pins.items():
        name = package_name(given, "--pin")
        if not versions:
            raise InputError(f"--pin: {name} has no version; give one, or latest")
        axes[name] = (
            *axes.get(name, ()),
            *(axis_version(name, v, "--pin") for v in texts(versions)),
        )
    return axes


def _variable(text: str) -> tuple[str, str]:
    name, given, value = text.partition("=")
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise InputError(f"--env: {name!r} is no variable name; write NAME or NAME=VALUE")
    if not given and name not in os.environ:
        raise InputError(f"--env: {name} is not set; set it, or write {name}=VALUE")
    return name, value if given else os.environ[name]
