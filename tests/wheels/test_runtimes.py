"""One model across runtimes, a back end from the manual, and comparisons with known answers."""

import json
import re
import shlex
import subprocess

import pytest
from uv import find_uv_bin

from tests.support.manual import follow
from tests.support.project import ROOT, refusal

pytestmark = pytest.mark.wheels

SAVE = """
import onnx.parser, sys
onnx.save(onnx.parser.parse_model(
    '<ir_version: 8, opset_import: ["" : 17]> g (float[2,3] x) => (float[2,3] y) { y = %s(x) }' % sys.argv[1]
), "model.onnx")
"""


def save_model(real, operator):
    python = [find_uv_bin(), "run", "--no-project", "--with=onnx==1.24.0", "python"]
    subprocess.run([*python, "-c", SAVE, operator], cwd=real.folder, check=True)


@pytest.mark.core
def test_a_table_a_gate_and_a_lock_with_the_manuals_own_back_end(real):
    own = re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/runtimes.md").read_text())[1]
    real.write("evaluator.py", own.replace("built.run(None, inputs)", "[inputs['x'] + 100]"))
    save_model(real, "Tanh")
    run = ["run", "--repro=model.onnx", "--pin=onnxruntime==1.32.0", "--fail-on-bug"]
    assert "works on 1 of 1 release" in real.matrix(*run).stdout
    table = real.matrix(*run, "--backend=evaluator.py", "--pin=onnx==1.24.0", code=1).stdout
    assert re.search(r"onnx +1.24.0 +wrong result +1e\+02", table), table
    assert {(c["package"], c["verdict"]) for c in real.cells()} == {
        ("onnx", "bug"),
        ("onnxruntime", "pass"),
    }
    assert "onnxruntime==1.32.0" in real.matrix("recommend", "--repro=model.onnx").stdout
    save_model(real, "Relu")
    assert "has changed" in refusal(real.matrix("recommend", "--repro=model.onnx", code=2))


@pytest.mark.parametrize(
    ("builds", "operator", "title"),
    [
        (["0.25.0.post1", "0.26.0"], "Sign", "Sign: wrong result with NaN"),
        (["0.26.0", "0.27.0.post1"], "Squeeze", "Squeeze: .* symbolic size"),
    ],
)
def test_a_known_regression_is_found_and_its_script_needs_only_uv(real, builds, operator, title):
    said = real.matrix("compare", "apache-tvm", *builds, "--only", operator, "--json", code=1)
    found = json.loads(said.stdout)["regressions"][0]
    assert re.fullmatch(title, found["title"])
    script = real.write("alone/repro.py", (real.folder / found["repro"]).read_text())
    assert len(script.read_text().splitlines()) < 30
    commands = [[find_uv_bin(), *shlex.split(each)[1:]] for each in found["commands"]]
    assert [subprocess.run(each, cwd=script.parent).returncode for each in commands] == [0, 1]


@pytest.mark.parametrize("page", ["runtimes.md", "operators.md", "compare.md"])
def test_a_task_page(real, page):
    follow(real, page)
