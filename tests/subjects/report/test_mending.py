"""What a script is given in order to run: imports, packages, steps and variables."""

import pytest

from tests.support.project import refusal, story
from tests.support.reports import CELL, ERROR, PRINT, QUOTE, printing

pytestmark = pytest.mark.fakes("uv", "python")


def test_a_missing_module_is_installed_or_asked_for(answer, project, index):
    index.add("psutil", "1.0", day=1)
    found = answer("```\nimport demo\nassert demo.f()\n```", *["import psutil; return 1"] * 2)
    assert "not reproduced in 2 of 2" in found["answer"]
    index.add("demo", "3.0", "def f(): import rare")
    said = refusal(project.bisect("--repro=issue.md", "--refresh", code=2))
    assert "needs the module rare" in said and "--with" in said


@pytest.mark.fakes("uv")
@pytest.mark.parametrize(("module", "name"), [("solvers", "solve"), ("core.numbers", "I")])
def test_an_undefined_name_is_looked_up_in_the_package(project, index, module, name):
    for version, body in (("1.0", "pass"), ("2.0", ERROR)):
        path = f"sympy/{module.replace('.', '/')}.py"
        files = {"sympy/core/__init__.py": "", path: f"def {name}(): {body}"}
        index.add("sympy", version, files=files)
    project.write("issue.md", f"With sympy 2.0:\n```python\n{name}()\n```\n{QUOTE}")
    found = project.answer(repro="issue.md")
    assert story(found) == ["broke 1.0 2.0"]
    assert f"added from sympy.{module} import {name}" in found["notes"]


def test_an_optional_dependency_that_an_error_names_is_installed(answer, index):
    index.add("pyarrow", "1.0", day=1)
    needs = "import importlib.util as u\n    if not u.find_spec('pyarrow'): raise ImportError('pyarrow is needed')"
    found = answer(f"{PRINT}{QUOTE}", needs, f"{needs}\n    {ERROR}")
    assert story(found) == ["broke 1.0 2.0"]


def test_a_function_that_nothing_calls_is_called(answer):
    found = answer(
        f"```python\nimport demo\ndef example():\n    demo.f()\n```\n{QUOTE}", "pass", ERROR
    )
    assert story(found) == ["broke 1.0 2.0"] and "added a call of example()" in found["notes"]


def test_a_last_assignment_is_shown_if_nothing_else_is(answer):
    report = "```\npython\nimport demo\nresult = demo.f()\n```\nOn demo 2.0 `result` is `--B;`"
    found = answer(report, *printing("", "--B;", ""))
    assert story(found) == ["broke 1.0 2.0", "fixed 2.0 3.0"]


def test_a_standard_name_is_imported(answer):
    found = answer(f"```python\nimport demo\npprint(demo.f())\n```\n{QUOTE}", "pass", ERROR)
    assert story(found) == ["broke 1.0 2.0"]


@pytest.mark.fakes("uv")
@pytest.mark.parametrize(("bug_needs", "is_set"), [("in", True), ("not in", False)])
def test_a_mentioned_variable_is_set_only_if_the_bug_needs_it(answer, bug_needs, is_set):
    fails = f"import os\n    if 'DEMO_FAST' {bug_needs} os.environ: {ERROR}"
    found = answer(f"demo 2.0. See also `DEMO_FAST=1`.\n{PRINT}{QUOTE}", "pass", fails)
    assert story(found) == ["broke 1.0 2.0"]
    assert ("set DEMO_FAST, as the report does" in found["notes"]) == is_set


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


@pytest.mark.parametrize(("line", "first"), [("demo.g()", "broke"), ("assert demo.g", "changed")])
def test_a_line_that_only_older_releases_lack_is_left_out(project, index, line, first):
    index.add("demo", "1.0", "def f(): pass")
    index.add("demo", "2.0", f"def g(): pass\ndef f(): {ERROR}")
    project.write("issue.md", f"demo 2.0\n```python\nimport demo\n{line}\ndemo.f()\n```\n{QUOTE}")
    assert story(project.answer(repro="issue.md", code=None)) == [f"{first} 1.0 2.0"]


@pytest.mark.fakes("uv")
def test_an_undefined_name_is_looked_up_under_the_packages_import_name(project, index):
    for version, body in (("1.0", "pass"), ("2.0", ERROR)):
        index.add("pydemo", version, files={"other_name/__init__.py": f"def seq(): {body}"})
    project.write("issue.md", f"```\npip install pydemo\n```\n```python\nseq()\n```\n{QUOTE}")
    assert "added from other_name import seq" in project.answer(repro="issue.md")["notes"]


def test_a_release_that_needs_a_later_dependency_gets_todays(project, index):
    index.add("helper", "1.0", day=1)
    index.add("helper", "2.0", "wrap = 1", day=15)
    for version, body in ("1.0", "pass"), ("2.0", ERROR):
        index.add("demo", version, f"from helper import wrap\ndef f(): {body}", requires=["helper"])
    project.write("issue.md", f"demo 2.0\n{PRINT}{QUOTE}")
    assert story(project.answer(repro="issue.md")) == ["broke 1.0 2.0"]


@pytest.mark.fakes("uv")
def test_a_submodule_that_is_used_but_not_imported_is_imported(project, index):
    for version, body in (("1.0", "pass"), ("2.0", ERROR)):
        index.add("sympy", version, files={"sympy/compute.py": f"def f(): {body}"})
    project.write("issue.md", f"```python\nimport sympy as s\ns.compute.f()\n```\n{QUOTE}")
    found = project.answer(repro="issue.md")
    assert story(found) == ["broke 1.0 2.0"] and "added import sympy.compute" in found["notes"]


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


@pytest.mark.parametrize("needs", ["demo", "demo==2.0", "demo @ git+https://localhost/demo@main"])
def test_a_header_for_uv_only_says_what_to_install(answer, needs):
    header = f'# /// script\n# dependencies = ["{needs}"]\n# ///\n'
    report = f"```python\n{header}import demo\nprint(demo.f())\n```\nIt gives 3, but should be 5."
    assert story(answer(report, *printing(5, 3))) == ["broke 1.0 2.0"]


@pytest.mark.fakes("uv")
@pytest.mark.parametrize("python", ["PYTHONOPTIMIZE=1 python", "python -O"])
@pytest.mark.parametrize("said", [QUOTE, "It fails on demo 3.0."])
def test_a_variable_that_python_reads_at_its_start_takes_effect(answer, python, said):
    report = f'```\n{python} -c "import demo; demo.f()"\n```\n{said}'
    found = answer(report, "{}['other']", "pass", f"if not __debug__: {ERROR}")
    assert [each["verdict"] for each in found["releases"]] == ["other", "pass", "bug"]


def test_a_transcript_may_use_an_alias_that_was_imported_under_another_name(answer):
    report = "```\nimport demo as da\nimport os\n```\n```\n>>> os.sep and dm.f()\n"
    found = answer(f"{report}ValueError: the shape has too many axes\n```", "pass", ERROR)
    assert story(found) == ["broke 1.0 2.0"]


def test_a_repositorys_py_ending_is_no_part_of_its_package(project, index):
    for version, body in ("1.0", "pass"), ("2.0", ERROR):
        index.add("demo", version, f"def f(): {body}")
    link = "https://github.com/team/demo-py/issues/7"
    project.write("issue.md", f"{link}\n```python\ndemo.f()\n```\n{QUOTE}")
    assert story(project.answer(repro="issue.md")) == ["broke 1.0 2.0"]
