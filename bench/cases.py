"""ONNX node tests, each forked and recorded, against the same cases in a loop in one process."""

import argparse
import json
import subprocess
from pathlib import Path

from bench.tools import BIN, ROOT, plain_environment, timed
from matrix.lock import Request, as_pins

PINS = {"apache-tvm": "0.27.0.post1", "onnx": "1.22.0"}
COUNT = 400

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
    ours = timed([*run, f"--sample={COUNT}", "--no-table"], folder).seconds

    shown = subprocess.check_output([BIN / "matrix", "show", "--json"], cwd=folder)
    names = [cell["case"] for cell in json.loads(shown)]
    python = plain_environment(folder / "plain", Request(dependencies=("numpy",), pins=PINS))
    where = {"PYTHONPATH": str(ROOT / "repros" / "suites")}
    timed([python, "-c", LOOP, *names[:4]], folder, where)
    loop = timed([python, "-c", LOOP, *names], folder, where).seconds
    print(
        f"  {len(names)} cases on one core: {ours / loop:.2f} times as long "
        f"(loop {loop:.1f} s, ours {ours:.1f} s; target 1.6)"
    )
