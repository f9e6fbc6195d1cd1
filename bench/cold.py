"""The README's main job from an empty cache: the first release's, and then this one's."""

import argparse
import shutil
import sys
from pathlib import Path

from bench.tools import FIRST_RELEASE, ROOT, timed


def measure(folder: Path, options: argparse.Namespace) -> None:
    cache, seconds = folder / "cache", []
    empty = {"STACKMATRIX_CACHE_DIR": str(cache), "UV_CACHE_DIR": str(cache / "uv")}
    for name, commit in (("old", FIRST_RELEASE), ("new", "HEAD")):
        timed(["git", "clone", "--no-checkout", ROOT, name], folder)
        timed(["git", "checkout", commit], folder / name)
        seconds.append(
            timed([sys.executable, "-m", "nox", "-s", "matrix"], folder / name, empty).seconds
        )
        shutil.rmtree(cache)
    old, new = seconds
    print(f"  {new / old:.2f} of {FIRST_RELEASE}'s time ({new:.0f} s, {old:.0f} s; target below 1)")
