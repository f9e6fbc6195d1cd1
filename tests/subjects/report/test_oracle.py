"""Which behaviour a report describes. Each test gives the body of `demo.f` on every release."""

import pytest

from tests.support.project import refusal, story

pytestmark = pytest.mark.fakes("uv", "python")

ERROR = "raise ValueError('the shape has too many axes')"
QUOTE = "```\nValueError: the shape has too many axes\n```\n"
PRINT = "```python\nimport demo\nprint(demo.f())\n```\n"


@pytest.fixture
def answer(project, index):
    def run(report, *bodies, flags=(), code=None):
        for number, body in enumerate(bodies, start=1):
            index.add("demo", f"{number}.0", f"def f():\n    {body}")
        project.write("issue.md", f"```\npip install demo\n```\n{report}")
        return project.answer(*flags, repro="issue.md", code=code)

    return run


def printing(*values):
    return [f"return {value!r}" for value in values]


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


@pytest.mark.parametrize(
    ("said", "values", "expected"),
    [
        ("Good on demo 1.0, bad on demo 2.0.", "aba", ["broke 1.0 2.0", "fixed 2.0 3.0"]),
        ("demo 3.0 is fine, but demo 2.0 is not.", "bba", ["fixed 2.0 3.0"]),
        ("demo 2.0 returns a mess.", "aba", ["broke 1.0 2.0", "fixed 2.0 3.0"]),
        ("It used to work. I have demo 2.0.", "abb", ["broke 1.0 2.0"]),
        ("It appeared in demo 2.0.", "abb", ["broke 1.0 2.0"]),
        ("It gives 3, but should be 5.", [3, 3, 5], ["fixed 2.0 3.0"]),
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


def test_a_missing_module_is_installed_or_asked_for(answer, project, index):
    index.add("psutil", "1.0", day=1)
    found = answer("```\nimport demo\nassert demo.f()\n```", *["import psutil; return 1"] * 2)
    assert "not reproduced in 2 of 2" in found["answer"]
    index.add("demo", "3.0", "def f(): import rare")
    said = refusal(project.bisect("--repro=issue.md", "--refresh", code=2))
    assert "needs the module rare" in said and "--with" in said


def test_the_package_whose_version_is_given_is_searched(project, index):
    index.add("onnxscript", "1.0", "from onnxruntime import f", day=1)
    index.add("onnxruntime", "1.0", f"def f(): {ERROR}")
    index.add("onnxruntime", "2.0", "def f(): pass")
    report = f"```\nimport onnxscript\nonnxscript.f()\n```\n{QUOTE}### ONNX Runtime Version\n1.0"
    project.write("issue.md", report)
    found = project.answer(repro="issue.md")
    assert (found["package"], story(found)) == ("onnxruntime", ["fixed 1.0 2.0"])


@pytest.mark.fakes("uv")
def test_an_undefined_name_is_looked_up_in_the_package(project, index):
    for version, body in (("1.0", "pass"), ("2.0", ERROR)):
        index.add("sympy", version, files={"sympy/solvers.py": f"def solve(): {body}"})
    project.write("issue.md", f"With sympy 2.0:\n```python\nsolve()\n```\n{QUOTE}")
    found = project.answer(repro="issue.md")
    assert story(found) == ["broke 1.0 2.0"]
    assert "added from sympy.solvers import solve" in found["notes"]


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


def test_a_transcript_is_matched_as_a_whole(answer):
    report = ">>> import demo\n>>> 1 == 1\nTrue\n>>> demo.f()\nFalse\n"
    assert story(answer(report, *printing(True, False, True))) == ["broke 1.0 2.0", "fixed 2.0 3.0"]


def test_a_quoted_error_that_never_comes_is_no_pass(answer):
    assert "cannot tell" in answer(f"{PRINT}{QUOTE}", "pass", "pass", code=1)["answer"]


def test_an_optional_dependency_that_an_error_names_is_installed(answer, index):
    index.add("pyarrow", "1.0", day=1)
    needs = "import importlib.util as u\n    if not u.find_spec('pyarrow'): raise ImportError('pyarrow is needed')"
    found = answer(f"{PRINT}{QUOTE}", needs, f"{needs}\n    {ERROR}")
    assert story(found) == ["broke 1.0 2.0"]


def test_a_table_in_the_wrong_order(answer):
    wrong, right, other = "a 2\nb 1\nc 3", "b 1\na 2\nc 3", "c 3\nb 1\na 2"
    report = f"{PRINT}gives\n```\n{wrong}\n```\n### Expected\n```\n{right}\n```"
    found = answer(report, *printing(wrong, right, other))
    assert story(found) == ["fixed 1.0 2.0", "changed 2.0 3.0"]


def test_a_warning_in_other_words_is_no_pass(answer):
    ending = "should return a frame to follow the output API"
    old, new = (f"import warnings; warnings.warn('{start} {ending}')" for start in ("It", "Now f"))
    report = f"demo 3.0 warns.\n{PRINT}```\nUserWarning: Now f {ending}\n```"
    assert story(answer(report, "pass", old, new)) == ["broke 1.0 2.0"]


def test_a_block_that_shows_only_part_of_the_output(answer):
    wrong, right = "[\n  true,\n  true\n]", "[\n  false,\n  true\n]"
    report = f"demo-1.0\n{PRINT}produces\n```\n{wrong}\n```\nIt should be\n```\n{right}\n```"
    found = answer(report, *printing(f"<Array>\n{wrong}", f"<Array>\n{right}"))
    assert story(found) == ["fixed 1.0 2.0"]


def test_new_brackets_in_a_right_line_are_not_where_the_bug_began(answer):
    report = f"demo 2.0\n{PRINT}```\n0\n2*(g(x, 1))\n```\nExpected:\nNot that, since 0 is wrong."
    found = answer(report, *printing("0\n2*g(x, 1)", "0\n2*(g(x, 1))", "2.5*x\n2*(g(x, 1))"))
    assert story(found) == ["changed 2.0 3.0"]


def test_a_release_that_is_too_old_for_the_script_has_not_the_bug(answer):
    found = answer(f"It fails.\n{PRINT}", "raise ValueError('not supported yet')", "pass", code=1)
    assert "cannot tell" in found["answer"]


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


def test_a_function_that_nothing_calls_is_called(answer):
    found = answer(
        f"```python\nimport demo\ndef example():\n    demo.f()\n```\n{QUOTE}", "pass", ERROR
    )
    assert story(found) == ["broke 1.0 2.0"] and "added a call of example()" in found["notes"]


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


def test_the_release_that_began_to_print_the_bug_is_the_headline(answer):
    found = answer(f"{PRINT}On demo 2.0 it gives:\n```\nlost\n```", *printing("kept", "lost"))
    assert (
        "changed between demo 1.0 and 2.0, from printing kept to printing lost" in found["answer"]
    )


def test_an_asserted_version_says_where_the_bug_is_and_fails_no_other_release(project, index):
    for version, body in ("1.0", "pass"), ("2.0", ERROR), ("3.0", "pass"):
        index.add("demo", version, f"__version__ = '{version}'\ndef f(): {body}")
    project.write(
        "issue.md", "```python\nimport demo\nassert demo.__version__ == '2.0'\ndemo.f()\n```"
    )
    assert story(project.answer(repro="issue.md")) == ["broke 1.0 2.0", "fixed 2.0 3.0"]


def test_a_console_that_shows_only_its_outputs_is_a_transcript(answer):
    report = "demo 2.0\n```\nimport demo\ndemo.f()\nOut[4]: 3\n```\nIt should be 5."
    assert story(answer(report, *printing(5, 3))) == ["broke 1.0 2.0"]


def test_printing_the_value_of_the_scripts_own_control_is_a_fix(answer):
    code = "```python\nimport demo\nprint('actual:', demo.f())\nprint('expected:', [3, 5])\n```\n"
    report = f"{code}Output:\n```\nactual: [-9, 5]\nexpected: [3, 5]\n```"
    assert story(answer(report, *printing([-9, 5], [3, 5]))) == ["fixed 1.0 2.0"]


def test_a_failed_check_is_not_the_bug_of_a_traceback_that_no_run_gives(answer):
    log = 'Traceback (most recent call last):\n  File "demo/core.py", line 8, in load\n'
    found = answer(f"```python\nimport demo\nassert demo.f()\n```\n```\n{log}```", "pass", "pass")
    assert "cannot tell" in found["answer"]


def test_a_last_assignment_is_shown_if_nothing_else_is(answer):
    report = "```\npython\nimport demo\nresult = demo.f()\n```\nOn demo 2.0 `result` is `--B;`"
    found = answer(report, *printing("", "--B;", ""))
    assert story(found) == ["broke 1.0 2.0", "fixed 2.0 3.0"]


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


def test_passes_say_nothing_where_the_reported_release_cannot_be_tested(answer):
    report = "demo 1.0\n```python\nimport demo\nassert demo.f()\n```"
    found = answer(report, "raise SystemExit(125)", "return True", code=1)
    assert "cannot tell" in found["answer"] and "not reproduced" not in found["answer"]


def test_a_standard_name_is_imported(answer):
    found = answer(f"```python\nimport demo\npprint(demo.f())\n```\n{QUOTE}", "pass", ERROR)
    assert story(found) == ["broke 1.0 2.0"]


def test_a_script_that_counts_on_the_bug_does_not_break_with_the_fix(answer):
    report = "It is split in two.\n```python\nimport demo\nprint(demo.f()[1])\n```"
    assert "broke 1.0 2.0" not in story(answer(report, *printing("ab", "a")))


def test_a_heading_over_one_releases_output_does_not_give_the_reported_version(answer):
    said = (
        "It still happens in demo 3.0.\n## Output from the 1.0 version\nWith demo 1.0 I got this.\n"
    )
    found = answer(f"{PRINT}It fails. {said}", "pass", ERROR, ERROR)
    assert story(found) == ["broke 1.0 2.0"]


def test_an_older_value_that_is_not_the_expected_one_is_no_pass(answer):
    report = f"{PRINT}On demo 2.0 it gives 3, but should be 5."
    assert story(answer(report, *printing(4, 3))) == ["changed 1.0 2.0"]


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


def test_a_script_that_never_runs_has_no_bug_that_the_report_does_not_mention(answer):
    assert (
        "cannot tell" in answer(f"No help is shown on demo 1.0.\n{PRINT}", ERROR, ERROR)["answer"]
    )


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


@pytest.mark.fakes("uv")
@pytest.mark.parametrize(("bug_needs", "is_set"), [("in", True), ("not in", False)])
def test_a_mentioned_variable_is_set_only_if_the_bug_needs_it(answer, bug_needs, is_set):
    fails = f"import os\n    if 'DEMO_FAST' {bug_needs} os.environ: {ERROR}"
    found = answer(f"demo 2.0. See also `DEMO_FAST=1`.\n{PRINT}{QUOTE}", "pass", fails)
    assert story(found) == ["broke 1.0 2.0"]
    assert ("set DEMO_FAST, as the report does" in found["notes"]) == is_set


def test_releases_with_no_wheel_for_this_python_are_not_assumed_to_have_the_bug(answer, index):
    index.add("demo", "9.0", tag="cp315-none-any")
    found = answer(f"{PRINT}{QUOTE}", "pass", ERROR)
    assert found["affected"] == ">=2.0,<=2.0"
    assert any("demo 9.0 has no wheel" in note for note in found["notes"])


def test_a_failure_that_lasts_to_the_newest_release_may_be_a_new_api(answer):
    assert story(answer(f"It fails.\n{PRINT}", "pass", ERROR, ERROR)) == ["changed 1.0 2.0"]


@pytest.mark.parametrize(
    ("said", "later"), [("It raises a ValueError, I think.", ERROR), ("It fails.", "pass")]
)
def test_a_failure_is_the_bug_if_it_is_named_or_came_and_went(answer, said, later):
    assert story(answer(f"{said}\n{PRINT}", "pass", ERROR, later))[0] == "broke 1.0 2.0"


def test_the_failure_that_fits_a_cut_traceback_best_is_the_bug(answer):
    cut = "ValueError  Traceback (most recent call last)\n" + "".join(
        f"/x/demo/__init__.py in {name}()\n" for name in "fg"
    )
    deep = f"def g(): {ERROR}\n    g()"
    found = answer(f"{PRINT}```\n{cut}```", deep, "pass", "raise KeyError(1)")
    assert story(found) == ["fixed 1.0 2.0", "changed 2.0 3.0"]


def test_shown_lines_that_every_release_prints_are_not_the_bug_if_others_change(answer):
    found = answer(f"{PRINT}```\nstarting up\n```", *printing("starting up\n1", "starting up\n2"))
    assert "still broken" not in found["answer"] and "from 1 to 2" in found["answer"]


@pytest.mark.fakes("uv")
def test_a_script_that_writes_the_next_ones_input_runs_first(answer):
    first = "import demo\nopen('out.txt', 'w').write(demo.f())"
    second = "import demo\nif open('out.txt').read() == 'b': raise ValueError('the shape has too many axes')"
    found = answer(f"```\n{first}\n```\nThen:\n```\n{second}\n```\n{QUOTE}", *printing(*"ab"))
    assert story(found) == ["broke 1.0 2.0"]


def test_of_scripts_that_fit_nothing_the_one_that_changes_is_taken(answer):
    found = answer(f"```\nimport demo\nprint(len([demo]))\n```\nor\n{PRINT}", *printing(1, 2))
    assert "from 1 to 2" in found["answer"]


@pytest.mark.fakes("uv")
def test_an_undefined_name_must_have_the_attributes_that_the_script_uses(project, index):
    for version, body in (("1.0", "pass"), ("2.0", ERROR)):
        files = {"sympy/consts.py": "u = 1", "sympy/units.py": f"def solve(): {body}"}
        index.add("sympy", version, files=files)
    project.write("issue.md", f"With sympy 2.0:\n```python\nu.solve()\n```\n{QUOTE}")
    assert "added import sympy.units as u" in project.answer(repro="issue.md")["notes"]


@pytest.mark.fakes()
@pytest.mark.parametrize("marker", ["", "; extra == 'all'"])
def test_an_import_that_the_package_declares_needs_no_asking(project, index, marker):
    index.add("helper", "1.0", day=1)
    for version, body in ("1.0", "pass"), ("2.0", ERROR):
        index.add("demo", version, f"def f(): {body}", requires=[f"helper{marker}"])
    project.write("issue.md", f"demo 2.0\n```python\nimport demo, helper\ndemo.f()\n```\n{QUOTE}")
    assert story(project.answer(repro="issue.md")) == ["broke 1.0 2.0"]


@pytest.mark.fakes()
@pytest.mark.parametrize(("requires", "expected"), [("piqp", ["broke 1.0 2.0"]), ("other", [])])
def test_an_optional_dependency_that_is_not_installed_is_not_the_bug(
    project, index, requires, expected
):
    index.add(requires, "1.0", day=1)
    for version, value in ("1.0", 5), ("2.0", 3):
        code = (
            "from importlib.util import find_spec\n"
            "def f():\n if not find_spec('piqp'): raise OSError('The solver PIQP is not installed.')\n"
            f" return {value}"
        )
        index.add("demo", version, code, requires=[f"{requires}; extra == 'all'"])
    project.write("issue.md", f"It fails on demo 2.0, and works on demo 1.0.\nPIQP: 13.0\n{PRINT}")
    found = project.answer(repro="issue.md", code=None)
    assert not found["held"]
    assert story(found) == expected
    assert [each["verdict"] for each in found["releases"]].count("bug") == len(expected)


def test_far_from_the_bug_the_releases_are_only_bisected(answer):
    found = answer(f"demo 150.0\n{PRINT}{QUOTE}", *["pass"] * 5, *[ERROR] * 145)
    assert story(found) == ["broke 5.0 6.0"]
    assert len(found["not_run"]) > 100


@pytest.mark.parametrize(
    ("said", "kind"), [("no active geometry column", "broke"), ("no column", "changed")]
)
def test_an_error_that_the_report_tells_in_its_own_words(answer, said, kind):
    error = "raise OSError('A frame without an active geometry column has no CRS')"
    found = answer(f"With demo 2.0, the result has {said}.\n{PRINT}", "return 1", error)
    assert story(found) == [f"{kind} 1.0 2.0"]


def test_last_digits_that_happen_to_match_are_not_the_bug(answer):
    report = f"{PRINT}Output:\n```\nunion area 127.931\nother area 255.86224744091012\n```"
    outputs = (f"union area 127.931\nother area 255.8622474409101{last}" for last in "522")
    found = answer(report, *printing(*outputs))
    assert "still broken: fails in every run, on 3 of 3" in found["answer"]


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


def test_a_control_is_not_the_bug_while_another_commented_value_is_missing(answer):
    code = "import demo\nprint(3)  # prints 3\nprint(demo.f())  # prints 2"
    assert "cannot tell" in answer(f"```python\n{code}\n```", *printing(3, 3))["answer"]


def test_the_search_goes_back_past_a_release_that_fails_in_another_way(answer):
    report = f"On demo 3.0 it no longer gives 5.\n{PRINT}```\n3\n```"
    assert story(answer(report, "return 5", ERROR, "return 3")) == ["broke 1.0 3.0"]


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


OTHER = "raise KeyError('this name is given twice')"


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


def test_an_example_that_fails_alike_everywhere_may_be_the_control(answer):
    control = "```python\nimport demo\nint('x')  # ValueError: invalid literal for int() with base 10\n```\n"
    bug = "```python\nimport demo\ndemo.f()  # ValueError: the shape has too many axes\n```"
    assert story(answer(control + bug, ERROR, "pass")) == ["fixed 1.0 2.0"]


def test_a_value_in_a_python_block_is_output(answer):
    shown = "It gives\n```python\narray([1, 2])\n```\nExpected:\n```python\narray([1, 3])\n```"
    found = answer(f"{PRINT}{shown}", *printing("array([1, 2])", "array([1, 3])"))
    assert story(found) == ["fixed 1.0 2.0"]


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


def test_a_session_goes_on_after_an_error_in_an_earlier_block(answer):
    control = "```\n>>> import demo\n>>> d = demo\n>>> int('x')\nValueError: invalid literal for int()\n```\n"
    bug = "```\n>>> d.f()\nValueError: the shape has too many axes\n```"
    assert story(answer(control + bug, ERROR, "pass")) == ["fixed 1.0 2.0"]


def test_of_two_shown_outputs_the_one_that_never_changes_is_the_control(answer):
    control = "```\n>>> import demo\n>>> print('all is well here')\nall is well here\n```"
    found = answer(f"{PRINT}is odd, unlike\n{control}", *printing(1, 2))
    assert "from 1 to 2" in found["answer"]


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


@pytest.mark.parametrize("version", ["", "I have demo 2.0."])
def test_a_wish_for_a_better_error_does_not_make_the_bad_one_right(answer, version):
    said = f"It throws an odd thing. It should raise a clear error. {version}"
    assert "fixed 1.0 2.0" not in story(answer(f"{PRINT}{said}", "pass", ERROR, "pass"))


@pytest.mark.parametrize(("said", "values"), [("", [2, 3, 1]), ("On demo 2.0.", [3, 3, 1])])
def test_a_script_that_asserts_the_wrong_value_does_not_break_with_the_fix(answer, said, values):
    report = f"It splits early. {said}\n```python\nimport demo\nassert demo.f() == 3\n```"
    assert "broke 2.0 3.0" not in story(answer(report, *printing(*values)))


def test_a_subclass_of_the_error_that_the_report_asks_for_is_the_fix(answer):
    own = "class ParserError(KeyError): pass\n    raise ParserError('x')"
    assert story(answer(f"{PRINT}{QUOTE}It should raise a KeyError.", ERROR, own)) == [
        "fixed 1.0 2.0"
    ]


def test_a_failure_that_a_working_release_shares_is_not_the_bug(answer):
    found = answer(f"demo 1.0 works, but demo 2.0 fails.\n{PRINT}", ERROR, ERROR, "pass")
    assert "bug" not in [each["verdict"] for each in found["releases"]]


def test_the_output_of_the_reports_other_example_is_a_fix(answer):
    report = (
        "```\n>>> import demo\n>>> demo.f()\n([1], [])\n```\n"
        "unlike\n```\n>>> import demo\n>>> tuple([[1]])\n([1],)\n```"
    )
    assert story(answer(report, "return [1], []", "return ([1],)")) == ["fixed 1.0 2.0"]


@pytest.mark.parametrize(("line", "first"), [("demo.g()", "broke"), ("assert demo.g", "changed")])
def test_a_line_that_only_older_releases_lack_is_left_out(project, index, line, first):
    index.add("demo", "1.0", "def f(): pass")
    index.add("demo", "2.0", f"def g(): pass\ndef f(): {ERROR}")
    project.write("issue.md", f"demo 2.0\n```python\nimport demo\n{line}\ndemo.f()\n```\n{QUOTE}")
    assert story(project.answer(repro="issue.md", code=None)) == [f"{first} 1.0 2.0"]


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
    ("title", "kind"),
    [
        ("Adding an entry fails with KeyError", "fixed"),
        ("Adding an entry does not raise KeyError", "changed"),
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


@pytest.mark.parametrize(("body", "kind"), [("1.5 < 'a'", "fixed"), ("1 < 'a'", "changed")])
def test_an_error_that_python_has_reworded_is_known_by_its_operands(answer, body, kind):
    report = f"{PRINT}```\nTypeError: unorderable types: float() < str()\n```"
    assert story(answer(report, body, "pass")) == [f"{kind} 1.0 2.0"]


@pytest.mark.fakes("uv")
def test_a_hang_is_a_bug(answer):
    hangs = "import time; time.sleep(60)"
    found = answer(f"It hangs.\n{PRINT}", "pass", hangs, flags=["--timeout=1"])
    assert story(found) == ["broke 1.0 2.0"]


@pytest.mark.fakes("uv")
def test_an_undefined_name_is_looked_up_under_the_packages_import_name(project, index):
    for version, body in (("1.0", "pass"), ("2.0", ERROR)):
        index.add("pydemo", version, files={"other_name/__init__.py": f"def seq(): {body}"})
    project.write("issue.md", f"```\npip install pydemo\n```\n```python\nseq()\n```\n{QUOTE}")
    assert "added from other_name import seq" in project.answer(repro="issue.md")["notes"]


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


@pytest.mark.parametrize(
    ("said", "values"),
    [("It returns None, but should be 5.", [None, 5]), ("It gives 5. I expect None.", [5, None])],
)
def test_none_is_a_value(answer, said, values):
    found = answer(f"```\nimport demo\ndemo.f()\n```\n{said}", *printing(*values))
    assert story(found) == ["fixed 1.0 2.0"]


def test_a_release_that_needs_a_later_dependency_gets_todays(project, index):
    index.add("helper", "1.0", day=1)
    index.add("helper", "2.0", "wrap = 1", day=15)
    for version, body in ("1.0", "pass"), ("2.0", ERROR):
        index.add("demo", version, f"from helper import wrap\ndef f(): {body}", requires=["helper"])
    project.write("issue.md", f"demo 2.0\n{PRINT}{QUOTE}")
    assert story(project.answer(repro="issue.md")) == ["broke 1.0 2.0"]


def test_a_bug_that_came_back_is_shown_as_two_ranges(answer, project):
    answer(f"{PRINT}{QUOTE}", ERROR, *["pass"] * 5, ERROR)
    assert "demo>=1.0,<2.0 or demo>=7.0\n" in project.bisect("--repro=issue.md").stdout


CRASH = "import os; os.abort()"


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


def test_a_warning_beside_a_wrong_value_is_not_the_bug(answer):
    warns = "import warnings; warnings.warn('strings will be parsed in a new way'); return "
    shown = ">>> import demo\n>>> demo.f()\nUserWarning: strings will be parsed in a new way\n52\n"
    report = (
        f"Seconds are off\n\n```\n{shown}```\nThe value is wrong on demo 2.0. Ignore the warning."
    )
    found = answer(report, "return 15", f"{warns}52", f"{warns}15")
    assert story(found) == ["broke 1.0 2.0", "fixed 2.0 3.0"]


def test_two_examples_of_one_error_are_no_choice(answer):
    example = "```python\nimport demo\nint('{0}')  # ValueError: invalid literal for int() with base 10: '{0}'\n```\n"
    found = answer(example.format("E") + example.format("G"), "pass", "pass")
    assert "still broken" in found["answer"]


def test_two_examples_with_one_history_are_no_choice(answer):
    other = "```python\nimport demo\nprint([demo.f()])\n```\n"
    found = answer(f"demo 1.0 works, but demo 2.0 does not.\n{PRINT}{other}", *printing(1, 2))
    assert story(found) == ["broke 1.0 2.0"]


def test_a_version_may_be_printed_under_an_alias(answer):
    report = ">>> import demo as d\n>>> d.__version__\n'2.0'\n>>> d.f()\n\nIt used to work."
    bodies = [f"return {value}\n__version__ = 1" for value in (1, 2, 2)]
    assert story(answer(report, *bodies)) == ["broke 1.0 2.0"]


@pytest.mark.fakes("uv")
def test_a_submodule_that_is_used_but_not_imported_is_imported(project, index):
    for version, body in (("1.0", "pass"), ("2.0", ERROR)):
        index.add("sympy", version, files={"sympy/compute.py": f"def f(): {body}"})
    project.write("issue.md", f"```python\nimport sympy as s\ns.compute.f()\n```\n{QUOTE}")
    found = project.answer(repro="issue.md")
    assert story(found) == ["broke 1.0 2.0"] and "added import sympy.compute" in found["notes"]


def test_an_old_releases_warning_does_not_end_the_search(answer):
    noisy = "import warnings; warnings.warn('old', SyntaxWarning); return 1"
    bodies = ["return 5", noisy, noisy, "return 1", "return 1", "return 5"]
    found = answer(f"demo 5.0 gives 1.\n{PRINT}", *bodies)
    assert story(found) == ["broke 1.0 2.0", "fixed 5.0 6.0"]


def test_of_two_examples_that_fit_the_one_in_the_title_is_taken(answer):
    shown = "```\n>>> import demo\n>>> {}\n{}\n```\n".format
    report = f"{shown('abs(demo.f()) + 1', 2.5)}It is less than\n{shown('demo.f() * 2', 3.0)}"
    found = answer(f"A wrong result of `demo.f() * 2`\n\n{report}", *printing(1.5, 1.5))
    assert any(note.endswith("prints: 3.0") for note in found["notes"])


def test_the_word_nearest_to_a_version_says_whether_it_works(answer):
    said = "The sum is incorrect in demo 2.0 for most solvers - one still works."
    assert story(answer(f"{said}\n{PRINT}", *printing(5, 3, 5))) == [
        "broke 1.0 2.0",
        "fixed 2.0 3.0",
    ]


def test_versions_and_outputs_that_disagree_give_no_firm_answer(answer):
    said = "Good on demo 2.0, bad on demo 1.0. It gives 3, but should be 5."
    found = answer(f"{said}\n{PRINT}", *printing(5, 3))
    assert not story(found) and "cannot tell" in found["answer"]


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


def test_it_is_no_news_that_old_releases_lack_what_a_script_prints(answer):
    found = answer(PRINT, "pass\ndel f", "return 3", "return 3")
    assert found["answer"].startswith("issue: cannot tell: it runs on 2 of 3 demo releases")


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


def test_a_crash_is_the_bug_if_the_title_speaks_of_one(answer):
    found = answer(f"# A crash in f\n{PRINT}", *["import os; os.abort()"] * 2)
    assert "still broken" in found["answer"]


def test_a_last_parenthesis_may_be_lost(answer):
    found = answer(f"```python\nimport demo\nprint(demo.f()\n```\n{QUOTE}", "pass", ERROR)
    assert story(found) == ["broke 1.0 2.0"] and "added a last parenthesis" in found["notes"]


def test_a_report_with_only_a_working_version_starts_after_it(answer, index):
    report = f"This does not happen in demo 20.0. It should raise a KeyError.\n{PRINT}"
    checks = "raise KeyError('no such column')"
    found = answer(report, *[checks] * 20, "pass", *[checks] * 2)
    assert story(found) == ["broke 20.0 21.0", "fixed 21.0 22.0"]


def test_the_expected_value_may_be_a_part_of_the_line(answer):
    wrong, right = (f"<Array {value} type='2 * var'>" for value in ([[4, 6], []], [[], [4, 6]]))
    report = f"{PRINT}```\n{wrong}\n```\nI expected to get `[[], [4, 6]]`."
    assert story(answer(report, *printing(wrong, right))) == ["fixed 1.0 2.0"]


@pytest.mark.parametrize("now", ["datetime.now()", "datetime.datetime.now()"])
def test_datetime_may_be_the_module_or_the_class(answer, now):
    found = answer(f"```python\nimport demo\n{now}\ndemo.f()\n```\n{QUOTE}", "pass", ERROR)
    assert story(found) == ["broke 1.0 2.0"]


def test_a_later_transcript_may_use_a_name_of_the_package(project, index):
    for version, limit in ("1.0", 3), ("2.0", 4):
        index.add("demo", version, f"BIG = 9\ndef f(x): return min(x, {limit})")
    control, bug = "```\n>>> demo.f(1)\n1\n```", "```\n>>> demo.f(BIG)\n3\n```"
    project.write("issue.md", f"{control}\nAnd then:\n{bug}\nIt should be 4.")
    assert story(project.answer("--package=demo", repro="issue.md")) == ["fixed 1.0 2.0"]


def test_an_older_output_is_not_right_where_the_report_names_another(answer):
    said = f"A regression: good on demo 1.0, bad on demo 3.0.\n{PRINT}"
    assert story(answer(said, *printing(5, 6, 7))) == ["broke 1.0 3.0"]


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


def test_the_right_error_may_end_in_a_table(answer):
    checks = "raise OSError('the column has a wrong type:\\n  index\\n0  100')"
    report = f"demo 2.0 should raise an OSError.\n{PRINT}"
    assert story(answer(report, checks, "pass", checks)) == ["broke 1.0 2.0", "fixed 2.0 3.0"]


def test_a_paragraph_that_mentions_pip_may_also_give_versions(answer):
    said = f"Good on demo 1.0, bad on demo 2.0. I got both by pip install.\n{PRINT}"
    assert story(answer(said, *printing("a", "b"))) == ["broke 1.0 2.0"]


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


def test_an_unquoted_failure_is_also_known_in_other_words(answer):
    start = "it should be a list at this point, but the series has the type i64"
    failing = (f"raise OSError({start + end!r})" for end in ("", " and the name x"))
    found = answer(f"demo 3.0 fails.\n{PRINT}", "pass", *failing)
    assert story(found) == ["broke 1.0 2.0"]


def test_a_string_is_known_by_its_repr(answer):
    report = "```python\nimport demo\ndemo.f()\n```\nOutput: `C/C=C\\Br`"
    assert "still broken" in answer(report, *printing("C/C=C\\Br", "C/C=C\\Br"))["answer"]


def test_an_import_that_fails_is_a_script(answer):
    setup = "```\n>>> import sys; print(sys.version)\n3.8.10\n```"
    error = "Traceback (most recent call last):\nImportError: cannot import name 'f' from 'demo'"
    setup += "\n### Expected\n```\n>>> from demo import f\n```\n### Actual"
    found = answer(f"{setup}\n```\n>>> from demo import f\n{error}\n```", "pass", "pass\ndel f")
    assert story(found) == ["broke 1.0 2.0"]


def test_a_prompt_may_show_the_editing_mode(answer):
    session = "```\n(ins)>>> import demo\n(ins)>>> demo.f()\n3\n```\nIt should be 4."
    assert story(answer(session, *printing(3, 4))) == ["fixed 1.0 2.0"]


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


CELL = "ValueError      Traceback (most recent call last)\nCell In[3], line 2\n"


@pytest.mark.parametrize(
    "frame",
    [
        f"{CELL}----> 1 lib.f()\n      2 later()",
        f"{CELL}----> [1](vscode-notebook-cell:?execution_count=3&line=1) lib.f()",
        'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n    lib.f()',
    ],
)
def test_a_step_that_only_the_traceback_shows_is_added(answer, frame):
    quote = QUOTE.replace("```\n", f"```\n{frame}\n", 1)
    found = answer(f"```python\nimport demo\nlib = demo\n```\n{quote}", "pass", ERROR)
    assert story(found) == ["broke 1.0 2.0"]
    assert "added `lib.f()`, which the traceback shows" in found["notes"]


@pytest.mark.parametrize("statement", ["demo.f(1)", "other.g()"])
def test_a_traceback_of_other_code_adds_no_step(answer, statement):
    quote = QUOTE.replace("```\n", f"```\n{CELL}----> 1 {statement}\n", 1)
    assert story(answer(PRINT + quote, ERROR, "pass")) == ["fixed 1.0 2.0"]


@pytest.mark.parametrize("fence", ["```\n", ""])
def test_the_only_code_may_be_in_the_traceback(answer, fence):
    cell = f"{CELL}      1 call = (\n      2     demo.f\n      3 )\n      4 \n----> 5 call()\n"
    report = f"{fence}{cell}\nValueError: the shape has too many axes\n{fence}"
    assert story(answer(report, "pass", ERROR)) == ["broke 1.0 2.0"]


def test_an_assertion_inside_the_package_is_no_check_of_the_script(answer):
    found = answer(
        f"{PRINT}I get\n```\nsum: -92\n```", "assert 0", *printing("sum: -92", "sum: -92")
    )
    assert "fixed 1.0 2.0" not in story(found)
    assert [each["verdict"] for each in found["releases"]] == ["other", "bug", "bug"]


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


def test_a_script_that_never_changes_may_be_the_control_of_one_that_never_runs(answer, project):
    never = "```python\nimport demo\nprint(demo.g())\n```\nThen I tried\n"
    with pytest.raises(AssertionError, match="choose one with --block"):
        answer(f"{never}{PRINT}```\nsum: [0, 0]\n```", *printing("sum: [0, 0]", "sum: [0, 0]"))


@pytest.mark.parametrize(("old", "new", "firm"), [(1.0, 1 - 2e-16, True), (1 - 2e-16, 1.0, False)])
def test_outputs_that_are_given_to_the_wrong_releases_give_no_firm_answer(answer, old, new, firm):
    said = f"It works in demo 1.0.\n{PRINT}\ndemo 1.0: `size 1.0`\ndemo 2.0: `size {1 - 2e-16}`\n"
    found = answer(said, *printing(f"size {old}", f"size {new}"))
    assert ("broke 1.0 2.0" in story(found)) == firm


@pytest.mark.parametrize("needs", ["demo", "demo==2.0", "demo @ git+https://localhost/demo@main"])
def test_a_header_for_uv_only_says_what_to_install(answer, needs):
    header = f'# /// script\n# dependencies = ["{needs}"]\n# ///\n'
    report = f"```python\n{header}import demo\nprint(demo.f())\n```\nIt gives 3, but should be 5."
    assert story(answer(report, *printing(5, 3))) == ["broke 1.0 2.0"]
