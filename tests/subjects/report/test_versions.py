"""The package and the versions that a report gives, and how far the search goes from them."""

import pytest

from tests.support.project import story
from tests.support.reports import ERROR, PRINT, QUOTE, printing

pytestmark = pytest.mark.fakes("uv", "python")


def test_the_package_whose_version_is_given_is_searched(project, index):
    index.add("onnxscript", "1.0", "from onnxruntime import f", day=1)
    index.add("onnxruntime", "1.0", f"def f(): {ERROR}")
    index.add("onnxruntime", "2.0", "def f(): pass")
    report = f"```\nimport onnxscript\nonnxscript.f()\n```\n{QUOTE}### ONNX Runtime Version\n1.0"
    project.write("issue.md", report)
    found = project.answer(repro="issue.md")
    assert (found["package"], story(found)) == ("onnxruntime", ["fixed 1.0 2.0"])


def test_it_says_how_to_get_the_python_that_the_reported_release_needs(project, index):
    index.add("demo", "1.0", tag="cp315-none-any")
    index.add("demo", "2.0", "def f(): pass")
    project.write("issue.md", f"{PRINT}{QUOTE}- demo: 1.0")
    found = project.answer(repro="issue.md", code=1)
    assert any("`uv python install 3.15`" in note for note in found["notes"])


def test_the_search_stays_near_the_reported_release(answer, project):
    old = [f"raise KeyError('{'x' * n}')" for n in range(1, 12)]
    found = answer(f"{PRINT}{QUOTE}- demo: 15.0", *old, "pass", "pass", ERROR, ERROR)
    assert story(found) == ["broke 13.0 14.0"] and found["releases"][0]["version"] == "13.0"
    shown = project.bisect("--repro=issue.md", "--from=1.0").stdout
    assert shown.startswith("issue: broke between demo 13.0 and 14.0\n")
    assert "11 releases do something else" in shown


def test_an_asserted_version_says_where_the_bug_is_and_fails_no_other_release(project, index):
    for version, body in ("1.0", "pass"), ("2.0", ERROR), ("3.0", "pass"):
        index.add("demo", version, f"__version__ = '{version}'\ndef f(): {body}")
    project.write(
        "issue.md", "```python\nimport demo\nassert demo.__version__ == '2.0'\ndemo.f()\n```"
    )
    assert story(project.answer(repro="issue.md")) == ["broke 1.0 2.0", "fixed 2.0 3.0"]


def test_passes_say_nothing_where_the_reported_release_cannot_be_tested(answer):
    report = "demo 1.0\n```python\nimport demo\nassert demo.f()\n```"
    found = answer(report, "raise SystemExit(125)", "return True", code=1)
    assert "cannot tell" in found["answer"] and "not reproduced" not in found["answer"]


def test_a_heading_over_one_releases_output_does_not_give_the_reported_version(answer):
    said = (
        "It still happens in demo 3.0.\n## Output from the 1.0 version\nWith demo 1.0 I got this.\n"
    )
    found = answer(f"{PRINT}It fails. {said}", "pass", ERROR, ERROR)
    assert story(found) == ["broke 1.0 2.0"]


def test_with_no_version_the_search_stays_near_the_newest_release_with_the_bug(answer, index):
    found = answer(f"{PRINT}{QUOTE}", *["pass"] * 15, ERROR, "pass")
    assert story(found) == ["broke 15.0 16.0", "fixed 16.0 17.0"]
    assert not any("demo-1.0-" in path for path in index.requests)


def test_many_bad_releases_split_the_passing_ones_into_ranges(answer, project):
    answer(f"{PRINT}{QUOTE}", "pass", *[ERROR] * 5, "pass")
    assert "demo>=1.0,<2.0 or demo>=7.0\n" in project.bisect("--repro=issue.md").stdout


