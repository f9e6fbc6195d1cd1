"""A failure that the report does not quote, which is the bug only if the report points at it."""

import pytest

from tests.support.project import story
from tests.support.reports import ERROR, PRINT, printing

pytestmark = pytest.mark.fakes("uv", "python")


def test_a_release_that_is_too_old_for_the_script_has_not_the_bug(answer):
    found = answer(f"It fails.\n{PRINT}", "raise ValueError('not supported yet')", "pass", code=1)
    assert "cannot tell" in found["answer"]


@pytest.mark.parametrize(
    ("title", "said"),
    [
        ("`demo.f` fails on slices", "fixed between"),
        ("`demo.g` fails on slices", "changed between"),
    ],
)
def test_a_failure_in_the_function_that_the_title_names_is_the_bug(project, index, title, said):
    for version, body in ("1.0", ERROR), ("2.0", "pass"):
        index.add("demo", version, f"def f(): {body}")
    project.write("issue.md", f"# {title}\n```\npip install demo\n```\n{PRINT}")
    assert f"{said} demo 1.0 and 2.0" in project.answer(repro="issue.md", code=None)["answer"]


def test_a_script_that_counts_on_the_bug_does_not_break_with_the_fix(answer):
    report = "It is split in two.\n```python\nimport demo\nprint(demo.f()[1])\n```"
    assert "broke 1.0 2.0" not in story(answer(report, *printing("ab", "a")))


def test_a_script_that_never_runs_has_no_bug_that_the_report_does_not_mention(answer):
    assert (
        "cannot tell" in answer(f"No help is shown on demo 1.0.\n{PRINT}", ERROR, ERROR)["answer"]
    )


def test_a_failure_that_lasts_to_the_newest_release_may_be_a_new_api(answer):
    assert story(answer(f"It fails.\n{PRINT}", "pass", ERROR, ERROR)) == ["changed 1.0 2.0"]


@pytest.mark.parametrize(
    ("said", "later"), [("It raises a ValueError, I think.", ERROR), ("It fails.", "pass")]
)
def test_a_failure_is_the_bug_if_it_is_named_or_came_and_went(answer, said, later):
    assert story(answer(f"{said}\n{PRINT}", "pass", ERROR, later))[0] == "broke 1.0 2.0"


@pytest.mark.parametrize(
    ("said", "kind"), [("no active geometry column", "broke"), ("no column", "changed")]
)
def test_an_error_that_the_report_tells_in_its_own_words(answer, said, kind):
    error = "raise OSError('A frame without an active geometry column has no CRS')"
    found = answer(f"With demo 2.0, the result has {said}.\n{PRINT}", "return 1", error)
    assert story(found) == [f"{kind} 1.0 2.0"]


ASSERTS_THE_BUG = """demo 1.0 gives an incorrect result.
```python
import demo
print([16, 16])
print(demo.f())  # gives [0, 0]
assert not any(demo.f())
```
"""


@pytest.mark.parametrize("said", ["demo 1.0", "It"])
def test_a_check_that_holds_only_with_the_bug_is_left_out(answer, said):
    report = ASSERTS_THE_BUG.replace("demo 1.0", said)
    assert story(answer(report, *printing([0, 0], [16, 16]))) == ["fixed 1.0 2.0"]


@pytest.mark.fakes()
def test_no_failed_check_is_the_bug_while_the_reported_release_cannot_be_installed(project, index):
    index.add("demo", "1.0", "def f(): return [0, 0]", requires=["demo>1"])
    index.add("demo", "2.0", "def f(): return [16, 16]")
    project.write("issue.md", ASSERTS_THE_BUG)
    releases = project.answer(repro="issue.md", code=None)["releases"]
    assert [each["verdict"] for each in releases] == ["untestable", "other"]


def test_an_error_of_the_packages_own_that_the_title_names_is_the_bug(project, index):
    for version, body in ("1.0", "raise SchemaError('no')"), ("2.0", "pass"):
        index.add("demo", version, f"class SchemaError(Exception): pass\ndef f(): {body}")
    project.write(
        "issue.md", f"# Needless SchemaError for lists\n```\npip install demo\n```\n{PRINT}"
    )
    assert story(project.answer(repro="issue.md")) == ["fixed 1.0 2.0"]


def test_an_unquoted_failure_that_every_release_has_is_not_still_broken(answer):
    assert (
        "cannot tell" in answer(f"An error is lost on demo 2.0.\n{PRINT}", ERROR, ERROR)["answer"]
    )


def test_a_release_that_is_too_old_for_this_python_does_not_show_the_bug(answer):
    too_old = "import collections; collections.Mapping"
    found = answer(f"demo 1.0 works, but demo 2.0 fails.\n{PRINT}", "pass", too_old, ERROR)
    assert "bug" not in [each["verdict"] for each in found["releases"]]


def test_a_failure_right_after_the_last_release_that_works_is_the_bug(answer):
    found = answer(f"Up to 2.0 the result passed.\n{PRINT}", "pass", "pass", ERROR)
    assert story(found) == ["broke 2.0 3.0"]


@pytest.mark.parametrize(("said", "values"), [("", [2, 3, 1]), ("On demo 2.0.", [3, 3, 1])])
def test_a_script_that_asserts_the_wrong_value_does_not_break_with_the_fix(answer, said, values):
    report = f"It splits early. {said}\n```python\nimport demo\nassert demo.f() == 3\n```"
    assert "broke 2.0 3.0" not in story(answer(report, *printing(*values)))


def test_a_failure_that_a_working_release_shares_is_not_the_bug(answer):
    found = answer(f"demo 1.0 works, but demo 2.0 fails.\n{PRINT}", ERROR, ERROR, "pass")
    assert "bug" not in [each["verdict"] for each in found["releases"]]


