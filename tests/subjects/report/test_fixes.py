"""What ends a bug. A fix needs evidence too."""

import pytest

from tests.support.project import story
from tests.support.reports import CRASH, ERROR, OTHER, PRINT, QUOTE, printing

pytestmark = pytest.mark.fakes("uv", "python")


def test_printing_the_value_of_the_scripts_own_control_is_a_fix(answer):
    code = "```python\nimport demo\nprint('actual:', demo.f())\nprint('expected:', [3, 5])\n```\n"
    report = f"{code}Output:\n```\nactual: [-9, 5]\nexpected: [3, 5]\n```"
    assert story(answer(report, *printing([-9, 5], [3, 5]))) == ["fixed 1.0 2.0"]


@pytest.mark.parametrize(
    ("said", "first"),
    [
        ("I have demo 1.0. It should raise an error.", "pass"),
        ("It returns 3. I expect an exception.", "return 3"),
        (f"{QUOTE}## Expected\nA KeyError.", ERROR),
        (f"```\n  raise KeyError(a + b)\n```\n{QUOTE}Expected: `KeyError`", ERROR),
        (f"{QUOTE}## Expected\n> 'this name is given twice'", ERROR),
    ],
)
def test_the_error_that_the_report_asks_for_is_the_fix(answer, said, first):
    assert story(answer(f"{PRINT}{said}", first, OTHER)) == ["fixed 1.0 2.0"]


@pytest.mark.parametrize(
    "said", ["It should not raise an error.", "It should never be a KeyError."]
)
def test_an_error_that_the_report_does_not_want_is_no_fix(answer, said):
    assert story(answer(f"{PRINT}{QUOTE}{said}", ERROR, OTHER)) == ["changed 1.0 2.0"]


@pytest.mark.parametrize("version", ["", "I have demo 2.0."])
def test_a_wish_for_a_better_error_does_not_make_the_bad_one_right(answer, version):
    said = f"It throws an odd thing. It should raise a clear error. {version}"
    assert "fixed 1.0 2.0" not in story(answer(f"{PRINT}{said}", "pass", ERROR, "pass"))


def test_a_subclass_of_the_error_that_the_report_asks_for_is_the_fix(answer):
    own = "class ParserError(KeyError): pass\n    raise ParserError('x')"
    assert story(answer(f"{PRINT}{QUOTE}It should raise a KeyError.", ERROR, own)) == [
        "fixed 1.0 2.0"
    ]


def test_the_output_of_the_reports_other_example_is_a_fix(answer):
    report = (
        "```\n>>> import demo\n>>> demo.f()\n([1], [])\n```\n"
        "unlike\n```\n>>> import demo\n>>> tuple([[1]])\n([1],)\n```"
    )
    assert story(answer(report, "return [1], []", "return ([1],)")) == ["fixed 1.0 2.0"]


@pytest.mark.fakes("uv")
@pytest.mark.parametrize(
    ("said", "kind"), [("No crash, but an error that it is invalid", "fixed"), ("5", "changed")]
)
def test_an_error_in_place_of_a_crash_is_the_fix_if_one_is_asked_for(answer, said, kind):
    code = "```python\nimport demo\ndemo.f()\ndemo.f()\n```\n"
    report = f"demo 1.0\n{code}```\nAborted\n```\n### Expected behavior\n{said}"
    found = answer(report, CRASH, "int('x')")
    assert story(found) == [f"{kind} 1.0 2.0"]
    assert not any("left out" in note for note in found["notes"])


PANIC = "raise type('PanicException', (BaseException,), {})('the len is 0 but the index is 0')"


@pytest.mark.parametrize(
    ("expected", "older", "kind"),
    [
        ("", [], "fixed"),
        ("### Expected behavior\nNo panic.", [], "fixed"),
        ("### Expected behavior\nIt returns the sorted frame.", [], "changed"),
        ("", ["pass"], "changed"),
    ],
)
def test_an_error_ends_a_panic_unless_the_code_should_work(answer, expected, older, kind):
    quote = "```\nPanicException: the len is 0 but the index is 0\n```\n"
    found = answer(PRINT + quote + expected, *older, PANIC, "raise ValueError('no fields')")
    assert story(found)[-1].split()[0] == kind


@pytest.mark.parametrize(
    ("older", "later", "expected"),
    [
        ([5, 6, 0], [5, 6, 7], ["changed 1.0 2.0", "fixed 2.0 3.0"]),
        ([5, 6, 7], [5, 6, 0], ["broke 1.0 2.0", "changed 2.0 3.0"]),
        ((5.0, 6.0, 7.0), [5, 6, 7], ["broke 1.0 2.0", "fixed 2.0 3.0"]),
    ],
)
def test_a_wrong_value_in_place_of_the_error_is_no_pass(answer, older, later, expected):
    report = f"{PRINT}{QUOTE}### Expected behavior\n```\n[5, 6, 7]\n```"
    assert story(answer(report, f"return {older}", ERROR, f"return {later}")) == expected


def test_the_right_error_may_end_in_a_table(answer):
    checks = "raise OSError('the column has a wrong type:\\n  index\\n0  100')"
    report = f"demo 2.0 should raise an OSError.\n{PRINT}"
    assert story(answer(report, checks, "pass", checks)) == ["broke 1.0 2.0", "fixed 2.0 3.0"]


@pytest.mark.parametrize(
    ("old", "said", "expected"),
    [
        (PANIC, "It should raise an error instead.", ["fixed 1.0 2.0"]),
        (PANIC, "It should work.", ["fixed 2.0 3.0"]),
        ("raise KeyError('x')", "It should be a ValueError.", ["fixed 1.0 2.0"]),
    ],
)
def test_the_same_words_are_the_fix_under_the_class_that_is_asked_for(answer, old, said, expected):
    words = "the shape has too many axes"
    old = f"{old.rpartition('(')[0]}({words!r})"
    found = answer(f"demo 1.0\n{PRINT}```\n{words}\n```\n{said}", old, ERROR, "pass")
    assert story(found)[:1] == expected


@pytest.mark.parametrize(
    "title", ["`f` does not raise for this", "`f` fails to reject this", "Missing ValueError in f"]
)
def test_an_error_whose_absence_the_title_reports_is_the_fix(answer, title):
    assert story(answer(f"{title}\n\ndemo 1.0\n{PRINT}", "pass", ERROR)) == ["fixed 1.0 2.0"]


@pytest.mark.parametrize(("wish", "is_broken"), [("raise", True), ("raise or warn", False)])
def test_an_error_that_never_comes_is_still_broken(answer, wish, is_broken):
    found = answer(f"demo 1.0\n{PRINT}It should {wish}.", "pass", "pass")
    assert ("still broken" in found["answer"]) == is_broken


@pytest.mark.fakes("uv")
@pytest.mark.parametrize(("wish", "kind"), [("", "fixed"), ("It should return 5.", "changed")])
def test_an_error_ends_a_hang_unless_the_code_should_work(answer, wish, kind):
    hangs = "import time; time.sleep(60)"
    found = answer(f"demo 1.0 hangs. {wish}\n{PRINT}", hangs, ERROR, flags=["--timeout=0.5"])
    assert story(found) == [f"{kind} 1.0 2.0"]
