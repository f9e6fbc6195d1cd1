"""A bug that shows only in what the script prints."""

import pytest

from tests.support.project import story
from tests.support.reports import PRINT, QUOTE, printing

pytestmark = pytest.mark.fakes("uv", "python")


@pytest.mark.parametrize(
    ("said", "values", "expected"),
    [
        ("Good on demo 1.0, bad on demo 2.0.", "aba", ["broke 1.0 2.0", "fixed 2.0 3.0"]),
        ("demo 3.0 is fine, but demo 2.0 is not.", "bba", ["fixed 2.0 3.0"]),
        ("demo 2.0 returns a mess.", "aba", ["broke 1.0 2.0", "fixed 2.0 3.0"]),
        ("It used to work. I have demo 2.0.", "abb", ["broke 1.0 2.0"]),
        ("It appeared in demo 2.0.", "abb", ["broke 1.0 2.0"]),
        ("It gives 3, but should be 5.", [3, 3, 5], ["fixed 2.0 3.0"]),
        ("It gives 3 rather than 5.", [3, 3, 5], ["fixed 2.0 3.0"]),
        ("I expect 5 instead of 3.", [5, 3, 4], ["broke 1.0 2.0", "changed 2.0 3.0"]),
        ("demo 2.0\n```\nFalse\n```", [False, False, True], ["fixed 2.0 3.0"]),
        (
            "demo 2.0\n```\nmax diff: 3.2512\n```",
            ["max diff: 0.0", "max diff: 3.2512", "max diff: 2.871"],
            ["broke 1.0 2.0", "changed 2.0 3.0"],
        ),
        (
            "demo 2.0 returns 0.30000000000000004, and should give 0.3",
            [0.1 + 0.2, 0.1 + 0.2, 0.3],
            ["fixed 2.0 3.0"],
        ),
        # The same values in other words may be a new repr, and not where the bug began.
        (
            "demo 2.0\n```\nIndex([1, 2])\n```",
            ["Int([1, 2])", "Index([1, 2])"],
            ["changed 1.0 2.0"],
        ),
        # What the reporter saw does not happen here, so no change can be theirs.
        (
            "A regression in demo 2.0\n```\nmax diff: 3.2\n```",
            ["max diff: 1.0", "max diff: 0.0"],
            [],
        ),
    ],
)
def test_the_output_that_the_report_describes(answer, said, values, expected):
    assert story(answer(f"{said}\n\n{PRINT}", *printing(*values))) == expected


def test_a_version_in_the_output_is_no_change(answer):
    script = "```python\nimport demo\nprint('%d.%d' % demo.version, 'match:', demo.f())\n```\n"
    found = answer(f"{script}```\n2.0 match: False\n```\ndemo 2.0", *printing(True, False, False))
    assert story(found) == ["broke 1.0 2.0"] and found["affected"] == ">=2.0"


def test_a_bare_expression_is_printed_and_a_comment_is_read(answer):
    report = "```python\nimport demo\ndemo.f()  # gives [1.], must be [8.]\n```"
    assert story(answer(report, "return [1.0]", "return [8.0]")) == ["fixed 1.0 2.0"]


def test_the_command_that_would_settle_it_does(answer, project):
    found = answer(f"Is this right?\n{PRINT}", *printing(1, 1, 2), code=1)
    assert "changes between demo 2.0 and 3.0, from 1 to 2; cannot tell" in found["answer"]
    assert any("`bisect --repro issue.md --good 2.0 --bad 3.0`" in note for note in found["notes"])
    assert story(project.answer("--good=2.0", "--bad=3.0", repro="issue.md")) == ["broke 2.0 3.0"]


def test_a_transcript_is_matched_as_a_whole(answer):
    report = ">>> import demo\n>>> 1 == 1\nTrue\n>>> demo.f()\nFalse\n"
    assert story(answer(report, *printing(True, False, True))) == ["broke 1.0 2.0", "fixed 2.0 3.0"]


def test_a_table_in_the_wrong_order(answer):
    wrong, right, other = "a 2\nb 1\nc 3", "b 1\na 2\nc 3", "c 3\nb 1\na 2"
    report = f"{PRINT}gives\n```\n{wrong}\n```\n### Expected\n```\n{right}\n```"
    found = answer(report, *printing(wrong, right, other))
    assert story(found) == ["fixed 1.0 2.0", "changed 2.0 3.0"]


def test_a_block_that_shows_only_part_of_the_output(answer):
    wrong, right = "[\n  true,\n  true\n]", "[\n  false,\n  true\n]"
    report = f"demo-1.0\n{PRINT}produces\n```\n{wrong}\n```\nIt should be\n```\n{right}\n```"
    found = answer(report, *printing(f"<Array>\n{wrong}", f"<Array>\n{right}"))
    assert story(found) == ["fixed 1.0 2.0"]


