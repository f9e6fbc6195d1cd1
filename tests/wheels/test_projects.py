import shutil
import subprocess

import pytest
from uv import find_uv_bin

from tests.support.manual import follow
from tests.support.project import ROOT
from tests.support.repository import git

pytestmark = pytest.mark.wheels


def test_an_upgrade_of_numpy_is_named_and_its_cure_works(real):
    def uv(*words):
        subprocess.run([find_uv_bin(), *words], cwd=real.folder, check=True, capture_output=True)

    shutil.copytree(ROOT / "tests/data/projects/scores", real.folder, dirs_exist_ok=True)
    uv("lock", "--exclude-newer=2024-05-15")
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(real.folder, *words)
    uv("lock", "--upgrade")
    follow(real, "projects.md")

    uv("lock", "--upgrade-package", "numpy<=1.26.4")
    uv("run", "--frozen", "pytest")
    gate = ["run", "--with=.", "--repro=tests", "--pin=numpy==2.3.4", "--fail-on-bug"]
    real.matrix(*gate, code=1)
    source = real.folder / "src/scores/__init__.py"
    source.write_text(source.read_text().replace("np.NINF", "-np.inf"))
    real.matrix(*gate)
