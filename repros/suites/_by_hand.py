"""The command line of a suite: `uv run SUITE --list`, or `uv run SUITE CASE`."""

import sys


def main(cases, run):
    if sys.argv[1:] in ([], ["--list"]):
        print(*cases(), sep="\n")
        return
    for stage in run(sys.argv[1]):
        print(stage, flush=True)
    print("works")