@pytest.mark.parametrize(
    ("title", "kind"),
    [
        ("Adding an entry fails with KeyError", "fixed"),
        ("Adding an entry does not raise KeyError", "broke"),
        ("Adding an entry gives None instead of KeyError", "broke"),
    ],
)
def test_the_class_that_the_title_blames_is_the_bug(project, index, title, kind):
    for version, body in ("1.0", "{}['A']"), ("2.0", "{}['E']"), ("3.0", "pass"):
        index.add("demo", version, f"def f(): {body}")
    project.write("issue.md", f"# {title}\n{PRINT}")
    assert story(project.answer("--package=demo", repro="issue.md", code=None)) == [
        f"{kind} 2.0 3.0"
    ]


def test_a_crash_is_the_bug_if_the_title_speaks_of_one(answer):
    found = answer(f"# A crash in f\n{PRINT}", *["import os; os.abort()"] * 2)
    assert "still broken" in found["answer"]


def test_an_unquoted_failure_is_also_known_in_other_words(answer):
    start = "it should be a list at this point, but the series has the type i64"
    failing = (f"raise OSError({start + end!r})" for end in ("", " and the name x"))
    found = answer(f"demo 3.0 fails.\n{PRINT}", "pass", *failing)
    assert story(found) == ["broke 1.0 2.0"]


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("# Raises a value error\ndemo.f()", "fixed"),
        ("demo.f()  # fails", "fixed"),
        ("# What is expected:\nint()\n\n# Raises an error\ndemo.f()", "fixed"),
        ("demo.f()  # does not fail", "changed"),
        ("# fails\nint()\ndemo.f()", "changed"),
    ],
)
def test_a_comment_may_point_at_the_line_that_fails(answer, code, kind):
    found = answer(f"It breaks.\n```python\nimport demo\n{code}\n```", ERROR, "pass")
    assert story(found) == [f"{kind} 1.0 2.0"]


def test_an_assertion_inside_the_package_is_no_check_of_the_script(answer):
    found = answer(
        f"{PRINT}I get\n```\nsum: -92\n```", "assert 0", *printing("sum: -92", "sum: -92")
    )
    assert "fixed 1.0 2.0" not in story(found)
    assert [each["verdict"] for each in found["releases"]] == ["other", "bug", "bug"]


@pytest.mark.parametrize(("said", "last"), [("an IndexError", "2.0"), ("an error", "1.0")])
def test_an_error_that_is_named_by_its_class_may_change_its_words(answer, said, last):
    errors = [f"raise IndexError({words!r})" for words in ("out of range", "axis 0 has size 0")]
    found = answer(f"demo 1.0 gives {said}.\n{PRINT}", *errors, "pass")
    assert f"fixed {last} 3.0" in story(found)


@pytest.mark.parametrize(
    ("comment", "older", "is_the_bug"),
    [("# this fails", "", True), ("", "", False), ("# this fails", "units = 1", False)],
)
def test_a_missing_name_is_the_bug_if_title_and_comment_say_so(
    project, index, comment, older, is_the_bug
):
    index.add("demo", "1.0", older)
    index.add("demo", "2.0", "")
    code = f"```\npip install demo\n```\n```python\nimport demo\ndemo.units  {comment}\n```"
    project.write("issue.md", f"`demo.units` is never set\n{code}")
    found = project.answer(repro="issue.md", code=1)
    assert (found["releases"][-1]["verdict"] == "bug") == is_the_bug


@pytest.mark.parametrize(
    ("said", "comment"),
    [("`f` fails on this", ""), ("This raises a ValueError.", ""), ("", "# panics")],
)
def test_a_failure_of_every_release_is_the_bug_if_the_report_points_at_it(answer, said, comment):
    report = f"{said}\n\ndemo 1.0\n```python\nimport demo\ndemo.f()  {comment}\n```"
    assert "still broken" in answer(report, ERROR, ERROR)["answer"]


def test_what_fails_silently_is_no_exception(answer):
    report = "A thing\n```python\nimport demo\ndemo.f()  # fails silently\n```"
    assert story(answer(report, "pass", ERROR)) == ["changed 1.0 2.0"]


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("f emits a UserWarning", ["broke 1.0 2.0"]),
        ("A needless warning in demo 2.0", ["broke 1.0 2.0"]),
        ("f should emit a UserWarning", []),
        ("Missing UserWarning in f", []),
    ],
)
def test_a_warning_may_only_be_named(answer, title, expected):
    warns = "import warnings; warnings.warn('this is going away')"
    assert story(answer(f"{title}\n{PRINT}", "pass", warns)) == expected


def test_a_label_over_a_traceback_is_no_quoted_error(answer):
    report = (
        f"{PRINT}Error:\n```\n{'-' * 70}\nValueError      Traceback (most recent call last)\n```"
    )
    assert story(answer(report, "pass", ERROR)) == ["broke 1.0 2.0"]


def test_a_class_that_a_sentence_blames_on_other_code_is_not_the_bug(answer):
    report = f"The sum is wrong\n{PRINT}It gives 3. With a list I get a `ValueError`."
    assert "fixed 1.0 2.0" not in story(answer(report, ERROR, "return 4"))


def test_a_result_that_is_asked_for_beside_an_error_is_not_still_broken(answer):
    found = answer(
        f"demo 1.0\n{PRINT}It should return 5, or raise an error.", "return 5", "return 5"
    )
    assert "still broken" not in found["answer"]


def test_an_error_that_is_asked_for_and_never_raised_needs_no_version(answer):
    found = answer(f"Bad input is taken\n{PRINT}I would expect an exception.", "pass", "pass")
    assert "still broken" in found["answer"]
