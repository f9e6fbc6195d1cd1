"""`matrix compare` on some operators, against a loop over the same cases on each build."""

import argparse
import shutil
from pathlib import Path

from bench.side_by_side import plain_loop, side_by_side
from bench.tools import BIN, plain_environment, timed
from matrix.core.lock import Request
from matrix.engine.session import Session
from matrix.subjects.model.back_end import BackEnds
from matrix.subjects.model.corpus import Corpus

PACKAGE, BUILDS = "apache-tvm", ("0.26.0", "0.27.0.post1")
OPERATORS = ["Abs", "Add", "Concat", "Gemm", "MatMul", "Relu", "Softmax", "Transpose"]
ROUNDS = 2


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
        loops.append(plain_loop(plain_environment(folder / build, request), "suite", names))
    compare: list[str | Path] = [BIN / "matrix", "compare", PACKAGE, *BUILDS, "--jobs=1", "--only"]
    timed([*compare, "Abs", "--results=warm-up"], folder)

    rounds = [[*compare, *OPERATORS, f"--results=round-{number}"] for number in range(ROUNDS)]
    ours, loop = map(sum, side_by_side(rounds, loops, folder, {}))
    print(
        f"  {len(names)} cases on two builds, {ROUNDS} rounds: {ours / loop:.2f} times as long "
        f"(loop {loop:.0f} s, ours {ours:.0f} s; target 1.5)"
    )
