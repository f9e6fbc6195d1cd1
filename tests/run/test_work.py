"""How much work a bisection and a grid do. These count processes and requests, and never time."""

import sys

import pytest

from tests.support.project import story

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

DECLARED = "failure = ['bad release']"
# The import draws a number, which its forks share just as they share a heap and a hash seed.
HEAVY = """
import os
draw, pid = os.urandom(8).hex(), os.getpid()
open({log!r}, "a").write("x")
"""
SCRIPT = """
import torch, lib  # {name}
print(torch.draw)
assert lib.version < (5,), "bad release"
"""


@pytest.fixture
def imports(index, tmp_path):
    """Publish a heavy package and eight releases of `lib`, and count the heavy one's imports."""
    log = tmp_path / "imports"
    index.add("torch", "1.0", HEAVY.format(log=str(log)))
    for number in range(1, 9):
        index.add("lib", f"{number}.0")
    return lambda: len(log.read_text())


def add_repros(project, names, header=DECLARED):
    for name in names:
        project.repro(
            name, SCRIPT.format(name=name), ["lib", "torch"], f"package = 'lib'\n{header}"
        )


def fresh_runs(project):
    return sum(not run["forked"] for run in project.observations())


def resolutions(project):
    return len(list(project.results.glob("resolutions/**/*.json")))


def queries(index):
    """uv asks for a page when it resolves, lists a lock's files and installs, and we ask once."""
    return index.requests.count("/simple/lib/")


def test_the_work_of_a_bisection(project, index, imports):
    add_repros(project, ["bug"])
    done = project.bisect("--repro=bug")
    assert "broke between 4.0 and 5.0 (not yet confirmed)" in done.stderr
    assert "not yet" not in done.stdout
    assert imports() == len(project.observations()) == 8 + 2 * 3
    assert fresh_runs(project) == 1
    assert resolutions(project) == 8
    assert queries(index) == 3 * 8 + 1

    index.requests.clear()
    assert story(project.answer()) == ["broke 4.0 5.0"]
    assert (imports(), resolutions(project), index.requests) == (14, 8, [])


def test_the_work_of_a_grid(project, index, imports):
    project.grid(lib=["3.0", "4.0", "5.0"], torch=["1.0"])
    add_repros(project, "abcde")
    done = project.matrix("run", "--jobs=1")
    assert done.stderr.startswith("running 5 repros in 3 environments")
    assert len(project.observations()) == 5 * (3 + 2)
    assert (imports(), fresh_runs(project), resolutions(project)) == (3 + 2, 0, 3)
    assert queries(index) == 3 * 3 + 1


def test_no_two_runs_of_a_repro_share_an_import(project, imports):
    project.grid(lib=["4.0", "5.0"], torch=["1.0"])
    add_repros(project, "abc")
    project.matrix("run", "--jobs=1")
    project.bisect("--repro=a", "--good=4.0", "--bad=5.0")
    for folder in project.results.glob("observations/*/*"):
        draws = [run["stdout"] for run in project.observations(folder)]
        assert len(set(draws)) == len(draws) >= 2


def test_a_failure_that_only_forks_show_is_no_regression(project, index):
    index.add("torch", "1.0", "import os\npid = os.getpid()")
    index.add("lib", "1.0"), index.add("lib", "2.0")
    project.grid(lib=["1.0", "2.0"], torch=["1.0"])
    for name in "ab":
        code = f"import os, torch, lib  # {name}\nassert lib.version < (2,) or torch.pid == os.getpid()"
        project.repro(name, code, ["lib", "torch"], "package = 'lib'")
    project.matrix("run", "--fail-on-regression")
    assert {cell["verdict"] for cell in project.cells()} == {"pass"}


@pytest.mark.parametrize(("needs", "started"), [([], False), (["setuptools"], True)])
def test_a_helper_that_can_only_fail_is_not_started(project, index, tmp_path, needs, started):
    helper = tmp_path / "_build_optional_torch_c_dlpack.py"
    helper.write_text("open(__file__ + '.ran', 'w')\nimport setuptools")
    call = f"built = not subprocess.run([sys.executable, {str(helper)!r}]).returncode"
    index.add("torch", "1.0", f"import subprocess, sys\n{call}")
    index.add("setuptools", "1.0")
    project.grid(torch=["1.0"])
    code = f"import gc, torch\nassert torch.built is {started} and gc.get_threshold()[0]"
    project.repro(code=code, needs=["torch", *needs], header="package = 'torch'")
    assert project.verdicts() == {"bug": ("pass", "")}
    assert (tmp_path / f"{helper.name}.ran").exists() is started
