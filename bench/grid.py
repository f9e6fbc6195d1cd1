"""The default grid over the TVM scripts, against one environment per combination and one process
per script."""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.tools import (
    BIN,
    ROOT,
    best_of_three,
    environments,
    plain_environment,
    report,
    timed,
    variables,
)
from matrix.core.config import load_config
from matrix.core.lock import Request
from matrix.core.repro import Repro
from matrix.core.versions import LATEST, PYTHON
from matrix.subjects.script import loading as script


def measure(folder: Path, options: argparse.Namespace) -> None:
    paths = [*script.scripts_in(ROOT / "repros"), *script.scripts_in(ROOT / "tests/data/cases")]
    scripts = {path: script.read_script(path).repro for path in paths}
    scripts = {path: each for path, each in scripts.items() if each.package == "apache-tvm"}
    named = [f"--repro={path}" for path in scripts]

    def run(results: str) -> list[str | Path]:
        return [BIN / "matrix", "run", *named, f"--results={folder / results}"]

    if not options.warm:
        timed(run("warm-up"), ROOT)
    ours = timed(run("results"), ROOT)
    again = best_of_three(run("results"), ROOT)

    axes = load_config().axes
    grid = [dict(zip(axes, each, strict=True)) for each in itertools.product(*axes.values())]
    nox = [sys.executable, "-m", "nox", "-s", "matrix", "--", *run("results")[2:]]
    through_nox = best_of_three(nox, ROOT)

    count = options.combinations or len(grid)
    chosen = [grid[(len(grid) - 1) * n // max(1, count - 1)] for n in range(count)]
    plain = sum(_plain(folder / "plain", pins, scripts) for pins in chosen) * len(grid) / count

    print(f"  {len(scripts)} scripts; the plain way ran {count} of {len(grid)} combinations")
    report("first run", plain, ours.seconds, "20")
    report("unchanged rerun", plain, again, "300")
    print(f"  nox adds {through_nox - again:.1f} s, with the summary and the site")
    print(f"  the tool's own process held {ours.megabytes:.0f} MB (target 300)")


def _plain(folder: Path, pins: dict[str, str], scripts: dict[Path, Repro]) -> float:
    index = environments().index
    pins = {name: index.latest(name, PYTHON) if v == LATEST else v for name, v in pins.items()}
    everything = sorted({each for repro in scripts.values() for each in repro.dependencies})
    shutil.rmtree(folder, ignore_errors=True)
    python = plain_environment(folder, Request(dependencies=tuple(everything), pins=pins))

    def run(arguments: tuple[str | Path, ...]) -> None:
        subprocess.run([python, *arguments], cwd=folder, env=variables(), capture_output=True)

    jobs = [
        (path, *case) for path, repro in scripts.items() for case in [(), *repro.cases.values()]
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        # Untimed, so that the environment has its bytecode.
        list(
            pool.map(
                run, [(ROOT / "repros" / n,) for n in ("masked_select.py", "onnx_sign_nan.py")]
            )
        )
        started = time.monotonic()
        list(pool.map(run, jobs))
    return time.monotonic() - started
