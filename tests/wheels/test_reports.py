"""Reports as people post them, each in a range around its known answer."""

import pytest

from tests.support.project import ROOT, story

pytestmark = pytest.mark.wheels

REPORTS = ROOT / "tests" / "data" / "reports"


@pytest.mark.parametrize(
    ("name", "first", "last", "expected"),
    [
        ("numpy_conj_patch_release", "2.4.4", "2.4.6", ["broke 2.4.4 2.4.5", "fixed 2.4.5 2.4.6"]),
        ("ort_quant_notebook_pip_pin", "1.15.1", "1.16.1", ["broke 1.15.1 1.16.0"]),
        ("onnx_lrn_pycon_wrong_value", "1.23.2", "1.24.0", ["fixed 1.23.2 1.24.0"]),
        ("pandas_replace_warning", "2.1.4", "2.2.0", ["broke 2.1.4 2.2.0"]),
    ],
)
@pytest.mark.core
def test_a_report_gives_its_known_answer(real, name, first, last, expected):
    found = story(real.answer("--from", first, "--to", last, repro=REPORTS / f"{name}.md"))
    assert found[: len(expected)] == expected


def test_two_pip_lists_name_the_culprit(real):
    files = ["--good-env", REPORTS / "pip_list_good.txt", "--bad-env", REPORTS / "pip_list_bad.txt"]
    answer = real.answer(*files, repro=REPORTS / "ort_quant_import.md")
    assert (answer["package"], story(answer)[0]) == ("onnxruntime", "broke 1.15.1 1.16.0")
