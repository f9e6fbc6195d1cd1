"""From parsed flags to the objects that do the work."""

import argparse
import contextlib
import os
import re
from collections.abc import Iterator, Sequence

from matrix.cli.console import Console, warn
from matrix.envs.environment import cache_folder
from matrix.envs.sources import Sources, configured_index
from matrix.envs.workshop import Workshop
from matrix.errors import InputError
from matrix.intake import script
from matrix.intake.config import Config, parse_size
from matrix.probe import Prober
from matrix.repro import Runnable
from matrix.run import sandbox
from matrix.run.settings import Settings, default_jobs, machine_memory
from matrix.store import Store


def disk_budget(flag: str | None, config: Config) -> int:
    if flag:
        return parse_size(flag, "--disk-budget")
    if variable := os.environ.get("STACKMATRIX_DISK_BUDGET"):
        return parse_size(variable, "STACKMATRIX_DISK_BUDGET")
    return config.disk_budget


@contextlib.contextmanager
def open_workshop(args: argparse.Namespace, config: Config) -> Iterator[tuple[Workshop, Console]]:
    sources = Sources(
        index_url=args.index_url or configured_index(),
        find_links=tuple(args.find_links),
        torch_backend=_torch_backend(args.torch_backend, config),
        offline=args.offline,
        refresh=args.refresh or getattr(args, "today", False),
    )
    with Console() as console:
        workshop = Workshop(sources, cache_folder(), disk_budget(args.disk_budget, config), console)
        with contextlib.closing(workshop.index):
            yield workshop, console


@contextlib.contextmanager
def open_prober(args: argparse.Namespace, config: Config) -> Iterator[tuple[Prober, Console]]:
    if args.sandbox:
        sandbox.bubblewrap()
    memory = machine_memory()
    jobs = args.jobs or default_jobs(memory)
    # Whatever --jobs says, a run's share leaves room for a real model: a cap is for runaways.
    share = max(memory * 4 // 5 // jobs, min(8 * 10**9, memory // 2))
    with open_workshop(args, config) as (workshop, console):
        settings = Settings(
            jobs=jobs,
            memory_limit=parse_size(args.memory, "--memory") if args.memory else share,
            fork=not args.no_fork,
            sandbox=args.sandbox,
            passed=dict(map(_variable, args.env)),
            secrets=workshop.sources.secrets,
        )
        yield Prober(Store(args.results, warn), workshop, settings, console), console


def _torch_backend(flag: str | None, config: Config) -> str:
    chosen = flag or os.environ.get("STACKMATRIX_TORCH_BACKEND") or config.torch_backend
    if chosen not in {"", "cpu"}:
        raise InputError(f"STACKMATRIX_TORCH_BACKEND cannot be {chosen!r}; set it to cpu")
    return chosen


def _variable(text: str) -> tuple[str, str]:
    name, given, value = text.partition("=")
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise InputError(f"--env: {name!r} is no variable name; write NAME or NAME=VALUE")
    if not given and name not in os.environ:
        raise InputError(f"--env: {name} is not set; set it, or write {name}=VALUE")
    return name, value if given else os.environ[name]


def load_repros(names: Sequence[str], config: Config) -> list[Runnable]:
    """The named repros, or else all beside the config. Suites run only when named."""
    paths = [script.find(name, config.repros) for name in names] or script.scripts_in(config.repros)
    loaded = {path.resolve(): script.load(path) for path in paths}.values()
    found = [runnable for runnable in loaded if names or not runnable.repro.suite]
    if not found:
        raise InputError(f"no repro in {config.repros}/; add one, or name a script with --repro")
    stems = [runnable.repro.name for runnable in found]
    if twice := next((stem for stem in stems if stems.count(stem) > 1), None):
        raise InputError(f"two repros are named {twice}; rename one of the files")
    return found
