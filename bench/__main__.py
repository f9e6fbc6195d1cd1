"""`python -m bench [NAME ...]`."""

import argparse
import os
import tempfile
from pathlib import Path

from bench import (
    bisection,
    cases,
    cluster,
    cold,
    compare,
    grid,
    models,
    site,
    steps,
    store,
    upgrade,
)
from matrix.envs.environment import cache_folder

BENCHMARKS = {
    "matrix": grid,
    "bisect": bisection,
    "cases": cases,
    "compare": compare,
    "cold": cold,
    "site": site,
    "models": models,
    "upgrade": upgrade,
    "steps": steps,
    "cluster": cluster,
    "store": store,
}

parser = argparse.ArgumentParser(prog="nox -s bench --")
parser.add_argument("names", nargs="*", metavar="|".join(BENCHMARKS), help="default: all")
parser.add_argument(
    "--combinations",
    type=int,
    metavar="N",
    help="run the plain matrix on N combinations, and scale its time to the whole grid",
)
parser.add_argument("--warm", action="store_true", help="skip the untimed runs that fill the cache")
options = parser.parse_args()
if unknown := set(options.names) - set(BENCHMARKS):
    parser.error(f"no such benchmark: {', '.join(unknown)}")

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
for name in options.names or BENCHMARKS:
    # Beside the cache, so that uv can hard-link.
    with tempfile.TemporaryDirectory(dir=cache_folder().parent, prefix="bench-") as folder:
        print(f"\n{name}", flush=True)
        BENCHMARKS[name].measure(Path(folder), options)