@pytest.mark.parametrize(
    "said", ["Version: 2.0", "v2.0", "I'm using v2.0.", "Seen with 2.0, and wasn't with 17.1."]
)
def test_a_bare_version_counts_if_the_package_has_it(answer, said):
    assert story(answer(f"{said}\n{PRINT}", *printing(*"aba"))) == [
        "broke 1.0 2.0",
        "fixed 2.0 3.0",
    ]


def test_releases_with_no_wheel_for_this_python_are_not_assumed_to_have_the_bug(answer, index):
    index.add("demo", "9.0", tag="cp315-none-any")
    found = answer(f"{PRINT}{QUOTE}", "pass", ERROR)
    assert found["affected"] == ">=2.0,<=2.0"
    assert any("demo 9.0 has no wheel" in note for note in found["notes"])


def test_far_from_the_bug_the_releases_are_only_bisected(answer):
    found = answer(f"demo 150.0\n{PRINT}{QUOTE}", *["pass"] * 5, *[ERROR] * 145)
    assert story(found) == ["broke 5.0 6.0"]
    assert len(found["not_run"]) > 100


def test_the_search_goes_back_past_a_release_that_fails_in_another_way(answer):
    report = f"On demo 3.0 it no longer gives 5.\n{PRINT}```\n3\n```"
    assert story(answer(report, "return 5", ERROR, "return 3")) == ["broke 1.0 3.0"]


@pytest.mark.parametrize(
    "said",
    [
        "demo version: 2.0 (bug not present in 1.0)",
        "demo: 1.0 and >= 2.0",
        "demo 1.0 gives a\n\ndemo 2.0 gives b",
    ],
)
def test_of_two_versions_the_newer_is_the_reported_one(answer, said):
    assert story(answer(f"{said}\n\n{PRINT}", *printing(*"aba"))) == [
        "broke 1.0 2.0",
        "fixed 2.0 3.0",
    ]


def test_a_bug_that_came_back_is_shown_as_two_ranges(answer, project):
    answer(f"{PRINT}{QUOTE}", ERROR, *["pass"] * 5, ERROR)
    assert "demo>=1.0,<2.0 or demo>=7.0\n" in project.bisect("--repro=issue.md").stdout


def test_a_version_may_be_printed_under_an_alias(answer):
    report = ">>> import demo as d\n>>> d.__version__\n'2.0'\n>>> d.f()\n\nIt used to work."
    bodies = [f"return {value}\n__version__ = 1" for value in (1, 2, 2)]
    assert story(answer(report, *bodies)) == ["broke 1.0 2.0"]


def test_an_old_releases_warning_does_not_end_the_search(answer):
    noisy = "import warnings; warnings.warn('old', SyntaxWarning); return 1"
    bodies = ["return 5", noisy, noisy, "return 1", "return 1", "return 5"]
    found = answer(f"demo 5.0 gives 1.\n{PRINT}", *bodies)
    assert story(found) == ["broke 1.0 2.0", "fixed 5.0 6.0"]


def test_the_word_nearest_to_a_version_says_whether_it_works(answer):
    said = "The sum is incorrect in demo 2.0 for most solvers - one still works."
    assert story(answer(f"{said}\n{PRINT}", *printing(5, 3, 5))) == [
        "broke 1.0 2.0",
        "fixed 2.0 3.0",
    ]


def test_a_report_with_only_a_working_version_starts_after_it(answer, index):
    report = f"This does not happen in demo 20.0. It should raise a KeyError.\n{PRINT}"
    checks = "raise KeyError('no such column')"
    found = answer(report, *[checks] * 20, "pass", *[checks] * 2)
    assert story(found) == ["broke 20.0 21.0", "fixed 21.0 22.0"]


def test_a_paragraph_that_mentions_pip_may_also_give_versions(answer):
    said = f"Good on demo 1.0, bad on demo 2.0. I got both by pip install.\n{PRINT}"
    assert story(answer(said, *printing("a", "b"))) == ["broke 1.0 2.0"]