def test_new_brackets_in_a_right_line_are_not_where_the_bug_began(answer):
    report = f"demo 2.0\n{PRINT}```\n0\n2*(g(x, 1))\n```\nExpected:\nNot that, since 0 is wrong."
    found = answer(report, *printing("0\n2*g(x, 1)", "0\n2*(g(x, 1))", "2.5*x\n2*(g(x, 1))"))
    assert story(found) == ["changed 2.0 3.0"]


def test_the_release_that_began_to_print_the_bug_is_the_headline(answer):
    found = answer(f"{PRINT}On demo 2.0 it gives:\n```\nlost\n```", *printing("kept", "lost"))
    assert (
        "changed between demo 1.0 and 2.0, from printing kept to printing lost" in found["answer"]
    )


def test_a_missing_space_can_be_the_bug(answer):
    shown = "```\n>>> import demo\n>>> demo.f()\n'SELECT 1{}AS foo'\n```\n".format
    report = f"demo 1.0\n{shown('')}## Expected\n{shown(' ')}"
    assert story(answer(report, *printing("SELECT 1AS foo", "SELECT 1 AS foo"))) == [
        "fixed 1.0 2.0"
    ]


@pytest.mark.parametrize(
    ("heading", "expected"), [("What did you expect to happen?", ["fixed 1.0 2.0"]), ("Hm", [])]
)
def test_of_two_shown_outputs_the_expected_one_is_never_the_bug(answer, heading, expected):
    report = (
        f"### {heading}\n9 hours\n### What happened?\n8 hours and 60 minutes\n### Code\n{PRINT}"
    )
    assert story(answer(report, *printing("8 hours and 60 minutes", "9 hours"))) == expected


def test_an_older_value_that_is_not_the_expected_one_is_no_pass(answer):
    report = f"{PRINT}On demo 2.0 it gives 3, but should be 5."
    assert story(answer(report, *printing(4, 3))) == ["changed 1.0 2.0"]


def test_shown_lines_that_every_release_prints_are_not_the_bug_if_others_change(answer):
    found = answer(f"{PRINT}```\nstarting up\n```", *printing("starting up\n1", "starting up\n2"))
    assert "still broken" not in found["answer"] and "from 1 to 2" in found["answer"]


def test_last_digits_that_happen_to_match_are_not_the_bug(answer):
    report = f"{PRINT}Output:\n```\nunion area 127.931\nother area 255.86224744091012\n```"
    outputs = (f"union area 127.931\nother area 255.8622474409101{last}" for last in "522")
    found = answer(report, *printing(*outputs))
    assert "still broken: fails in every run, on 3 of 3" in found["answer"]


def test_a_control_is_not_the_bug_while_another_commented_value_is_missing(answer):
    code = "import demo\nprint(3)  # prints 3\nprint(demo.f())  # prints 2"
    assert "cannot tell" in answer(f"```python\n{code}\n```", *printing(3, 3))["answer"]


def test_a_value_in_a_python_block_is_output(answer):
    shown = "It gives\n```python\narray([1, 2])\n```\nExpected:\n```python\narray([1, 3])\n```"
    found = answer(f"{PRINT}{shown}", *printing("array([1, 2])", "array([1, 3])"))
    assert story(found) == ["fixed 1.0 2.0"]


@pytest.mark.parametrize(
    ("said", "values"),
    [("It returns None, but should be 5.", [None, 5]), ("It gives 5. I expect None.", [5, None])],
)
def test_none_is_a_value(answer, said, values):
    found = answer(f"```\nimport demo\ndemo.f()\n```\n{said}", *printing(*values))
    assert story(found) == ["fixed 1.0 2.0"]


def test_versions_and_outputs_that_disagree_give_no_firm_answer(answer):
    said = "Good on demo 2.0, bad on demo 1.0. It gives 3, but should be 5."
    found = answer(f"{said}\n{PRINT}", *printing(5, 3))
    assert not story(found) and "cannot tell" in found["answer"]


def test_it_is_no_news_that_old_releases_lack_what_a_script_prints(answer):
    found = answer(PRINT, "pass\ndel f", "return 3", "return 3")
    assert found["answer"].startswith("issue: cannot tell: it runs on 2 of 3 demo releases")


def test_the_expected_value_may_be_a_part_of_the_line(answer):
    wrong, right = (f"<Array {value} type='2 * var'>" for value in ([[4, 6], []], [[], [4, 6]]))
    report = f"{PRINT}```\n{wrong}\n```\nI expected to get `[[], [4, 6]]`."
    assert story(answer(report, *printing(wrong, right))) == ["fixed 1.0 2.0"]


def test_an_older_output_is_not_right_where_the_report_names_another(answer):
    said = f"A regression: good on demo 1.0, bad on demo 3.0.\n{PRINT}"
    assert story(answer(said, *printing(5, 6, 7))) == ["broke 1.0 3.0"]


