"""`matrix cache`: list the cached environments, and prune them."""

import shutil
import time
from collections.abc import Iterator

from matrix.api.suite_cache import SHOW_CACHE_FOLDER
from matrix.core.utils.processes import file_lock, try_lock
from matrix.core.utils.redact import redact
from matrix.core.utils.text import plural, size
from matrix.engine.session import Session
from matrix.envs.artifacts import ArtifactCache
from matrix.envs.budget import CachedEnvironment, Disk
from matrix.envs.environment import cache_folder
from matrix.envs.sources import Sources
from matrix.envs.uv import Uv


def cache_lines(session: Session, *, prune: bool) -> Iterator[str]:
    """Yield the lines of the cache listing, after pruning if asked."""
    folder = cache_folder()
    disk = Disk(folder, Uv(Sources(), folder), session.disk_budget)
    artifacts = ArtifactCache(folder)
    if prune:
        artifacts.clear()
        shutil.rmtree(folder / SHOW_CACHE_FOLDER, ignore_errors=True)
        keep = disk.budget if session.options.get("disk_budget") else -1
        with file_lock(disk.install_lock):
            count, usage = len(disk.entries()), disk.usage()
            disk.evict(keep=keep)
            disk.drop_strays()
        removed = plural(count - len(disk.entries()), "environment")
        yield f"removed {removed}, {size(usage - disk.usage())}"

    entries = disk.entries()
    yield (
        f"{plural(len(entries), 'environment')} in {redact(str(folder))}: "
        f"{size(disk.usage())} of a {size(disk.budget)} budget, with shared wheels counted once"
    )
    yield from (f"  {_describe(entry)}" for entry in reversed(entries))
    if artifact_bytes := artifacts.size():
        yield f"and {size(artifact_bytes)} of models, reference values and builds of commits"


def _describe(entry: CachedEnvironment) -> str:
    with try_lock(entry.environment.use_lock) as idle:
        used = (
            time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_used)) if idle else "in use"
        )
    if not entry.receipt:
        return "half built" if idle else "being built"
    wheels = sorted(entry.receipt.wheels, key=lambda wheel: -wheel.size)
    largest = [wheel for wheel in wheels if not wheel.name.startswith(("nvidia-", "cuda-"))][:3]
    contents = ", ".join(f"{wheel.name} {wheel.version}" for wheel in largest)
    more = f" and {len(wheels) - len(largest)} more" if len(wheels) > len(largest) else ""
    total = size(sum(wheel.size for wheel in wheels))
    return f"{used:<16}  {total:>8}  Python {entry.receipt.lock.python}  {contents}{more}"
