"""Known bugs, buried among sixty healthy nodes: each gets its history, its node and a small repro."""

import json
import shutil
import subprocess

import pytest
from uv import find_uv_bin

from tests.support.manual import follow
from tests.support.project import ROOT, program, refusal, story

pytestmark = pytest.mark.wheels

ORT = "--pin=onnxruntime==1.32.0"
MORE = """
import numpy as np, onnx
from buried import model
weights = model("healthy", 10)
for each in weights.graph.initializer:
    each.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(each), each.name))
onnx.save(weights, "apart.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
onnx.save(onnx.parser.parse_model('''
    <ir_version: 8, opset_import: ["" : 17]>
    g (int64[batch, length] input_ids, int64[batch, length] attention_mask) => (float[batch, length] y)
    <float[3] table = {1, 2, 3}> {
        rows = Gather(table, input_ids)  mask = Cast<to = 1>(attention_mask)  y = Div(rows, mask)
    }'''), "tokens.onnx")
onnx.save(onnx.parser.parse_model(
    '<ir_version: 8, opset_import: ["" : 11]> g (float[2,3,4] x) => (float[2,3,4] y) { y = Softmax(x) }'
), "softmax.onnx")
np.savez("real.npz", input_ids=[[0, 1, 2, 1]])
np.savez("outside.npz", input_ids=[[7]])
"""


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    shutil.copy(ROOT / "tests/data/models/buried.py", folder)
    python = [find_uv_bin(), "run", "--no-project", "--with=onnx==1.24.0", "python"]
    for arguments in (["buried.py"], ["-c", MORE]):
        subprocess.run([*python, *arguments], cwd=folder, check=True)
    return folder


@pytest.fixture
def models(real, built):
    shutil.copytree(built, real.folder, dirs_exist_ok=True)
    return real


@pytest.mark.parametrize(
    ("name", "package", "bad", "span", "history", "nodes"),
    [
        (
            "sign_nan",
            "apache-tvm",
            "0.26.0",
            ("0.25.0.post1", "0.26.0"),
            ["broke 0.25.0.post1 0.26.0"],
            ["/block37/Sign"],
        ),
        (
            "pad_avgpool",
            "onnxruntime",
            "1.20.1",
            ("1.20.1", "1.21.0"),
            ["fixed 1.20.1 1.21.0"],
            ["/block36/Pad", "/block37/AveragePool"],
        ),
    ],
)
@pytest.mark.core
def test_a_buried_wrong_result(models, name, package, bad, span, history, nodes):
    search = [f"--package={package}", f"--from={span[0]}", f"--to={span[1]}"]
    answer = models.answer(*search, repro=f"{name}.onnx")
    assert story(answer) == history and "tolerance 0.001" in answer["reference"]

    pinned = [f"--repro={name}.onnx", f"--pin={package}=={bad}"]
    found = json.loads(models.matrix("explain", *pinned, "--json").stdout)
    assert [(each["node"], each["outcome"]) for each in found] == [
        (n, "wrong result") for n in nodes
    ]

    (good,) = set(span) - {bad}
    models.matrix("shrink", *pinned, f"--good={good}", "--out=alone/small.py")
    assert len((models.folder / "alone/small.py").read_text().splitlines()) < 60
    assert story(models.answer(*search, repro="alone/small.py")) == history


def test_where_the_references_disagree_either_is_right(models):
    """onnxruntime forgets some NaNs in a maximum, and TVM 0.25 forgets none."""
    search = ["--package=apache-tvm", "--from=0.25.0.post1", "--to=0.26.0"]
    assert story(models.answer(*search, repro="reducemax_nan.onnx")) == [
        "broke 0.25.0.post1 0.26.0"
    ]


@pytest.mark.core
def test_a_fault_of_the_evaluator_is_not_onnxruntimes(models):
    """Before opset 13 Softmax flattens its axes, which the evaluator does not."""
    assert "it works" in models.matrix("explain", "--repro=softmax.onnx", ORT, code=1).stdout


def test_the_manual(models):
    follow(models, "models.md")


def test_every_layer_of_blockers_is_named_and_reaches_the_site(models):
    models.matrix("run", "--repro=layers.onnx", "--pin=apache-tvm==0.26.0", "--explain")
    models.matrix("site")
    page = (models.folder / "site/public/models.html").read_text()
    for operator, outcome in [
        ("Det", "unsupported"),
        ("RandomNormalLike", "unsupported"),
        ("Sign", "wrong result"),
    ]:
        assert f'{operator} <span class="quiet">{outcome}' in page


def test_a_random_output_is_compared_by_shape(models):
    said = models.matrix("explain", "--repro=random.onnx", ORT, code=1).stdout
    assert "it works" in said and "by shape and dtype only: y" in said


@pytest.mark.core
def test_external_data_is_linked_into_the_sandbox_and_the_script_can_be_kept(models):
    program("bwrap")
    assert models.verdicts("--repro=apart.onnx", ORT, "--sandbox")["apart"][0] == "pass"
    models.matrix("new", "apart.onnx", "--package=onnxruntime", "--name=kept")
    assert models.verdicts("--repro=kept", ORT)["kept"][0] == "pass"


@pytest.mark.core
def test_inputs_are_valid_and_follow_what_the_user_gives(models):
    def explain(*flags, code=1):
        return models.matrix("explain", "--repro=tokens.onnx", ORT, *flags, code=code)

    assert "input_ids=1x16, attention_mask=1x16" in explain().stdout
    assert "attention_mask=2x5" in explain("--shape=input_ids=2x5").stdout
    assert "attention_mask=1x4" in explain("--inputs=real.npz").stdout
    assert "none of the inputs" in refusal(explain("--shape=ids=2x5", code=2))
    assert "cannot be 5" in refusal(explain("--shape=input_ids=5", code=2))


@pytest.mark.core
def test_a_failure_of_the_reference_is_no_bug(models):
    verdict, summary = models.verdicts("--repro=tokens.onnx", ORT, "--inputs=outside.npz")["tokens"]
    assert verdict == "untestable" and "cannot be the reference" in summary
