"""The first release's default grid from an empty cache, run by that release and by this one."""

import argparse
import shutil
from pathlib import Path

from bench.tools import BIN, FIRST_RELEASE, first_release, timed


def measure(folder: Path, options: argparse.Namespace) -> None:
    cache, seconds = folder / "cache", []
    empty = {"STACKMATRIX_CACHE_DIR": str(cache), "UV_CACHE_DIR": str(cache / "uv")}
    for name, code in (("old", first_release(folder)), ("new", {})):
        run: list[str | Path] = [BIN / "matrix", "run", f"--results={folder / name}"]
        seconds.append(timed(run, folder / "first", empty | code).seconds)
        shutil.rmtree(cache)
    old, new = seconds
    print(f"  {new / old:.2f} of {FIRST_RELEASE}'s time ({new:.0f} s, {old:.0f} s; target 0.7)")
