"""What a run is allowed: its limits, its variables and its sandbox."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from matrix import ecosystem
from matrix.envs.environment import Environment
from matrix.judge.standing import Conditions
from matrix.model.repro import INSTALLED, Repro
from matrix.run.limits import tight_limits
from matrix.store.keys import settings_key

# All that a repro inherits. The OPENBLAS pair corrects its choice of kernel on some processors.
ALLOWED = (
    "PATH",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "LD_LIBRARY_PATH",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_L2_SIZE",
)
_SECRET = re.compile("TOKEN(?!IZ)|SECRET|PASS|KEY|CREDENTIAL|AUTH", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Settings:
    memory_limit: int
    jobs: int = 1
    fork: bool = True
    sandbox: bool = False
    rerun: bool = False
    most_runs: int
    """The budget for one repro in one lock, where its runs disagree."""
    limits: dict[str, int] = field(default_factory=tight_limits)
    passed: dict[str, str] = field(default_factory=dict)
    """Variables from --env."""
    secrets: dict[str, str] = field(default_factory=dict)

    @cached_property
    def id(self) -> str:
        """What may change a result, beyond the limits."""
        values = {n: _sealed(n, v) if _SECRET.search(n) else v for n, v in self.passed.items()}
        return settings_key(values, sandbox=self.sandbox)

    def conditions(self, timeout: float) -> Conditions:
        return Conditions(timeout, self.memory_limit, self.limits)

    @property
    def named(self) -> tuple[str, ...]:
        return tuple(sorted(name for name in self.passed if not _SECRET.search(name)))

    @cached_property
    def hidden(self) -> dict[str, str]:
        tokens = [text for name, text in self.passed.items() if _SECRET.search(name)]
        return self.secrets | {token: "***" for token in tokens if len(token) > 5}

    def variables(self, environment: Environment, scratch: Path, repro: Repro) -> dict[str, str]:
        variables = {name: os.environ[name] for name in ALLOWED if name in os.environ}
        # A sandboxed script must not leave anything that a later run would load.
        lasting = scratch / "tmp" if self.sandbox else environment.cache / "lasting"
        path = [str(environment.python.parent), variables.get("PATH", os.defpath)]
        if repro.projects:
            variables["PYTHONPATH"] = str(scratch / "work" / INSTALLED)
            path.insert(0, str(scratch / "work" / INSTALLED / "bin"))
        return {
            **variables,
            **{
                n: v
                for n, v in ecosystem.RUN_VARIABLES.items()
                if not (repro.measure and n in ecosystem.COSTLY)
            },
            **{name: str(lasting / name.lower()) for name in ecosystem.LASTING_FOLDERS},
            "PATH": os.pathsep.join(path),
            "VIRTUAL_ENV": str(environment.folder),
            "HOME": str(scratch / "home"),
            "TMPDIR": str(scratch / "tmp"),
            "PYTHONUNBUFFERED": "1",
            "PYTHONUTF8": "1",
            # A suite that draws its cases from a set must draw the same ones in every process.
            # Scripts stay unseeded, so that --repeat can show a bug that depends on such an order.
            **({"PYTHONHASHSEED": "0"} if repro.suite else {}),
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
