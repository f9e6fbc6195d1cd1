"""`matrix compare` on some operators, against a loop over the same cases on each build."""

import argparse
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.tools import BIN, plain_environment, timed
from matrix.core.lock import Request
from matrix.engine.session import Session
from matrix.subjects.model.back_end import BackEnds
from matrix.subjects.model.corpus import Corpus

PACKAGE, BUILDS = "apache-tvm", ("0.26.0", "0.27.0.post1")
OPERATORS = ["Abs", "Add", "Concat", "Gemm", "MatMul", "Relu", "Softmax", "Transpose"]
ROUNDS = 2

LOOP = """
import contextlib, sys
import suite
for name in sys.argv[1:]:
    with contextlib.suppress(Exception):
        list(suite.run(name))
"""


def measure(folder: Path, options: argparse.Namespace) -> None:
    with Session({"results": folder / "results"}) as session:
        corpus = Corpus(session, BackEnds(session).of(PACKAGE), OPERATORS)
        for name, file in corpus.suite.files.beside.items():
            shutil.copy(file, folder / name)
    (folder / "suite.py").write_text(corpus.suite.repro.text, encoding="utf-8")
    names = list(map(corpus.argument, corpus.cases))
    loops: list[list[str | Path]] = []
    for build in BUILDS:
        request = Request(dependencies=("numpy",), pins={PACKAGE: build, "onnx": corpus.onnx})
        loops.append([plain_environment(folder / build, request), "-c", LOOP, *names])
    compare: list[str | Path] = [BIN / "matrix", "compare", PACKAGE, *BUILDS, "--jobs=1", "--only"]
    timed([*compare, "Abs", "--results=warm-up"], folder)

    def on_core(core: int, commands: list[list[str | Path]]) -> float:
        os.sched_setaffinity(0, {core})
        return sum(timed(command, folder).seconds for command in commands)

    # The two run at the same time and swap cores, for the reason that cases.py gives.
    cores = sorted(os.sched_getaffinity(0))[:2]
    ours = loop = 0.0
    for number in range(ROUNDS):
        recorded = [[*compare, *OPERATORS, f"--results=round-{number}"]]
        with ThreadPoolExecutor(2) as pool:
            seconds = list(pool.map(on_core, cores, [recorded, loops]))
        ours, loop = ours + seconds[0], loop + seconds[1]
        cores.reverse()
    print(
        f"  {len(names)} cases on two builds, {ROUNDS} rounds: {ours / loop:.2f} times as long "
        f"(loop {loop:.0f} s, ours {ours:.0f} s; target 1.5)"
    )
