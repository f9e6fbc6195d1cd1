"""Time our commands and a plain loop over a suite's cases, at the same time on a core each."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.tools import timed

Command = list[str | Path]

_LOOP = """
import contextlib, sys
import {suite}
for name in sys.argv[1:]:
    with contextlib.suppress(Exception):
        list({suite}.run(name))
"""


def plain_loop(python: Path, suite: str, cases: Sequence[str]) -> Command:
    """Return the command that runs these cases of the module `suite` in one process."""
    return [python, "-c", _LOOP.format(suite=suite), *cases]


def side_by_side(
    rounds: Sequence[Command], plain: Sequence[Command], folder: Path, variables: Mapping[str, str]
) -> tuple[list[float], list[float]]:
    """Return the seconds of each round's command, and those of the `plain` commands beside it.

    A shared machine's speed can halve from one minute to the next, and differ between its cores.
    So the two run at the same time, and swap cores after each round.
    """

    def on_core(core: int, commands: Sequence[Command]) -> float:
        os.sched_setaffinity(0, {core})  # of this thread, and so of what it starts
        return sum(timed(command, folder, variables).seconds for command in commands)

    cores = sorted(os.sched_getaffinity(0))[:2]
    ours, theirs = [], []
    for command in rounds:
        with ThreadPoolExecutor(2) as pool:
            our_seconds, their_seconds = pool.map(on_core, cores, [[command], plain])
        ours.append(our_seconds)
        theirs.append(their_seconds)
        cores.reverse()
    return ours, theirs
