"""The environments that it takes to find one culprit among 100 upgraded packages."""

import argparse
import json
import subprocess
from pathlib import Path

from bench.tools import BIN, variables, write_wheel

NAMES = [f"bench_package_{number:02}" for number in range(100)]
RELEASES, BROKEN = 8, 5


def measure(folder: Path, options: argparse.Namespace) -> None:
    for name in ("wheels", "tests"):
        (folder / name).mkdir()
    for name in NAMES:
        for major in range(1, RELEASES + 1):
            write_wheel(folder / "wheels", name, f"{major}.0", f"major = {major}")
    runner = [
        "pytest==8.4.2",
        "pluggy==1.6.0",
        "iniconfig==2.1.0",
        "packaging==25.0",
        "pygments==2.19.2",
    ]
    for file, major in (("good.txt", 1), ("bad.txt", RELEASES)):
        pins = [f"{name}=={major}.0" for name in NAMES]
        (folder / file).write_text("\n".join([*pins, *runner]))
    for culprit in (NAMES[0], NAMES[50], NAMES[-1]):
        test = f"import {culprit}\ndef test_it(): assert {culprit}.major < {BROKEN}"
        (folder / "tests" / "test_it.py").write_text(test)
        flags = ["--repro=tests", "--good-env=good.txt", "--bad-env=bad.txt", "--find-links=wheels"]
        command = [str(BIN / "bisect"), *flags, f"--results={culprit}", "--json"]
        done = subprocess.run(command, cwd=folder, env=variables(), capture_output=True, check=True)
        count = len(list((folder / culprit).glob("observations/*/*")))
        print(
            f"  {count} environments (target 20): {json.loads(done.stdout)['answer']}", flush=True
        )