def test_a_string_is_known_by_its_repr(answer):
    report = "```python\nimport demo\ndemo.f()\n```\nOutput: `C/C=C\\Br`"
    assert "still broken" in answer(report, *printing("C/C=C\\Br", "C/C=C\\Br"))["answer"]


@pytest.mark.parametrize(("old", "new", "firm"), [(1.0, 1 - 2e-16, True), (1 - 2e-16, 1.0, False)])
def test_outputs_that_are_given_to_the_wrong_releases_give_no_firm_answer(answer, old, new, firm):
    said = f"It works in demo 1.0.\n{PRINT}\ndemo 1.0: `size 1.0`\ndemo 2.0: `size {1 - 2e-16}`\n"
    found = answer(said, *printing(f"size {old}", f"size {new}"))
    assert ("broke 1.0 2.0" in story(found)) == firm


def test_a_v_before_the_version_is_no_change(answer):
    script = "```python\nimport demo\nprint(demo.f() + '%d.%d' % demo.version)\n```\n"
    assert "changes" not in answer(script, *printing("v", ""))["answer"]


NAN = float("nan")
PAIR = "```python\nimport demo\na, b = demo.f()\nprint('eager', a)\nprint('lazy', b)\n```\n"


def returning(*values):
    return [f"nan = float('nan'); return {value!r}" for value in values]


@pytest.mark.parametrize(
    ("said", "values", "expected"),
    [
        ("It should be 5.", [3, 3, 5], ["fixed 2.0 3.0"]),
        ("It should be 5.", [5, 3, 3], ["broke 1.0 2.0"]),
        ("It should be 5.", [3, 5, 4], []),
        ("This worked in demo 1.0.", [5, 3, 3], ["broke 1.0 2.0"]),
        ("I have demo 2.0.", [False, False, True], ["fixed 2.0 3.0"]),
        ("Is this right?", [False, False, True], []),
        (
            "f returns NaN for zero",
            [[0.0, 0.0], [NAN, NAN], [1.0, 1.0]],
            ["broke 1.0 2.0", "fixed 2.0 3.0"],
        ),
        ("f returns NaN. It should be 5.", [NAN, 4.0, 5.0], ["fixed 1.0 3.0"]),
        ("f returns 0 instead of NaN", [0.0, 0.0, NAN], ["fixed 2.0 3.0"]),
        ("f does not return NaN for zero", [0.0, 0.0, NAN], []),
        ("f gives a wrong result with NaN input", [0.0, 0.0, NAN], []),
    ],
)
def test_an_output_that_is_not_shown_is_wrong_where_another_is_right(
    answer, said, values, expected
):
    assert story(answer(f"{said}\n\n{PRINT}", *returning(*values))) == expected


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("The two should be the same.", ["fixed 2.0 3.0"]),
        ("Lazy and eager are inconsistent", ["fixed 2.0 3.0"]),
        ("It gives\n```\neager 3\nlazy 4\n```", ["fixed 2.0 3.0"]),
        ("They are not inconsistent enough. They should be different.", []),
        ("Different seeds give the same numbers", []),
    ],
)
def test_two_results_that_should_agree(answer, said, expected):
    assert story(answer(f"{said}\n\n{PAIR}", *printing((3, 4), (3, 4), (3, 3)))) == expected


@pytest.mark.parametrize(("value", "is_broken"), [(3, True), (0.33, False), (1 / 3, False)])
def test_a_value_that_is_never_the_expected_one_is_still_broken(answer, value, is_broken):
    found = answer(f"demo 1.0\n{PRINT}It should be 0.33.", *printing(value, value))
    assert ("still broken" in found["answer"]) == is_broken


def test_no_output_stands_for_a_quoted_error_on_an_unknown_release(answer):
    assert not story(answer(f"This worked in demo 1.0.\n{PRINT}{QUOTE}", *printing(5, 3)))


@pytest.mark.parametrize(("value", "is_shown"), [(-1727079.2142, True), (1.5, False)])
def test_a_long_number_is_known_without_its_label(answer, value, is_shown):
    found = answer(
        f"A wrong sum\n{PRINT}Here is mine:\n\n{value}", *printing(f"Result: ({value})\n")
    )
    assert ("still broken" in found["answer"]) == is_shown
    assert not any("--fail-if-output ''" in note for note in found["notes"])


@pytest.mark.parametrize(
    ("said", "values"),
    [
        ("I would expect `[1, 2, 3]`, but I get `[1, 2, 0]` here.", [[1, 2, 0], [1, 2, 3]]),
        ("demo 1.0 should give 0 here.", ["got 9 of 0 to 9", "got 0 of 0 to 9"]),
        ("The type should be Int32.", ["Schema(a=Int64)", "Schema(a=Int32)"]),
        ("On demo 1.0 both should be equal.", ["3 4", "3 3"]),
    ],
)
def test_a_part_of_a_line_that_becomes_what_is_asked_for_is_a_fix(answer, said, values):
    assert story(answer(f"{PRINT}{said}", *printing(*values))) == ["fixed 1.0 2.0"]


