"""`matrix cache`."""

import argparse
import time

from matrix.cli.boundary import FOUND
from matrix.cli.wiring import disk_budget
from matrix.envs.budget import Disk, Entry
from matrix.envs.environment import cache_folder
from matrix.envs.sources import Sources
from matrix.envs.uv import Uv
from matrix.intake.config import load_config
from matrix.processes import file_lock, try_lock
from matrix.progress import plural, size
from matrix.redact import redact


def cache(args: argparse.Namespace) -> int:
    folder = cache_folder()
    disk = Disk(folder, Uv(Sources(), folder), disk_budget(args.disk_budget, load_config()))
    if args.prune:
        keep = disk.budget if args.disk_budget else -1
        with file_lock(disk.install_lock):
            count, usage = len(disk.entries()), disk.usage()
            disk.evict(until=lambda: disk.usage() <= keep)
            disk.drop_strays()
        removed = plural(count - len(disk.entries()), "environment")
        print(f"removed {removed}, {size(usage - disk.usage())}")

    entries = disk.entries()
    print(
        f"{plural(len(entries), 'environment')} in {redact(str(folder))}: "
        f"{size(disk.usage())} of a {size(disk.budget)} budget, with shared wheels counted once"
    )
    for entry in reversed(entries):
        print(f"  {_describe(entry)}")
    return FOUND


def _describe(entry: Entry) -> str:
    with try_lock(entry.environment.use_lock) as idle:
        used = (
            time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_used)) if idle else "in use"
        )
    if not entry.receipt:
        return "half built" if idle else "being built"
    wheels = sorted(entry.receipt.wheels, key=lambda wheel: -wheel.size)
    named = [wheel for wheel in wheels if not wheel.name.startswith(("nvidia-", "cuda-"))][:3]
    contents = ", ".join(f"{wheel.name} {wheel.version}" for wheel in named)
    more = f" and {len(wheels) - len(named)} more" if len(wheels) > len(named) else ""
    total = size(sum(wheel.size for wheel in wheels))
    return f"{used:<16}  {total:>8}  Python {entry.receipt.lock.python}  {contents}{more}"
