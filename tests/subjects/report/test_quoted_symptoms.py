"""A bug whose error, crash, warning or hang the report quotes."""

import pytest

from tests.support.project import story
from tests.support.reports import ERROR, PRINT, QUOTE

pytestmark = pytest.mark.fakes("uv", "python")


@pytest.mark.parametrize(
    "call",
    [
        "import traceback\ntry: demo.f()\nexcept Exception: traceback.print_exc()",
        "import logging\ntry: demo.f()\nexcept Exception: logging.exception('oh')",
        "try: demo.f()\nexcept Exception: pass",
        "import threading\nthreading.Thread(target=demo.f).start()",
        "import os, sys\nos.system(sys.executable + ' -c \"import demo; demo.f()\"')",
        "import asyncio\nasync def g(): demo.f()\nasync def main():\n"
        "    asyncio.create_task(g())\n    await asyncio.sleep(0.01)\nasyncio.run(main())",
    ],
)
@pytest.mark.fakes("uv")
def test_the_error_counts_wherever_it_is_raised(answer, call):
    found = answer(f"```python\nimport demo\n{call}\n```\n{QUOTE}", "pass", ERROR)
    assert story(found) == ["broke 1.0 2.0"]


def test_an_error_is_known_by_its_distinctive_text(answer):
    reworded = (
        f"raise TypeError('{'In some long place: ' * 12}Op(f) says the shape has too many axes')"
    )
    report = f"{PRINT}```\nValueError: f says the shape has too many axes\n```"
    found = answer(report, "raise KeyError('no')", reworded, "pass")
    assert story(found)[-1] == "fixed 2.0 3.0"
    assert "the shape has too many axes" in found["transitions"][-1]["summary"]


def test_errors_that_only_begin_alike_are_not_the_same(answer):
    start = "status code returned while running"
    other = f"raise OSError('{start} Add: its two inputs cannot be broadcast to one common shape')"
    report = (
        f"{PRINT}```\nOSError: {start} Pad: a negative amount is never allowed in this mode\n```"
    )
    assert "bug" not in [each["verdict"] for each in answer(report, other, "pass")["releases"]]


def test_a_quoted_error_that_never_comes_is_no_pass(answer):
    assert "cannot tell" in answer(f"{PRINT}{QUOTE}", "pass", "pass", code=1)["answer"]


def test_a_warning_in_other_words_is_no_pass(answer):
    ending = "should return a frame to follow the output API"
    old, new = (f"import warnings; warnings.warn('{start} {ending}')" for start in ("It", "Now f"))
    report = f"demo 3.0 warns.\n{PRINT}```\nUserWarning: Now f {ending}\n```"
    assert story(answer(report, "pass", old, new)) == ["broke 1.0 2.0"]


def test_a_traceback_that_is_cut_short_still_tells_the_failure(answer):
    cut = '```\nTraceback (most recent call last):\n  File "/x/demo/__init__.py", line 2, in f\n```'
    assert story(answer(f"{PRINT}{cut}", ERROR, "pass")) == ["fixed 1.0 2.0"]


def test_a_warning_in_the_words_of_the_error_is_not_the_error(answer):
    warns = "import warnings; warnings.warn('the shape has too many axes')"
    assert story(answer(f"{PRINT}{QUOTE}", "pass", warns, ERROR)) == ["broke 2.0 3.0"]


@pytest.mark.parametrize("wording", ["Aborted", "zsh: abort python a.py", "Abort trap: 6"])
def test_a_crash_in_a_shells_words(answer, wording):
    report = f"```\nimport demo\ndemo.f()\nprint('not aborted')\n```\n```\n{wording}\n```"
    assert story(answer(report, "import os; os.abort()", "pass")) == ["fixed 1.0 2.0"]


