"""What 100,000 stored observations cost: an unchanged rerun beside them, and `matrix show`."""

import argparse
import sys
from pathlib import Path

from bench.tools import BIN, ROOT, best_of_three, timed

FIRST_RELEASE = "d6abd7c"
ITS_MATRIX = "import sys; from matrix.cli.matrix_command import main; sys.exit(main())"
ITS_STORE = """
import pathlib, sys
from bench import site
site._generate(site.Store(pathlib.Path("old"), sys.exit), 100_000)
"""


def measure(folder: Path, options: argparse.Namespace) -> None:
    timed(["git", "clone", "--shared", "--no-checkout", ROOT, "first"], folder)
    timed(["git", "checkout", FIRST_RELEASE], folder / "first")
    first = {"PYTHONPATH": str(folder / "first")}
    timed([sys.executable, "-c", ITS_STORE], folder, first)

    shown = ["show", "--results=old"]
    old = timed([sys.executable, "-c", ITS_MATRIX, *shown], folder, first)
    new = timed([BIN / "matrix", *shown], folder)
    print(
        f"  show, against {FIRST_RELEASE}: {new.seconds / old.seconds:.2f} of the time, "
        f"{new.megabytes / old.megabytes:.2f} of the memory (targets 0.25 and 0.5)"
    )

    (folder / "alone.py").write_text("print()")
    run: list[str | Path] = [BIN / "matrix", "run", "--repro=alone.py"]
    beside, alone = (
        best_of_three([*run, f"--results={each}"], folder) for each in ("old", "empty")
    )
    print(f"  an unchanged rerun beside them: {beside / alone:.2f} times as long (target 2)")
