"""Explaining one fault in ever larger models, and running a model of 400 MB."""

import argparse
import json
from pathlib import Path

import psutil

from bench.tools import BIN, ROOT, plain_environment, timed
from matrix.core.lock import Request

PIN = "--pin=apache-tvm==0.26.0"
LARGE = """
import numpy as np, onnx
from onnx import helper, numpy_helper
table = numpy_helper.from_array(np.random.rand(100_000, 1_000).astype("float32"), "table")
ids = helper.make_tensor_value_info("ids", onnx.TensorProto.INT64, [4])
rows = helper.make_tensor_value_info("rows", onnx.TensorProto.FLOAT, [4, 1_000])
node = helper.make_node("Gather", ["table", "ids"], ["rows"])
graph = helper.make_graph([node], "large", [ids], [rows], [table])
model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
onnx.save(model, "large.onnx", save_as_external_data=True)
"""


def measure(folder: Path, options: argparse.Namespace) -> None:
    python = plain_environment(folder / "plain", Request(pins={"onnx": "1.24.0"}))
    for count in (10, 100, 1_000):
        timed([python, ROOT / "tests/data/models/buried.py", str(count)], folder)
        asked = ["--repro=sign_nan.onnx", PIN, f"--results={count}"]
        whole = timed([BIN / "matrix", "run", *asked], folder).seconds
        seconds = timed([BIN / "matrix", "explain", *asked], folder).seconds
        print(
            f"  explaining {count:,} nodes: {_runs(folder / str(count))} runs, in "
            f"{seconds / whole:.1f} times the time to prepare and run the model ({seconds:.0f} s)",
            flush=True,
        )

    timed([python, "-c", LARGE], folder)
    run: list[str | Path] = [
        BIN / "matrix",
        "run",
        "--repro=large.onnx",
        "--pin=onnxruntime==latest",
    ]
    timed(run, folder)
    before = _written()
    for _ in range(3):
        timed([*run, "--rerun"], folder)
    print(f"  a 400 MB model: {(_written() - before) / 3e6:.1f} MB written for each further run")


def _runs(store: Path) -> int:
    files = store.glob("observations/*/*/*.json")
    return sum(len(json.loads(file.read_bytes())["record"]["observations"]) for file in files)


def _written() -> int:
    """By this process and those that it has waited for, on Linux."""
    return int(psutil.Process().io_counters().write_chars)
