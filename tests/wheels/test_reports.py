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
        ("caught_traceback_pure", "21.3", "22.0", ["broke 21.3 22.0"]),
        ("unclosed_fence", "21.3", "22.0", ["broke 21.3 22.0"]),
        ("wrong_value_in_title", "1.13.3", "1.14.0", ["broke 1.13.3 1.14.0"]),
        ("package_named_only_in_template", "1.15.1", "1.16.0", ["fixed 1.15.1 1.16.0"]),
        ("error_reworded_prefix", "0.25.0.post1", "0.26.0", ["fixed 0.25.0.post1 0.26.0"]),
        ("pandas_replace_warning", "2.1.4", "2.2.0", ["broke 2.1.4 2.2.0"]),
    ],
)
@pytest.mark.core
def test_a_report_gives_its_known_answer(real, name, first, last, expected):
    found = story(real.answer("--from", first, "--to", last, repro=REPORTS / f"{name}.md"))
    assert found[: len(expected)] == expected


def test_a_bare_expression_with_a_missing_import(real):
    found = real.answer("--from=1.12.1", "--to=1.13.2", repro=REPORTS / "one_script_choose_one.md")
    assert story(found) == ["broke 1.12.1 1.13.0", "fixed 1.13.1 1.13.2"]


def test_an_error_that_is_only_paraphrased(real):
    report = REPORTS / "onnxscript_fold_in_function_text_model.md"
    found = real.answer("--from=0.5.4", "--to=0.5.7", repro=report)
    assert story(found) == ["broke 0.5.4 0.5.6", "fixed 0.5.6 0.5.7"]


def test_a_module_that_is_loaded_late_is_not_the_bug(real):
    report = REPORTS / "missing_optional_module.md"
    assert "not reproduced" in real.answer("--from=0.7.0", repro=report, code=1)["answer"]


def test_two_pip_lists_name_the_culprit(real):
    files = ["--good-env", REPORTS / "pip_list_good.txt", "--bad-env", REPORTS / "pip_list_bad.txt"]
    answer = real.answer(*files, repro=REPORTS / "ort_quant_import.md")
    assert (answer["package"], story(answer)[0]) == ("onnxruntime", "broke 1.15.1 1.16.0")
