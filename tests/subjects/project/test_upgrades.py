"""`bisect` on a project's own tests."""

import json

import pytest

from tests.support.own import ENVS, stories
from tests.support.project import refusal
from tests.support.repository import git

pytestmark = pytest.mark.fakes("uv", "python")


def uv_lock(**versions):
    needs = ", ".join(f'{{ name = "{name}" }}' for name in versions)
    text = f'version = 1\nrequires-python = ">=3.11"\n[[package]]\nname = "app"\nversion = "1.0"\nsource = {{ editable = "." }}\ndependencies = [{needs}]\n'
    text += '[package.dev-dependencies]\ntest = [{ name = "pytest" }]\n'
    for name, version in (versions | {"pytest": "9.0"}).items():
        text += (
            f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ registry = "x" }}\n'
        )
    return text


@pytest.mark.fakes()
def test_a_lock_from_git_gives_the_release_and_a_command_and_writes_nothing(own, project, index):
    index.history("lib", "ppdd")  # a dropped name is the project's bug, and no mere drift
    index.history("dep", "pp")
    own.declare(more='[dependency-groups]\ntest = ["pytest"]')
    project.write("uv.lock", uv_lock(lib="1.0", dep="1.0"))
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(project.folder, *words)
    project.write("uv.lock", uv_lock(lib="1.3", dep="1.1"))
    before = own.state()
    asked = [
        "--with",
        ".",
        "--repro",
        "tests",
        "--good-env",
        "HEAD:uv.lock",
        "--bad-env",
        "uv.lock",
    ]
    said = project.bisect(*asked).stdout
    assert said.startswith("tests: lib broke between 1.1 and 1.2\n")
    assert "uv lock --upgrade-package 'lib<=1.1'\n" in said
    assert "note" not in said
    assert own.state() == before
    answer = json.loads(project.bisect(*asked, "--json").stdout)
    assert (answer["package"], answer["cure"]) == ("lib", "lib==1.1")
    assert answer["cured_lock"] == {"dep": "1.1", "lib": "1.1", "pytest": "9.0"}
    comment = project.bisect(*asked, "--markdown").stdout
    assert "bisect --repro tests --with . --good-env HEAD:uv.lock --bad-env uv.lock" in comment
    for wrong, cause in (("nope:uv.lock", "no revision 'nope'"), ("HEAD:a.lock", "no file a.lock")):
        assert cause in refusal(project.bisect(*asked, "--good-env", wrong, code=2))


def test_two_causes_give_two_answers_and_a_red_test_hides_neither(own, project, index):
    index.history("lib", "pbb")
    index.history("dep", "ppb")
    own.declare(more='[tool.pytest.ini_options]\naddopts = "-x"')
    own.tests(
        red="assert 0", lib="app.use_lib()", dep="app.use_dep()", also="app.use_lib()", fine="pass"
    )
    own.freezes("lib==1.0 dep==1.0", "lib==1.2 dep==1.2")
    said = project.bisect("--with=.", "--repro=tests", *ENVS).stderr
    assert "3 tests turned red:\n  tests/test_app.py::test_lib: ValueError: bad shape" in said
    assert "suspects, 2 of 2 changed packages: dep, lib\nsuspects, 1 of 2" in said
    answer = own.answer(*ENVS)
    assert stories(answer) == {"lib broke 1.0 1.1": ["lib", "also"], "dep broke 1.1 1.2": ["dep"]}
    assert (answer["package"], answer["red"]) == (None, ["tests/test_app.py::test_red"])
    assert answer["cure_command"] == "pip install dep==1.1 lib==1.0"
    ran_all = [run for run in project.observations() if len(run["tests"]) == 5]
    assert len(ran_all) == 3  # the two sides, and the cure


@pytest.mark.slow
def test_a_cause_behind_another_is_found_and_cured_too(own, index):
    index.history("lib", "pb")
    index.history("dep", "poo")
    own.tests(both="app.use_lib(); app.use_dep()")
    own.freezes("lib==1.0 dep==1.0", "lib==1.1 dep==1.2")
    answer = own.answer(*ENVS)
    assert list(stories(answer)) == ["lib broke 1.0 1.1", "dep broke 1.0 1.1"]
    assert answer["cure"] == "dep==1.0 lib==1.0"


