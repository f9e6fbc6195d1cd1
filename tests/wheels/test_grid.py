"""The default grid and the ONNX suites, on real wheels without torch."""

from collections import Counter

import pytest

from matrix.subjects.script import loading as script
from tests.support.project import ROOT, story

pytestmark = pytest.mark.wheels


def test_forked_and_fresh_runs_agree(real):
    real.write("pyproject.toml", (ROOT / "pyproject.toml").read_text())
    paths = script.scripts_in(ROOT / "repros")
    repros = [f"--repro={p}" for p in paths if "torch" not in script.read_script(p).repro.packages]
    found = {}
    for way, flags in (("forked", []), ("fresh", ["--no-fork"])):
        real.matrix("run", "--no-table", "--results", way, *repros, *flags)
        cells = real.cells("--results", way)
        found[way] = {(c["repro"], c["case"], c["lock_id"]): c["verdict"] for c in cells}
    assert found["forked"] == found["fresh"]
    assert {"pass", "bug"} <= set(found["forked"].values())
    real.results = real.folder / "forked"
    assert sum(run["forked"] for run in real.observations()) > len(found["forked"]) / 2
    real.results = real.folder / "fresh"
    assert not any(run["forked"] for run in real.observations())


@pytest.mark.parametrize("onnx", ["1.22.0", "1.24.0"])  # tests as files, and generated
@pytest.mark.parametrize(
    ("suite", "pin", "least"),
    [("onnx_ops_tvm", "apache-tvm==0.27.0.post1", 10), ("onnx_ops_ort", "onnxruntime==1.32.0", 20)],
)
@pytest.mark.core
def test_a_sample_of_the_onnx_suites(real, suite, pin, least, onnx):
    real.matrix("run", "--repro", suite, "--pin", pin, "--pin", f"onnx=={onnx}", "--sample", "40")
    outcomes = Counter(cell["outcome"] for cell in real.cells())
    assert outcomes.total() == 40
    assert outcomes["works"] >= least
    assert suite == "onnx_ops_tvm" or outcomes["wrong result"] + outcomes["crash"] <= 1


def test_a_case_of_a_suite_is_bisected(real):
    flags = ["--case=gather_elements_negative_indices", "--with=onnx==1.22.0", "--to=0.27.0"]
    assert story(real.answer(*flags, repro="onnx_ops_tvm"))[-1] == "fixed 0.26.0 0.27.0"
