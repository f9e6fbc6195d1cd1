"""The manual's commands, on real wheels, with the output that it shows."""

import doctest
import re
import shlex
import shutil

import pytest

from tests.support.project import ROOT

pytestmark = pytest.mark.wheels


def follow(project, page):
    text = (ROOT / "docs" / page).read_text()
    sessions = re.findall(r"```console\n\$ (.*)\n((?s:.*?))```", text)
    assert sessions
    for command, shown in sessions:
        printed = project.run(*shlex.split(command)).stdout
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


def test_the_tutorial(real):
    script = re.search(r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    real.write("sign.py", script[1])
    follow(real, "tutorial.md")


@pytest.mark.parametrize("page", ["environments.md", "repros.md"])
def test_a_task_page(real, page):
    shutil.copytree(ROOT / "tests/data/cases", real.folder / "tests/data/cases")
    follow(real, page)
