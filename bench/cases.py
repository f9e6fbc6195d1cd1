"""ONNX node tests, each forked and recorded, against the same cases in a loop in one process."""

import argparse
import subprocess
from pathlib import Path

from bench.side_by_side import plain_loop, side_by_side
from bench.tools import BIN, ROOT, plain_environment, timed, variables
from matrix.core.lock import Request
from matrix.core.versions import as_pins
from matrix.subjects.script.suite import sample_of

SUITE = ROOT / "repros" / "suites" / "onnx_ops_tvm.py"
PINS = {"apache-tvm": "0.27.0.post1", "onnx": "1.22.0"}
COUNT = 400
ROUNDS = 4


def measure(folder: Path, options: argparse.Namespace) -> None:
    pins = [f"--pin={pin}" for pin in as_pins(PINS)]
    run: list[str | Path] = [BIN / "matrix", "run", "--repro=onnx_ops_tvm", "--jobs=1", *pins]
    timed([*run, "--sample=4", "--results=warm-up"], folder)
    python = plain_environment(folder / "plain", Request(dependencies=("numpy",), pins=PINS))
    listed = subprocess.check_output([python, SUITE, "--list"], env=variables(), text=True)
    names = sample_of(listed.split(), COUNT)

    recorded = [*run, f"--sample={COUNT}", "--no-table"]
    rounds = [[*recorded, f"--results=round-{number}"] for number in range(ROUNDS)]
    plain = [plain_loop(python, SUITE.stem, names)]
    ours, loop = side_by_side(rounds, plain, folder, {"PYTHONPATH": str(SUITE.parent)})
    ratios = sorted(one / other for one, other in zip(ours, loop, strict=True))
    print(
        f"  {len(names)} cases, {ROUNDS} rounds: {sum(ours) / sum(loop):.2f} times as long "
        f"(loop {sum(loop):.0f} s, ours {sum(ours):.0f} s; "
        f"rounds from {ratios[0]:.2f} to {ratios[-1]:.2f}; target 1.4)"
    )
