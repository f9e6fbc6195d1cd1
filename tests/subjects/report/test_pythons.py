"""Which Python a report's script runs on. These tests need Python 3.10 beside the default one."""

import os
import subprocess

import pytest
from uv import find_uv_bin

from tests.support.project import story

REPORT = "demo 2.0\n```\nimport demo\ndemo.f()\n```\n```\nValueError: it has too many axes\n```\n"
GOOD, BAD = "def f(): pass", "def f(): raise ValueError('it has too many axes')"
ONLY_OLD = "import sys\nassert sys.version_info < (3, 11)\n"


@pytest.fixture(autouse=True)
def older_python():
    found = subprocess.run([find_uv_bin(), "python", "find", "3.10"], capture_output=True)
    if found.returncode and not os.environ.get("STACKMATRIX_TESTS_NEED_ALL"):
        pytest.skip("Python 3.10 is not installed")


def notes_on_python(project, index, first, second, said=""):
    for version, (code, tag) in {"1.0": first, "2.0": second, "3.0": (GOOD, "py3")}.items():
        index.add("demo", version, code, tag=f"{tag}-none-any")
    project.write("issue.md", REPORT + said)
    found = project.answer(repro="issue.md")
    assert story(found) == ["broke 1.0 2.0", "fixed 2.0 3.0"]
    return " ".join(note for note in found["notes"] if "Python" in note)


def test_the_reported_release_decides(project, index):
    said = notes_on_python(project, index, (GOOD, "py3"), (BAD, "cp310"))
    assert "demo 2.0 has no wheel for Python 3.11, so Python 3.10 was used" in said


@pytest.mark.parametrize("first", [(GOOD, "cp310"), (ONLY_OLD + GOOD, "py3")])
def test_an_older_one_shows_where_the_bug_began(project, index, first):
    said = notes_on_python(project, index, first, (BAD, "py3"))
    assert "was used, as 3.11 cannot run 1.0" in said


def test_the_reporters_is_tried_if_the_bug_does_not_show(project, index):
    bad = f"import sys\n{GOOD}\nif sys.version_info < (3, 11):\n    {BAD}"
    said = notes_on_python(project, index, (GOOD, "py3"), (bad, "py3"), "Python 3.10.4")
    assert "the bug did not show on Python 3.11, so 3.10 was used" in said


def test_the_default_stays_where_it_shows_everything(project, index):
    assert not notes_on_python(project, index, (GOOD, "py3"), (BAD, "py3"), "Python 3.10.4")


def test_an_older_one_runs_the_releases_around_the_fix(project, index):
    for version, code in ("1.0", BAD), ("2.0", ONLY_OLD + BAD), ("3.0", GOOD):
        index.add("demo", version, code)
    project.write("issue.md", REPORT.replace("demo 2.0", "demo 1.0"))
    assert story(project.answer(repro="issue.md")) == ["fixed 2.0 3.0"]


def test_an_unquoted_failure_may_be_due_to_a_python_newer_than_the_release(project, index):
    too_new = "import sys\ndef f():\n    [0][sys.version_info >= (3, 11)]\n    return {}"
    for version, code in ("1.0", too_new.format(3)), ("2.0", too_new.format(5)):
        index.add("demo", version, code)
    index.add("demo", "3.0", "def f(): return 5")
    project.write("issue.md", "demo 1.0 fails: `demo.f()` gives 3, but should be 5.")
    assert story(project.answer("--package=demo", repro="issue.md")) == ["fixed 1.0 2.0"]


def test_a_newer_one_shows_a_fix_that_the_usual_one_cannot_install(project, index):
    index.add("demo", "1.0", BAD, tag="cp310-none-any")
    index.add("demo", "2.0", BAD)
    index.add("demo", "3.0", GOOD, tag="cp311-none-any")
    project.write("issue.md", REPORT.replace("demo 2.0", "demo 1.0"))
    assert story(project.answer(repro="issue.md")) == ["fixed 2.0 3.0"]


def test_an_older_one_shows_where_a_bug_with_no_version_began(project, index):
    index.add("demo", "1.0", GOOD, tag="cp310-none-any")
    index.add("demo", "2.0", BAD, tag="cp310-none-any")
    for major in range(3, 15):
        index.add("demo", f"{major}.0", BAD if major < 10 else GOOD)
    project.write("issue.md", REPORT.replace("demo 2.0", ""))
    found = project.answer("--package=demo", repro="issue.md")
    assert story(found) == ["broke 1.0 2.0", "fixed 9.0 10.0"]


def test_the_one_that_installs_the_newest_release_shows_that_it_is_still_broken(project, index):
    index.add("demo", "1.0", BAD, tag="cp310-none-any")
    index.add("demo", "2.0", BAD, tag="cp311-none-any")
    project.write("issue.md", REPORT.replace("demo 2.0", "demo 1.0"))
    assert "still broken" in project.answer(repro="issue.md", code=1)["answer"]


def test_a_newer_one_is_tried_if_the_bug_ends_in_another_failure(project, index):
    for version, code in ("1.0", BAD), ("2.0", "def f(): return {}['axis']"):
        index.add("demo", version, code, tag="cp310-none-any")
        index.add("demo", version, code, tag="cp311-none-any")
    index.add("demo", "0.9", BAD, tag="cp310-none-any")
    index.add("demo", "3.0", GOOD, tag="cp311-none-any")
    project.write("issue.md", REPORT.replace("demo 2.0", "demo 0.9"))
    assert story(project.answer(repro="issue.md")) == ["fixed 1.0 3.0"]


def test_an_older_one_on_which_the_bug_does_not_show_is_not_kept(project, index):
    new_pythons = f"import sys\n{GOOD}\nif sys.version_info >= (3, 11):\n    {BAD}"
    for version, code in ("1.0", ONLY_OLD + BAD), ("2.0", BAD), ("3.0", new_pythons):
        index.add("demo", version, code)
    project.write("issue.md", REPORT)
    assert "still broken" in project.answer(repro="issue.md", code=1)["answer"]
