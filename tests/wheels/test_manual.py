"""The manual's commands, on real wheels, with the output that it shows."""

import re
import shutil

import pytest

from tests.support.manual import follow
from tests.support.project import ROOT

pytestmark = pytest.mark.wheels


@pytest.mark.core
def test_the_tutorial(real):
    script = re.search(r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    real.write("sign.py", script[1])
    follow(real, "tutorial.md")


@pytest.mark.parametrize("page", ["environments.md", "repros.md"])
def test_a_task_page(real, page):
    shutil.copytree(ROOT / "tests/data/cases", real.folder / "tests/data/cases")
    follow(real, page)
