import json
import subprocess

import pytest

from tests.support.index import BEHAVIOURS
from tests.support.project import refusal

pytestmark = pytest.mark.fakes("uv", "python")


def ranges(project, *arguments, code=0):
    found = json.loads(project.matrix("ranges", "--json", *arguments, code=code).stdout)
    return {each["package"]: each for each in found["dependencies"]}


def findings(dependency):
    return [(each["kind"], *each["releases"]) for each in dependency["findings"]]


def test_floors_exclusions_and_caps(own, project, index):
    index.history("lib", "bdpbpp")
    index.add("dep", "0.9", tag="cp27-cp27m-win32")
    index.history("dep", "ppb")
    own.declare(["lib>=1.0,<1.5", "dep<1.2,!=1.0"])
    own.tests(lib="app.use_lib()", dep="app.use_dep()", red="assert 0")
    before = own.state()
    found = ranges(project, "--fail-on-bug", code=1)
    assert (found["lib"]["declared"], found["lib"]["passing"]) == (">=1.0,<1.5", ">=1.2,!=1.3")
    assert findings(found["lib"]) == [
        ("floor too low", "1.0", "1.1"),
        ("exclude", "1.3"),
        ("cap not needed", "1.5"),
    ]
    assert "AttributeError" in found["lib"]["findings"][0]["why"]  # that of 1.1
    assert findings(found["dep"]) == [("exclusion not needed", "1.0")]
    assert found["dep"]["not_tested"][0].startswith("0.9: no wheel")
    assert own.state() == before
    said = project.matrix("ranges").stdout
    assert "the declared range is too wide for lib" in said
    assert "left aside: tests/test_app.py::test_red" in said
    assert "no direct dependency" in refusal(project.matrix("ranges", "--package=pytest", code=2))


def test_a_release_is_not_excluded_for_what_came_along_with_it(own, project, index):
    index.history("lib", "ppp")
    index.add("dep", "1.0", BEHAVIOURS["p"], day=1)
    index.add("dep", "2.0", BEHAVIOURS["b"], day=15)
    (lib,) = ranges(project, "--package=lib").values()
    assert (lib["passing"], findings(lib)) == (">=1.0", [])


def test_an_old_release_may_pass_among_the_packages_of_its_time(own, project, index):
    index.add("lib", "1.0", "import dep\ndef check(): assert dep.version < (2,)", day=10)
    index.add("lib", "1.1", BEHAVIOURS["p"], day=20)
    for version, day in (("1.0", 1), ("2.0", 15)):
        index.add("dep", version, BEHAVIOURS["p"], day=day)
    (lib,) = ranges(project, "--package=lib").values()
    assert (lib["passing"], findings(lib)) == (">=1.0", [])
    assert lib["notes"] == ["passing only beside other packages than today's: 1.0"]


@pytest.mark.parametrize(
    ("newest", "found"), [("", []), ("; assert 0, 'its own'", [("exclude", "1.2")])]
)
def test_the_newest_release_is_not_excluded_for_a_fault_of_its_time(
    own, project, index, newest, found
):
    needs_old_dep = "import dep\ndef check(): assert dep.version < (2,)"
    index.add("lib", "1.0", BEHAVIOURS["p"], day=10)
    index.add("lib", "1.1", needs_old_dep, day=20)
    index.add("lib", "1.2", needs_old_dep + newest, day=40)
    for version, day in (("1.0", 1), ("2.0", 30)):
        index.add("dep", version, BEHAVIOURS["p"], day=day)
    (lib,) = ranges(project, "--package=lib").values()
    assert findings(lib) == found
    assert all("its own" in each["why"] for each in lib["findings"])


def test_two_faults_of_another_package_do_not_make_a_floor(own, project, index):
    index.add("lib", "1.0", "import dep\ndef check(): dep.check()", day=10)
    index.add("lib", "1.1", BEHAVIOURS["p"], day=20)
    index.add("dep", "1.0", "def check(): raise KeyError('old')", day=1)
    index.add("dep", "2.0", "def check(): raise TypeError('new')", day=15)
    own.tests(lib="app.use_lib()")
    (lib,) = ranges(project, "--package=lib").values()
    assert findings(lib) == []
    assert lib["not_tested"][0].startswith("1.0: it may be another package that fails it")


@pytest.mark.slow
def test_skips_hide_neither_a_needed_cap_nor_a_new_failure(own, project, index):
    index.history("lib", "ppp")
    index.history("dep", "pp")
    own.declare(["lib<1.2", "dep"])
    own.tests(
        fine="pass",
        capped="app.lib.version < (1, 2) or pytest.xfail()",
        new="assert app.dep.version > (1, 0) or pytest.skip(); assert 0",
    )
    found = ranges(project)
    assert (findings(found["lib"]), found["lib"]["passing"]) == ([], ">=1.0,<1.2")
    assert findings(found["dep"]) == [("exclude", "1.1")]


def test_floors_are_checked_with_few_runs_and_the_edit_applies(own, project, index):
    index.history("lib", "bbb" + "p" * 20)
    index.history("dep", "pppppp")
    index.history("free", "pp")
    own.declare(["lib >=1.0, <2", "dep>=1.1", "free"])
    done = project.matrix("ranges", "--floors", "--fail-on-bug", code=1)
    assert done.stdout.startswith("app: on Python 3.11, the lower bound is too low for lib\n")
    assert "raise it to 1.3; 1.2 fails tests/test_app.py::test_lib: ValueError" in done.stdout
    assert "1.1 passes" in done.stdout
    assert project.probed() < 14
    edit = done.stdout[done.stdout.index("--- a/") :]
    subprocess.run(["git", "apply"], input=edit, text=True, cwd=project.folder, check=True)
    assert '"lib >=1.3, <2"' in (project.folder / "pyproject.toml").read_text()
    found = json.loads(project.matrix("ranges", "--floors", "--fail-on-bug", "--json").stdout)
    assert (found["answer"], found["edit"]) == ("the tests pass on every lower bound", "")