@pytest.mark.slow
def test_a_test_that_needs_the_others_is_searched_with_them(own, index):
    index.history("lib", "ppb")
    index.history("dep", "p")
    own.tests(first="app.armed = True", second="hasattr(app, 'armed') and app.use_lib()")
    own.freezes("lib==1.0 dep==1.0", "lib==1.2 dep==1.0")
    assert stories(own.answer(*ENVS)) == {"lib broke 1.1 1.2": ["second"]}


def test_a_test_that_failed_once_blames_nothing(own, index, tmp_path):
    index.history("lib", "pp")
    index.history("dep", "p")
    mark = str(tmp_path / "once")
    own.tests(
        once=f"app.lib.version == (1, 0) or os.path.exists({mark!r}) or open({mark!r}, 'x').fail"
    )
    own.freezes("lib==1.0 dep==1.0", "lib==1.1 dep==1.0")
    answer = own.answer(*ENVS, code=1)
    assert (answer["package"], answer["transitions"]) == (None, [])
    assert "cannot tell" in answer["answer"]


def test_a_failed_import_of_the_conftest_fails_every_test(own, project, index):
    index.history("lib", "pi")
    index.history("dep", "p")
    project.write("tests/conftest.py", "import app")
    own.freezes("lib==1.0 dep==1.0", "lib==1.1 dep==1.0")
    assert stories(own.answer(*ENVS)) == {"lib broke 1.0 1.1": ["lib", "dep", "fine"]}


@pytest.mark.slow
def test_a_listing_without_pytest_is_completed_and_its_own_line_passed_over(own, project, index):
    index.history("lib", "pb")
    index.history("dep", "p")
    project.write("good.txt", "-e git+https://example.invalid/app@1#egg=app\nlib==1.0")
    project.write("bad.txt", "app==1.0\nlib==1.1")
    assert own.answer(*ENVS)["package"] == "lib"


@pytest.mark.slow
def test_along_releases_each_test_has_its_history(own, index):
    index.history("lib", "pbbp")
    index.history("dep", "p")
    own.tests(lib="app.use_lib()", old="assert app.lib.version < (1, 3)", red="assert 0")
    answer = own.answer("--package=lib")
    assert stories(answer) == {
        "lib broke 1.0 1.1": ["lib"],
        "lib fixed 1.2 1.3": ["lib"],
        "lib broke 1.2 1.3": ["old"],
    }
    assert stories(own.answer("--package=lib", "--good=1.2", "--bad=1.3")) == {
        "lib broke 1.2 1.3": ["old"]
    }
    own.tests(fine="pass", red="assert 0")
    assert "not reproduced" in own.answer("--package=lib", code=1)["answer"]


def test_a_script_can_import_the_project(own, project, index):
    index.history("lib", "pd")
    index.history("dep", "p")
    project.write("use.py", "import app.generated\napp.use_lib()")
    answer = project.answer("--with=.", repro="use.py")
    assert answer["answer"] == "use: broke between lib 1.0 and 1.1"


def test_locks_that_break_no_test_are_refused(own, project, index):
    index.history("lib", "pp")
    index.history("dep", "p")
    own.freezes("lib==1.0 dep==1.0", "lib==1.1 dep==1.0")
    assert "3 tests passed in both" in refusal(
        project.bisect("--with=.", "--repro=tests", *ENVS, code=2)
    )
    assert "add --with ." in refusal(project.bisect("--repro=tests", *ENVS, code=2))


def test_a_package_that_merely_cannot_load_beside_the_culprit_is_not_blamed(own, index):
    index.history("lib", "ppdd")
    index.add(
        "dep",
        "1.0",
        "import lib\nif lib.version >= (1, 2): raise ImportError('built for an older lib')\ndef check(): pass",
    )
    index.add("dep", "1.1", "def check(): pass")
    own.freezes("lib==1.0 dep==1.0", "lib==1.3 dep==1.1")
    answer = own.answer(*ENVS)
    assert answer["answer"] == "tests: lib broke between 1.1 and 1.2"
    assert (answer["cure"], answer["cured_lock"]["dep"]) == ("lib==1.1", "1.1")
