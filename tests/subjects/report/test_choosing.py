"""Which of several scripts is run."""

import pytest

from tests.support.project import story
from tests.support.reports import ERROR, PRINT, QUOTE, printing

pytestmark = pytest.mark.fakes("uv", "python")


@pytest.mark.fakes("uv")
def test_a_script_that_writes_the_next_ones_input_runs_first(answer):
    first = "import demo\nopen('out.txt', 'w').write(demo.f())"
    second = "import demo\nif open('out.txt').read() == 'b': raise ValueError('the shape has too many axes')"
    found = answer(f"```\n{first}\n```\nThen:\n```\n{second}\n```\n{QUOTE}", *printing(*"ab"))
    assert story(found) == ["broke 1.0 2.0"]


def test_of_scripts_that_fit_nothing_the_one_that_changes_is_taken(answer):
    found = answer(f"```\nimport demo\nprint(len([demo]))\n```\nor\n{PRINT}", *printing(1, 2))
    assert "from 1 to 2" in found["answer"]


def test_an_example_that_fails_alike_everywhere_may_be_the_control(answer):
    control = "```python\nimport demo\nint('x')  # ValueError: invalid literal for int() with base 10\n```\n"
    bug = "```python\nimport demo\ndemo.f()  # ValueError: the shape has too many axes\n```"
    assert story(answer(control + bug, ERROR, "pass")) == ["fixed 1.0 2.0"]


def test_of_two_shown_outputs_the_one_that_never_changes_is_the_control(answer):
    control = "```\n>>> import demo\n>>> print('all is well here')\nall is well here\n```"
    found = answer(f"{PRINT}is odd, unlike\n{control}", *printing(1, 2))
    assert "from 1 to 2" in found["answer"]


def test_two_examples_of_one_error_are_no_choice(answer):
    example = "```python\nimport demo\nint('{0}')  # ValueError: invalid literal for int() with base 10: '{0}'\n```\n"
    found = answer(example.format("E") + example.format("G"), "pass", "pass")
    assert "still broken" in found["answer"]


def test_two_examples_with_one_history_are_no_choice(answer):
    other = "```python\nimport demo\nprint([demo.f()])\n```\n"
    found = answer(f"demo 1.0 works, but demo 2.0 does not.\n{PRINT}{other}", *printing(1, 2))
    assert story(found) == ["broke 1.0 2.0"]


def test_of_two_examples_that_fit_the_one_in_the_title_is_taken(answer):
    shown = "```\n>>> import demo\n>>> {}\n{}\n```\n".format
    report = f"{shown('abs(demo.f()) + 1', 2.5)}It is less than\n{shown('demo.f() * 2', 3.0)}"
    found = answer(f"A wrong result of `demo.f() * 2`\n\n{report}", *printing(1.5, 1.5))
    assert any(note.endswith("prints: 3.0") for note in found["notes"])


def test_a_script_that_never_changes_may_be_the_control_of_one_that_never_runs(answer, project):
    never = "```python\nimport demo\nprint(demo.g())\n```\nThen I tried\n"
    with pytest.raises(AssertionError, match="choose one with --block"):
        answer(f"{never}{PRINT}```\nsum: [0, 0]\n```", *printing("sum: [0, 0]", "sum: [0, 0]"))


def test_of_two_examples_that_fail_alike_the_first_is_taken(project, index):
    for version, first, second in (
        ("1.0", ERROR, ERROR),
        ("2.0", "pass", ERROR),
        ("3.0", "pass", "pass"),
    ):
        index.add("demo", version, f"def f(): {first}\ndef g(): {second}")
    report = f"demo 1.0 crashes.\n{PRINT}So does this:\n{PRINT.replace('.f(', '.g(')}"
    project.write("issue.md", report)
    assert story(project.answer("--package=demo", repro="issue.md")) == ["fixed 1.0 2.0"]


def test_a_control_does_not_change_merely_because_old_releases_cannot_run_it(answer):
    control = "```python\nimport demo\ndemo.f()\nprint([1, 2, 3])\n# [1, 2, 3]\n```"
    found = answer(f"{PRINT}I checked this:\n{control}", ERROR, *printing("a", "a"))
    assert "still broken" not in found["answer"]
