"""How often a small step is placed, and how often none is seen, while one core is kept busy."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from bench.tools import BIN, variables, write_wheel

SEARCHES, RELEASES, STEP = 20, 8, 1.3
WORK = 2_000_000
SCRIPT = '# /// script\n# dependencies = ["{0}"]\n# ///\nimport {0}\n\n{0}.work()\n'


def measure(folder: Path, options: argparse.Namespace) -> None:
    (folder / "wheels").mkdir()
    for name, factor in (("bench_stepping", STEP), ("bench_steady", 1)):
        (folder / f"use_{name}.py").write_text(SCRIPT.format(name))
        for major in range(1, RELEASES + 1):
            count = int(WORK * (factor if major > 5 else 1))
            code = f"def work():\n    for n in range({count}):\n        n * n"
            write_wheel(folder / "wheels", name, f"{major}.0", code)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            stepping = [_search(folder, "bench_stepping") for _ in range(SEARCHES)]
            right = sum(steps == ["worse 5.0+local 6.0+local"] for steps, _ in stepping)
            wrong = sum(bool(steps) for steps, _ in stepping) - right
            print(f"  a step of {STEP}: {right} of {SEARCHES} right, {wrong} wrong", flush=True)
            steady = [_search(folder, "bench_steady") for _ in range(SEARCHES)]
            alarms, noisy = (sum(map(bool, each)) for each in zip(*steady, strict=True))
            print(f"  no step: {alarms} alarms in {SEARCHES}, and {noisy} with a noisy place")
        finally:
            busy.kill()


def _search(folder: Path, name: str) -> tuple[list[str], bool]:
    """Its steps and drifts, and whether any place was too noisy."""
    flags = [f"--repro=use_{name}.py", "--measure=time", "--find-links=wheels", "--json"]
    done = subprocess.run(
        [BIN / "bisect", *flags], cwd=folder, env=variables(), capture_output=True
    )
    answer = json.loads(done.stdout)
    found = [*answer["transitions"], *answer["drifts"]]
    return [f"{t.get('kind')} {t['before']} {t['after']}" for t in found], bool(answer["noisy"])
