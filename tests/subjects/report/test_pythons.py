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
    assert "as it runs the releases from before the bug" in said


def test_the_reporters_is_tried_if_the_bug_does_not_show(project, index):
    bad = f"import sys\n{GOOD}\nif sys.version_info < (3, 11):\n    {BAD}"
    said = notes_on_python(project, index, (GOOD, "py3"), (bad, "py3"), "Python 3.10.4")
    assert "the bug did not show on Python 3.11, so 3.10 was used" in said


def test_the_default_stays_where_it_shows_everything(project, index):
    assert not notes_on_python(project, index, (GOOD, "py3"), (BAD, "py3"), "Python 3.10.4")