def test_a_failed_check_is_not_the_bug_of_a_traceback_that_no_run_gives(answer):
    log = 'Traceback (most recent call last):\n  File "demo/core.py", line 8, in load\n'
    found = answer(f"```python\nimport demo\nassert demo.f()\n```\n```\n{log}```", "pass", "pass")
    assert "cannot tell" in found["answer"]


@pytest.mark.parametrize(
    ("older", "first"),
    [("shape has too many axes", "1.0 2.0"), ("the shape has too many", "1.0 3.0")],
)
def test_an_older_error_is_the_same_if_it_only_lacks_some_words(answer, older, first):
    found = answer(f"demo 3.0\n{PRINT}{QUOTE}", "pass", f"raise ValueError({older!r})", ERROR)
    assert story(found) == [f"broke {first}"]


@pytest.mark.fakes("uv")
@pytest.mark.parametrize("quote", ["", QUOTE])
def test_an_error_that_the_script_catches_is_the_bug_and_another_is_no_pass(answer, quote):
    code = "import demo\ntry: print(demo.f())\nexcept Exception as e: print('oh:', e)"
    found = answer(
        f"demo 1.0 throws here.\n```python\n{code}\n```\n{quote}",
        ERROR,
        "raise KeyError(1)",
        "pass",
    )
    assert story(found) == ["fixed 1.0 3.0"]


def test_the_failure_that_fits_a_cut_traceback_best_is_the_bug(answer):
    cut = "ValueError  Traceback (most recent call last)\n" + "".join(
        f"/x/demo/__init__.py in {name}()\n" for name in "fg"
    )
    deep = f"def g(): {ERROR}\n    g()"
    found = answer(f"{PRINT}```\n{cut}```", deep, "pass", "raise KeyError(1)")
    assert story(found) == ["fixed 1.0 2.0", "changed 2.0 3.0"]


@pytest.mark.parametrize(("body", "kind"), [("1.5 < 'a'", "fixed"), ("1 < 'a'", "changed")])
def test_an_error_that_python_has_reworded_is_known_by_its_operands(answer, body, kind):
    report = f"{PRINT}```\nTypeError: unorderable types: float() < str()\n```"
    assert story(answer(report, body, "pass")) == [f"{kind} 1.0 2.0"]


@pytest.mark.fakes("uv")
def test_a_hang_is_a_bug(answer):
    hangs = "import time; time.sleep(60)"
    found = answer(f"It hangs.\n{PRINT}", "pass", hangs, flags=["--timeout=1"])
    assert story(found) == ["broke 1.0 2.0"]


def test_a_warning_beside_a_wrong_value_is_not_the_bug(answer):
    warns = "import warnings; warnings.warn('strings will be parsed in a new way'); return "
    shown = ">>> import demo\n>>> demo.f()\nUserWarning: strings will be parsed in a new way\n52\n"
    report = (
        f"Seconds are off\n\n```\n{shown}```\nThe value is wrong on demo 2.0. Ignore the warning."
    )
    found = answer(report, "return 15", f"{warns}52", f"{warns}15")
    assert story(found) == ["broke 1.0 2.0", "fixed 2.0 3.0"]


def test_a_caught_error_is_the_bug_in_whatever_words_go_on(answer):
    script = "```python\nimport demo\ntry: demo.f()\nexcept Exception as e: print(e)\n```"
    failing = (f"raise OSError('a broken invariant\\non line {line}')" for line in (7, 8, 9))
    found = answer(f"Good on demo 1.0, bad on demo 3.0.\n{script}", "pass", *failing, "pass")
    assert story(found) == ["broke 1.0 2.0", "fixed 4.0 5.0"]


def test_a_quoted_error_that_the_first_run_misses_is_tried_again(answer, tmp_path):
    counter = f"f = open({str(tmp_path / 'runs')!r}, 'a'); n = f.tell(); f.write('x'); f.close()"
    flaky = f"{counter}\n    if n % 2: {ERROR}"
    found = answer(f"It worked in demo 1.0.\n{PRINT}{QUOTE}", "pass", flaky, flags=["--no-sandbox"])
    assert story(found) == ["broke 1.0 2.0"]


