"""ONNX node tests, each forked and recorded, against the same cases in a loop in one process."""

import argparse
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.tools import BIN, ROOT, plain_environment, timed, variables
from matrix.core.lock import Request
from matrix.core.versions import as_pins
from matrix.subjects.script.suite import sample_of

SUITE = ROOT / "repros" / "suites" / "onnx_ops_tvm.py"
PINS = {"apache-tvm": "0.27.0.post1", "onnx": "1.22.0"}
COUNT = 400
ROUNDS = 4

LOOP = """
import contextlib, sys
import onnx_ops_tvm
for name in sys.argv[1:]:
    with contextlib.suppress(Exception):
        list(onnx_ops_tvm.run(name))
"""


def measure(folder: Path, options: argparse.Namespace) -> None:
    pins = [f"--pin={pin}" for pin in as_pins(PINS)]
    run: list[str | Path] = [BIN / "matrix", "run", "--repro=onnx_ops_tvm", "--jobs=1", *pins]
    timed([*run, "--sample=4", "--results=warm-up"], folder)
    python = plain_environment(folder / "plain", Request(dependencies=("numpy",), pins=PINS))
    listed = subprocess.check_output([python, SUITE, "--list"], env=variables(), text=True)
    names = sample_of(listed.split(), COUNT)

    def on_core(core: int, command: list[str | Path]) -> float:
        os.sched_setaffinity(0, {core})  # of this thread, and so of what it starts
        return timed(command, folder, {"PYTHONPATH": str(SUITE.parent)}).seconds

    # A shared machine's speed can halve from one minute to the next, and differ between its cores.
    # So the two run at the same time, and swap cores after each round.
    cores = sorted(os.sched_getaffinity(0))[:2]
    ours, loop = [], []
    for number in range(ROUNDS):
        recorded = [*run, f"--sample={COUNT}", "--no-table", f"--results=round-{number}"]
        with ThreadPoolExecutor(2) as pool:
            seconds = list(pool.map(on_core, cores, [recorded, [python, "-c", LOOP, *names]]))
        ours.append(seconds[0])
        loop.append(seconds[1])
        cores.reverse()
    ratios = sorted(one / other for one, other in zip(ours, loop, strict=True))
    print(
        f"  {len(names)} cases, {ROUNDS} rounds: {sum(ours) / sum(loop):.2f} times as long "
        f"(loop {sum(loop):.0f} s, ours {sum(ours):.0f} s; "
        f"rounds from {ratios[0]:.2f} to {ratios[-1]:.2f}; target 1.4)"
    )