def test_a_new_word_that_a_wish_merely_mentions_is_no_fix(answer):
    report = f"{PRINT}On demo 1.0 the Index should be sorted."
    assert story(answer(report, *printing("IntIndex([2, 1])", "Index([2, 1])"))) == []


def transcript(output):
    return f"```python\n>>> import demo\n>>> demo.f()\n{output}\n```\n"


def test_one_transcript_for_each_of_two_releases(answer):
    report = f"Odd\nIn demo v1.0:\n{transcript([1, 2])}In demo v.2.0:\n{transcript([1, 3])}"
    found = answer(report, *printing([1, 2], [1, 3], [1, 2]))
    assert story(found) == ["broke 1.0 2.0", "fixed 2.0 3.0"]


def test_a_value_that_no_release_gives_is_still_broken_without_a_version(answer):
    found = answer("```python\nimport demo\nprint(demo.f())  # should be 5\n```", *printing(3, 3))
    assert "still broken" in found["answer"]


@pytest.mark.parametrize("values", [["by 'a' \nin 2", "by 'a'\nin 2"], [0.1 + 0.2, 0.3]])
def test_an_output_that_changes_by_a_space_or_a_digit_is_not_still_broken(answer, values):
    found = answer(transcript(repr(values[0])), *printing(*values))
    assert "still broken" not in found["answer"]


def test_a_control_is_not_still_broken_for_an_example_that_does_not_reproduce(answer):
    control = transcript("[1, 2, 3]").replace("demo.f()", "list(range(1, 4))")
    with pytest.raises(AssertionError, match="choose one with --block"):
        answer(f"Bad shape\n{transcript([7, 8, 9])}Not so here:\n{control}", *printing([7], [7]))


def test_one_shared_line_of_a_shown_output_is_not_still_broken(answer):
    shown = "shape: 4 by 1\nits data are\n[0, 1, 0, 0]"
    now = "shape=(4, 4)\nits data are\n[[0, 1], [0, 0]]"
    found = answer(f"{PRINT}```\n{shown}\n```", *printing(now, now))
    assert "still broken" not in found["answer"]


def test_an_unquoted_output_that_comes_to_agree_with_its_control_is_fixed(answer):
    table = "rows\n| ++\n| Z{}\nrows\n| ++\n| ZY".format
    found = answer(f"A gate is ignored\ndemo 1.0\n{PRINT}", *printing(table("X"), table("Y")))
    assert story(found) == ["fixed 1.0 2.0"]


def test_a_last_digit_that_comes_to_agree_with_its_control_is_fixed(answer):
    report = "```\n>>> import demo\n>>> 9 / 5\n1.8\n>>> demo.f()\n1.7999999999999998\n```\n"
    other = "Indeed:\n```\n>>> import demo\n>>> [1, 2]\n[1, 2]\n```"
    assert story(answer(report + other, *printing(1.7999999999999998, 1.8))) == ["fixed 1.0 2.0"]


def test_an_output_that_nothing_judges_is_not_shown_as_a_pass(answer, project):
    answer(f"Something is odd\n{PRINT}", *printing("a", "b"))
    shown = project.bisect("--repro", "issue.md", code=1).stdout
    assert "1.0  ran" in shown and " pass " not in shown


@pytest.mark.parametrize(
    ("said", "unwanted"),
    [
        ("It should not return None.", None),
        ("It shouldn't be `0`.", 0),
        ("I did not expect 7.", 7),
        ("The value is 7 before the sort.", 7),
        ("It should be less than 1.", 1),
        ("The result must be > 0.", 0),
        ("I want to sum over axis 0.", 0),
        ("### Expected behavior\nNo `None`", None),
        ("The type should not be Int64.", "Int64"),
    ],
)
def test_a_value_that_a_wish_rejects_or_merely_mentions_is_not_the_right_one(
    answer, said, unwanted
):
    assert "broke 1.0 2.0" not in story(answer(f"{PRINT}{said}", *printing(unwanted, 5)))


def test_the_shown_output_is_no_control_for_a_release_that_prints_another(answer):
    found = answer(f"Odd\ndemo 1.0\n{transcript('bad')}", *printing("good", "bad"))
    assert "fixed 1.0 2.0" not in story(found)


def test_a_suggested_pattern_ends_before_an_address(answer):
    notes = answer(f"Something is odd\n{PRINT}", "return object()")["notes"]
    assert any(note.endswith("--fail-if-output '<object object at 0x'`") for note in notes)
