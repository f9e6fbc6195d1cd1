"""What 100,000 stored observations cost: an unchanged rerun beside them, and `matrix show`."""

import argparse
import sys
from pathlib import Path

from bench.tools import BIN, FIRST_RELEASE, best_of_three, first_release, timed

ITS_STORE = """
import pathlib, sys
from bench import site
site._generate(site.Store(pathlib.Path("full"), sys.exit), 100_000)
"""


def measure(folder: Path, options: argparse.Namespace) -> None:
    first = first_release(folder)
    timed([sys.executable, "-c", ITS_STORE], folder, first)

    show: list[str | Path] = [BIN / "matrix", "show", "--results=full"]
    timed(show, folder, first)  # so that both find the files in memory
    old = timed(show, folder, first)
    for index in ("without", "with"):
        new = timed(show, folder, {"STACKMATRIX_CACHE_DIR": str(folder / "cache")})
        print(
            f"  show {index} its index, against {FIRST_RELEASE} ({old.seconds:.1f} s, "
            f"{old.megabytes:.0f} MB): {new.seconds / old.seconds:.2f} of the time, "
            f"{new.megabytes / old.megabytes:.2f} of the memory (targets 0.25 and 0.5)"
        )

    (folder / "alone.py").write_text("print()")
    run: list[str | Path] = [BIN / "matrix", "run", "--repro=alone.py"]
    beside, alone = (best_of_three([*run, f"--results={n}"], folder) for n in ("full", "empty"))
    print(f"  an unchanged rerun beside them: {beside / alone:.2f} times as long (target 2)")
