"""Real bugs whose history is known. Each script runs as it would be posted, with no `failure`."""

import re

import pytest

from tests.support.project import ROOT, story

pytestmark = pytest.mark.wheels

DATA = ROOT / "tests" / "data" / "cases"
NEWEST = {"apache-tvm": "0.27.0.post1", "onnxruntime": "1.32.0", "onnx": "1.24.0"}
"""The answers hold up to these releases."""


@pytest.fixture
def bisect(real, tmp_path_factory):
    results = tmp_path_factory.getbasetemp() / "results"  # one store, so each lock is resolved once

    def run(name, *flags, package="apache-tvm"):
        path = next(p for p in (ROOT / "repros" / f"{name}.py", DATA / f"{name}.py") if p.exists())
        text = re.sub(r"# \[tool\.stackmatrix\].*?(?=# ///)", "", path.read_text(), flags=re.DOTALL)
        real.write(path.name, text)
        scope = ["--package", package, "--to", NEWEST[package]] if package else []
        return real.answer(*scope, *flags, f"--results={results}", repro=path.name, code=None)

    return run


def verdicts(answer):
    return {release["verdict"] for release in answer["releases"]} - {None}


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("onnx_sign_nan", "", ["broke 0.25.0.post1 0.26.0"]),
        ("onnx_reducemax_nan", "", ["broke 0.25.0.post1 0.26.0"]),
        (
            "onnx_reducemax_nan",
            "--pre",
            ["fixed 0.25.0rc0 0.25.0rc1", "broke 0.25.0.post1 0.26.0rc0"],
        ),
        ("onnx_clip_nan", "", ["broke 0.25.0.post1 0.26.0"]),
        ("onnx_squeeze_symbolic", "", ["broke 0.26.0 0.27.0"]),
        ("relax_matmul_empty_k", "", ["fixed 0.25.0.post1 0.26.0"]),
        ("onnx_mod_const_sign", "", ["fixed 0.26.0 0.27.0"]),
        ("adjust_matmul_identity_permute", "", ["fixed 0.26.0 0.27.0"]),
        ("onnx_min_constants", "", ["fixed 0.26.0 0.27.0"]),
        ("onnx_cumsum_exclusive", "", []),
        ("onnx_cumsum_exclusive", "--pre", ["fixed 0.25.0rc0 0.25.0rc1"]),
        ("relax_empty_transpose", "", ["changed 0.25.0.post1 0.26.0"]),
        ("drift_structinfo_maximum_nan", "", ["changed 0.25.0.post1 0.26.0"]),
        ("drift_arith_analyzer", "", ["changed 0.26.0 0.27.0"]),
    ],
)
def test_tvm_transitions(bisect, name, flags, expected):
    answer = bisect(name, *flags.split())
    assert story(answer) == expected
    assert all(each["blame"] == "confirmed" for each in answer["transitions"])
    if name == "drift_arith_analyzer":
        assert "0.27.0 has no `tvm.arith`" in answer["answer"]
    if name == "drift_structinfo_maximum_nan":
        assert "cannot tell" in answer["answer"]


@pytest.mark.parametrize(
    ("name", "package", "verdict", "said"),
    [
        ("vm_branch_storage", "apache-tvm", "bug", "SIGSEGV"),
        ("onnx_int_div_zero_sigfpe", "apache-tvm", "bug", "SIGFPE"),
        ("drift_nd_array_branch", "apache-tvm", "other", "has no `tvm.nd`"),
        ("script_error_swallowed", "apache-tvm", "bug", "DiagnosticError"),
        ("lambda_lift", "apache-tvm", "bug", "register_file"),
        ("ort_divmul_identity", "onnxruntime", "bug", "INVALID_ARGUMENT"),
    ],
)
def test_failures_that_never_change(bisect, name, package, verdict, said):
    answer = bisect(name, package=package)
    assert (story(answer), verdicts(answer)) == ([], {verdict})
    assert all(said in release["summary"] for release in answer["releases"] if release["verdict"])


@pytest.mark.core
def test_two_messages_of_one_bug_are_one_transition(real):
    assert story(real.answer("--to", NEWEST["apache-tvm"], repro="onnx_range.py")) == [
        "fixed 0.26.0 0.27.0"
    ]


def test_a_moving_line_number_is_one_bug(bisect):
    assert story(bisect("onnx_softmax_downgrade", package="onnx")) == ["fixed 1.17.0 1.18.0"]


def test_a_bug_between_two_passing_ends(bisect):
    answer = bisect("ort_pad_avgpool", package="onnxruntime")
    assert story(answer) == ["broke 1.18.1 1.19.0", "fixed 1.20.1 1.21.0"]


def test_an_optimisation_that_reached_a_newer_opset(bisect):
    answer = bisect("ort_conv_padding_nan", "--from=1.24.4", package="onnxruntime")
    assert story(answer) == ["broke 1.24.4 1.25.0"]


def test_an_unrelated_early_failure_is_told_apart(bisect):
    answer = bisect("ort_cse_string_attr", package="onnxruntime")
    assert story(answer) == ["fixed 1.16.3 1.17.0", "broke 1.24.4 1.25.0", "fixed 1.26.0 1.27.0"]
    assert [failure["affected"] for failure in answer["failures"]][1:] == [">=1.25.0,<1.27.0"]


def test_the_searched_package_can_be_innocent(bisect):
    answer = bisect("pair_ir_version", package="onnxruntime")
    failing = [
        r["version"] for r in answer["releases"] if "bug" in (r["verdict"], r.get("inferred"))
    ]
    assert failing == ["1.17.3", "1.22.1", "1.23.0", "1.23.1", "1.23.2", "1.31.0", "1.31.1"]
    (transition,) = [each for each in answer["transitions"] if each["after"] == "1.22.1"]
    assert (transition["blame"], transition["cause"]) == ("elsewhere", ["onnx"])
    assert transition["differences"]["onnx"] == ["1.17.0", "1.18.0"]


@pytest.mark.core
def test_two_freezes_name_numpy(bisect):
    files = ["--good-env", DATA / "good.txt", "--bad-env", DATA / "bad.txt"]
    answer = bisect("pair_numpy2_abi", *files, package=None)
    assert (answer["package"], story(answer)) == ("numpy", ["broke 1.26.4 2.0.0"])
    assert answer["cure"] == "numpy==1.26.4"
