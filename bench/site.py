"""Render 100,000 generated observations, and a tenth of them."""

import argparse
import random
import sys
from dataclasses import replace
from pathlib import Path

from bench.tools import BIN, timed
from matrix.core.lock import Lock, Resolution
from matrix.core.observation import LIST_CASES, Frame, Observation, Raised
from matrix.core.repro import Repro
from matrix.core.store.store import Store
from matrix.core.versions import PLATFORM, PYTHON

RELEASES, PARTNERS = 10, 2


def measure(folder: Path, options: argparse.Namespace) -> None:
    timed([sys.executable, "-c", "import jinja2, pandas"], folder)  # compiles their bytecode
    seconds = []
    for count in (10_000, 100_000):
        results, out = folder / f"results-{count}", folder / f"site-{count}"
        _generate(Store(results, sys.exit), count)
        timing = timed([BIN / "matrix", "site", "--results", results, "--out", out], folder)
        largest = max(path.stat().st_size for path in out.rglob("*.html"))
        print(
            f"  {count:,} observations: {timing.seconds:.1f} s, {timing.megabytes:.0f} MB, "
            f"largest page {largest / 1e6:.2f} MB (targets for 100,000: 30 s, 1000 MB, 2 MB)"
        )
        seconds.append(timing.seconds)
    print(f"  a tenth of the data costs {seconds[0] / seconds[1]:.2f} of the time")


def _generate(store: Store, count: int) -> None:
    """Nine tenths in one suite and a tenth in repros, on 20 locks of 30 packages. Half fail."""
    rows = count // (RELEASES * PARTNERS)
    script = Repro(name="", text="import lib\n" * 30, dependencies=("lib", "torch"), package="lib")
    repros = [replace(script, name=f"repro{n}", code=f"code{n}") for n in range(rows // 10)]
    suite = replace(script, name="suite", code="suite", kind="suite")
    cases = {f"case{n}": f"Operator{n // 6}" for n in range(rows - len(repros))}
    for repro in (*repros, suite):
        store.add_repro(repro)
    for release in range(RELEASES):
        for partner in range(PARTNERS):
            pins = {"lib": f"1.{release}", "torch": f"2.{partner}"}
            packages = pins | {f"dependency{n}": f"{release}.0" for n in range(28)}
            lock = Lock(packages=packages, python=PYTHON, platform=PLATFORM)
            request = replace(script.request(), pins=pins)
            store.add_resolution(Resolution(request=request, pins=pins, lock=lock))
            for repro in repros:
                store.add_observations(repro.code, lock, packages, [_run(repro.name, (), release)])
            listing = Observation(arguments=LIST_CASES, exit_code=0, cases=cases)
            runs = [listing, *(_run(name, (name,), release) for name in cases)]
            store.add_observations(suite.code, lock, packages, runs)


def _run(name: str, arguments: tuple[str, ...], release: int) -> Observation:
    """Each name is fixed at a release of its own, or always passes, or never does."""
    if release >= random.Random(name).randrange(-RELEASES, 2 * RELEASES):
        return Observation(arguments=arguments, exit_code=0, stage="compare")
    frames = tuple(Frame(file=f"lib/module{n}.py", line=n, function="convert") for n in range(8))
    error = Raised(
        type="ValueError", message=f"cannot convert {name}: {'detail ' * 20}", frames=frames
    )
    log = "".join(f'  File "{frame.file}", line {frame.line}, in convert\n' for frame in frames)
    return Observation(
        arguments=arguments, exit_code=1, errors=(error,), stderr=log, stage="import"
    )
