"""What a run is allowed: its limits, its variables and its sandbox."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from matrix.core import ecosystem
from matrix.core.cpu import features_of, this_cpu
from matrix.core.job import Job
from matrix.core.lock import Lock
from matrix.core.repro import INSTALLED, Repro
from matrix.core.store.keys import settings_key
from matrix.core.utils.files import digest, existing_paths
from matrix.core.utils.redact import HIDDEN, SHORTEST_SECRET, suggests_a_secret
from matrix.envs.environment import Environment
from matrix.judge.validity import Conditions
from matrix.run.limits import tight_limits
from matrix.sandbox.commands import require_sandbox, sandboxed
from matrix.sandbox.policy import Policy

# A repro inherits these, and a change to one of them reruns it. The OPENBLAS pair corrects that
# library's choice of kernel on some processors.
_LOCALE = ("LANG", "LC_ALL", "LC_CTYPE", "TZ")
_OF_THE_MACHINE = ("LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# It inherits these too. They differ between any two shells, and seldom decide a result.
_PLACES = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")


def _from_environment(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


@dataclass(frozen=True, kw_only=True)
class Settings:
    memory_limit: int
    jobs: int = 1
    fork: bool = True
    sandbox: Literal["always", "untrusted", "never"] = "untrusted"
    """Which code runs in the sandbox."""
    rerun: bool = False
    any_cpu: bool = False
    """Whether runs from any CPU will do, as on a cluster, where a job may go to any worker."""
    most_runs: int
    """The budget for one repro in one lock, where its runs disagree."""
    limits: dict[str, int] = field(default_factory=tight_limits)
    passed: dict[str, str] = field(default_factory=dict)
    """Variables from --env."""
    secrets: dict[str, str] = field(default_factory=dict)

    inherited: dict[str, str] = field(
        default_factory=lambda: _from_environment(*_LOCALE, *_OF_THE_MACHINE)
    )

    def sandboxes(self, repro: Repro, lock: Lock | None) -> bool:
        """Tell whether a run is confined. A patch or a commit's build is untrusted too."""
        untrusted = repro.sandbox or bool(lock and lock.own_builds)
        return self.sandbox == "always" or (untrusted and self.sandbox != "never")

    def accepts_cpu(self, cpu: str) -> bool:
        """Tell whether a run on that CPU stands for one here. Older formats name no CPU."""
        return self.any_cpu or not cpu or features_of(cpu) == features_of(this_cpu())

    def require_sandbox(self) -> None:
        """Raise `InputError` now if untrusted code could not be run later."""
        if self.sandbox != "never":
            require_sandbox(isolate=self.sandbox == "always")

    def wrap(self, command: Sequence[str | Path], policy: Policy | None) -> list[str]:
        """Return the command line that runs `command` under the policy, if there is one."""
        if not policy:
            return list(map(str, command))
        return sandboxed(command, policy, isolate=self.sandbox == "always")

    def key(self, job: Job, lock: Lock | None) -> str:
        """Return the digest of the settings under which the job runs in this lock."""
        sandboxed = self.sandboxes(job.repro, lock)
        return settings_key(self.sealed, sandbox=sandboxed, measured=job.timed)

    @cached_property
    def sealed(self) -> dict[str, str]:
        """The passed variables, with a slow digest in place of each secret."""
        return {n: _sealed(n, v) if suggests_a_secret(n) else v for n, v in self.passed.items()}

    @cached_property
    def inherited_key(self) -> str:
        return digest(self.inherited)

    def named_paths(self, job: Job) -> tuple[Path, ...]:
        """Return the user's files that a job's script or a passed variable names."""
        return *job.files.outside, *existing_paths(self.passed[name] for name in self.named)

    def conditions(self, timeout: float) -> Conditions:
        return Conditions(timeout, self.memory_limit, self.limits)

    @property
    def named(self) -> tuple[str, ...]:
        return tuple(sorted(name for name in self.passed if not suggests_a_secret(name)))

    @cached_property
    def hidden(self) -> dict[str, str]:
        tokens = [text for name, text in self.passed.items() if suggests_a_secret(name)]
        return self.secrets | {token: HIDDEN for token in tokens if len(token) >= SHORTEST_SECRET}

    def variables(
        self, environment: Environment, scratch: Path, job: Job, policy: Policy | None
    ) -> dict[str, str]:
        # On a cluster the locale is the caller's, and the rest is the worker's own.
        variables = {name: self.inherited[name] for name in _LOCALE if name in self.inherited}
        variables |= _from_environment(*_OF_THE_MACHINE, *_PLACES)
        # A sandboxed script must not leave anything that a later run would load.
        lasting = scratch / "tmp" if policy else environment.cache / "lasting"
        own_path = variables.get("PATH", os.defpath)
        path = [
            str(environment.python.parent),
            policy.usable_path(own_path) if policy else own_path,
        ]
        for package in ecosystem.VARIABLES_WITH.keys() & environment.installed().keys():
            variables |= ecosystem.VARIABLES_WITH[package]
        if job.files.has_packages:
            variables["PYTHONPATH"] = str(scratch / "work" / INSTALLED)
            path.insert(0, str(scratch / "work" / INSTALLED / "bin"))
        return {
            **variables,
            **{
                n: v
                for n, v in ecosystem.RUN_VARIABLES.items()
                if not (job.timed and n in ecosystem.COSTLY)
            },
            **{name: str(lasting / name.lower()) for name in ecosystem.PERSISTENT_CACHE_VARIABLES},
            "PATH": os.pathsep.join(path),
            "VIRTUAL_ENV": str(environment.folder),
            "HOME": str(scratch / "home"),
            "TMPDIR": str(scratch / "tmp"),
            "PYTHONUNBUFFERED": "1",
            "PYTHONUTF8": "1",
            **dict(job.variables),
            **self.passed,
        }


def _sealed(name: str, value: str) -> str:
    """DISABLED_PASS may decide a verdict, and DB_PASS must not be found by trying digests."""
    return hashlib.pbkdf2_hmac("sha256", os.fsencode(value), name.encode(), 600_000).hex()


def default_jobs(memory: int) -> int:
    """All cores, as long as each has the 2 GB that a run with torch and TVM may take."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(cores or 1, memory // (2 * 10**9)))


def machine_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
