"""The forms in which people post code."""

import pytest

from tests.support.project import story
from tests.support.reports import CELL, ERROR, QUOTE, printing

pytestmark = pytest.mark.fakes("uv", "python")


def test_a_console_that_shows_only_its_outputs_is_a_transcript(answer):
    report = "demo 2.0\n```\nimport demo\ndemo.f()\nOut[4]: 3\n```\nIt should be 5."
    assert story(answer(report, *printing(5, 3))) == ["broke 1.0 2.0"]


@pytest.mark.parametrize(
    "code",
    [
        "```\n     import demo\n     x = 1\n    demo.f()\n```",
        "`import demo\n\n\\# a comment\ndemo.f()\n`",
        "If I do `import demo; demo.f()`, I get:",
    ],
)
def test_code_in_loose_markdown_runs(answer, code):
    assert story(answer(f"{code}\n\n{QUOTE}", "pass", ERROR)) == ["broke 1.0 2.0"]


def test_a_session_goes_on_after_an_error_in_an_earlier_block(answer):
    control = "```\n>>> import demo\n>>> d = demo\n>>> int('x')\nValueError: invalid literal for int()\n```\n"
    bug = "```\n>>> d.f()\nValueError: the shape has too many axes\n```"
    assert story(answer(control + bug, ERROR, "pass")) == ["fixed 1.0 2.0"]


@pytest.mark.parametrize("marker", ["", ">>> ", "-> "])
def test_output_may_be_pasted_into_the_code(answer, marker):
    report = f"```\nimport demo\nprint(demo.f())\n{marker}<b>one two</i>\n```"
    found = answer(report, *printing("<b>one two</b>", "<b>one two</i>", "<b>one two</b>"))
    assert story(found) == ["broke 1.0 2.0", "fixed 2.0 3.0"]


def test_a_call_inside_a_sentence_is_run(answer):
    found = answer("`demo.f()` returns 3, but should be 5.", *printing(3, 5))
    assert story(found) == ["fixed 1.0 2.0"]


def test_a_call_inside_a_sentence_may_lack_its_setup(answer):
    found = answer("In strict mode, `demo.f()` returns 3.", *printing(3, 3))
    assert "cannot tell" in found["answer"]


def test_a_last_bracket_that_was_not_copied_is_added(answer):
    found = answer(">>> import demo\n>>> abs(demo.f()\n3\n\nIt should be 5.", *printing(3, 5))
    assert story(found) == ["fixed 1.0 2.0"] and "added a last parenthesis" in found["notes"]


def test_html_inside_unfenced_code_and_output_is_kept(answer):
    report = "<pre>\nimport demo\nprint('<p>' + demo.f())\n</pre>\nIt prints '<p>b</p>' now."
    found = answer(report, *printing("a</p>", "b</p>", "a</p>"))
    assert story(found) == ["broke 1.0 2.0", "fixed 2.0 3.0"]


@pytest.mark.parametrize(
    ("pasted", "wrong"),
    [
        ("'a b/] c'", "'a b/] c'"),
        ("Failure(at=1)", "Failure(at=1)"),
        ("\noutput:\nit's 3", "it's 3"),
    ],
)
def test_pasted_output_may_look_like_code(answer, pasted, wrong):
    report = f"```\nimport demo\nprint(demo.f())\n{pasted}\n```"
    assert story(answer(report, *printing("fine 1", wrong, "fine 1"))) == [
        "broke 1.0 2.0",
        "fixed 2.0 3.0",
    ]


def test_a_last_parenthesis_may_be_lost(answer):
    found = answer(f"```python\nimport demo\nprint(demo.f()\n```\n{QUOTE}", "pass", ERROR)
    assert story(found) == ["broke 1.0 2.0"] and "added a last parenthesis" in found["notes"]


def test_an_import_that_fails_is_a_script(answer):
    setup = "```\n>>> import sys; print(sys.version)\n3.8.10\n```"
    error = "Traceback (most recent call last):\nImportError: cannot import name 'f' from 'demo'"
    setup += "\n### Expected\n```\n>>> from demo import f\n```\n### Actual"
    found = answer(f"{setup}\n```\n>>> from demo import f\n{error}\n```", "pass", "pass\ndel f")
    assert story(found) == ["broke 1.0 2.0"]


def test_a_prompt_may_show_the_editing_mode(answer):
    session = "```\n(ins)>>> import demo\n(ins)>>> demo.f()\n3\n```\nIt should be 4."
    assert story(answer(session, *printing(3, 4))) == ["fixed 1.0 2.0"]


@pytest.mark.parametrize("fence", ["```\n", ""])
def test_the_only_code_may_be_in_the_traceback(answer, fence):
    cell = f"{CELL}      1 call = (\n      2     demo.f\n      3 )\n      4 \n----> 5 call()\n"
    report = f"{fence}{cell}\nValueError: the shape has too many axes\n{fence}"
    assert story(answer(report, "pass", ERROR)) == ["broke 1.0 2.0"]


def test_python_may_be_run_after_another_command(answer):
    session = '```\nmamba install six --yes && python -c "import demo; demo.f()"\n```\n'
    assert story(answer(session + QUOTE, "pass", ERROR)) == ["broke 1.0 2.0"]


def test_a_call_inside_a_sentence_needs_no_backticks(answer):
    found = answer("In my hands demo.f() should be 5, but gives 3.", *printing(3, 5))
    assert story(found) == ["fixed 1.0 2.0"]


@pytest.mark.parametrize("prompt", [">>>", "In [1]:  "])
def test_a_prompt_may_be_followed_by_any_space(answer, prompt):
    report = f"```\n{prompt}import demo\n{prompt}demo.f()\n```\n{QUOTE}"
    assert story(answer(report, "pass", ERROR)) == ["broke 1.0 2.0"]


def test_a_later_block_may_use_the_names_of_a_star_import(answer):
    report = f"```python\nfrom demo import *\nx = 1\n```\nbut\n```python\ny = f()\n```\n{QUOTE}"
    assert story(answer(report, "pass", ERROR)) == ["broke 1.0 2.0"]


def test_a_script_may_be_fenced_as_another_language(answer):
    report = f"```ruby\nimport demo\ndemo.f()\n```\n{QUOTE}"
    assert story(answer(report, "pass", ERROR)) == ["broke 1.0 2.0"]


@pytest.mark.parametrize(
    "code",
    [">>> import demo\n>>> demo.f()\n.../lib/demo.py", "import demo\ndemo.f()\n/lib/demo.py"],
)
def test_a_warning_may_follow_the_code_with_its_path(answer, code):
    report = f"A needless warning\n```\n{code}:4: RuntimeWarning: invalid value in this sum\n```"
    warns = "import warnings; warnings.warn('invalid value in this sum', RuntimeWarning)"
    assert story(answer(report, "pass", warns)) == ["broke 1.0 2.0"]