@pytest.mark.parametrize("quoted", ["the shape has...", "the `shape` has too many axes"])
def test_an_error_in_a_code_span_ends_with_the_span(answer, quoted):
    failing = f"raise ValueError({quoted.replace('...', ' too many axes')!r})"
    found = answer(f"# `ValueError: {quoted}` when `x` is passed to `f`\n{PRINT}", "pass", failing)
    assert story(found) == ["broke 1.0 2.0"]


@pytest.mark.parametrize(
    ("kind", "said"), [("ValueError", "still broken"), ("OSError", "cannot tell")]
)
def test_a_traceback_that_is_cut_short_still_names_the_class(answer, kind, said):
    cut = f"```\n{kind}      Traceback (most recent call last)\n/lib/pretty.py in pretty(self)\n```"
    assert said in answer(PRINT + cut, ERROR, ERROR)["answer"]


def test_an_error_is_the_same_in_other_capitals(answer):
    found = answer(PRINT + QUOTE, "pass", ERROR.replace("shape", "Shape"), ERROR)
    assert story(found) == ["broke 1.0 2.0"]


@pytest.mark.parametrize("end", ["", "KeyboardInterrupt\n"])
def test_an_interrupted_run_is_a_hang(project, index, end):
    index.add("demo", "1.0", "def f(): pass")
    session = f">>> import demo\n>>> demo.f()\n^CTraceback (most recent call last):\n{end}"
    project.write("issue.md", f"```\npip install demo\n```\n```\n{session}```")
    assert any(
        "speaks of a hang" in n for n in project.answer(repro="issue.md", code=None)["notes"]
    )


def test_the_numbers_in_an_error_may_be_padded(answer):
    error = "raise ValueError('these axes are not all equal: [{}]')"
    report = f"{PRINT}```\nValueError: these axes are not all equal: [5, 7]\n```"
    found = answer(report, "pass", error.format(" 5, 12"), error.format("12,  5"), "pass")
    assert story(found) == ["broke 1.0 2.0", "fixed 3.0 4.0"]


def test_the_words_of_an_errors_message_do_not_make_it_an_expected_error(answer):
    report = f"{PRINT}// ValueError: the size must be known before the call"
    found = answer(report, "raise ValueError('no size has been given to it')", "pass")
    assert "broke 1.0 2.0" not in story(found)


def test_an_error_that_ends_with_a_reported_regression_may_be_the_right_behaviour(answer):
    report = f"Any shape is taken since 2.0\nVersion 1.0 gave this:\n{PRINT}{QUOTE}"
    found = answer(report, ERROR, "pass", ERROR)
    assert "cannot tell" in found["answer"]
    assert not any(each.startswith(("fixed", "broke")) for each in story(found))


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        ("'a'.extend(1)", "fixed 2.0 3.0"),
        ("None.size", "fixed 1.0 3.0"),
        ("raise AttributeError(\"'str' object has no attribute 'size'\")", "fixed 1.0 3.0"),
    ],
)
def test_tripping_over_the_same_thing_in_the_same_place_is_the_same_bug(answer, between, expected):
    report = f"{PRINT}```\nAttributeError: 'str' object has no attribute 'append'\n```"
    assert expected in story(answer(report, "'a'.append(1)", between, "pass"))


def test_a_release_that_cannot_be_imported_amid_the_bug_is_not_the_headline(project, index):
    for version in "1.0", "2.0", "3.0":
        index.add("demo", version, "1 / 0" if version == "2.0" else f"def f(): {ERROR}")
    project.write("issue.md", f"demo 3.0\n{PRINT}{QUOTE}")
    assert project.answer(repro="issue.md", code=1)["answer"].endswith(
        "still broken: fails in every run, on 2 of 3 demo releases (1.0 to 3.0); "
        "the others fail for another reason"
    )
