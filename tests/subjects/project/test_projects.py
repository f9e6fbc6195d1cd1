"""`matrix run`, `show` and `shell` on a project's own tests."""

from xml.etree import ElementTree

import pytest

from tests.support.own import SOURCE
from tests.support.project import program, refusal

pytestmark = pytest.mark.fakes("uv", "python")


@pytest.fixture
def app(own, index):
    index.history("lib", "pb")
    index.history("dep", "p")
    return own


def test_the_gate_fails_until_the_source_is_mended(app, project):
    done = app.run("--pin=lib==1.1", "--fail-on-bug", code=1)
    assert "bug: tests/test_app.py::test_lib with lib 1.1" in done.stderr
    assert "2 more tests with no failure" in done.stdout
    project.write("src/app/__init__.py", SOURCE.replace("lib.check()", "pass"))
    assert "3 pass" in app.run("--pin=lib==1.1", "--fail-on-bug").stdout
    app.declare(["lib<1.1", "dep"])
    assert "no cell could be tested" in app.run("--pin=lib==1.1", "--fail-on-bug", code=2).stderr


@pytest.mark.fakes()
def test_an_edit_reruns_the_tests_but_a_tools_output_does_not(app, project):
    app.tests(reads="assert open('data/a.txt').read()")
    project.write("data/a.txt", "a")
    assert app.verdicts() == {"reads": "pass"}
    for name in (
        "tests/__pycache__/a.pyc",
        ".venv/pyvenv.cfg",
    ):
        project.write(name, "changed")
    assert "nothing new to run" in app.run().stderr
    project.write("data/a.txt", "")
    assert app.verdicts() == {"reads": "bug"}


@pytest.mark.fakes("uv")
def test_no_test_takes_another_down(app, project):
    app.tests(
        crash="import ctypes; ctypes.string_at(0)",
        exits="os._exit(0)",
        after="pass",
        skipped="pytest.skip('not here')",
        expected="pytest.xfail()",
    )
    project.write("tests/test_aborts.py", "import os\nos.abort()")
    project.write("tests/test_broken.py", "import nothing")
    assert app.verdicts() == {
        **dict.fromkeys(["crash", "exits", "aborts.py", "broken.py"], "bug"),
        **dict.fromkeys(["skipped", "expected"], "untestable"),
        "after": "pass",
    }
    assert "SIGSEGV" in project.matrix("show").stdout


@pytest.mark.slow
@pytest.mark.fakes("uv")
def test_a_hang_and_a_crash_at_exit_are_told_apart_from_the_other_tests(app, project):
    app.tests(hangs="app.lib.version > (1, 0) and __import__('time').sleep(600)", fine="pass")
    answer = app.answer("--timeout=6", "--max-runs=2")
    assert [t["tests"] for t in answer["transitions"]] == [["tests/test_app.py::test_hangs"]]
    app.tests(fine="import atexit; atexit.register(os.abort)")
    assert app.verdicts() == {"fine": "pass", "(at exit)": "bug"}


@pytest.mark.fakes()
def test_settings_conftest_extras_groups_and_commands_are_the_projects(app, project, index):
    for name in ("fast", "helper", "unused"):
        index.add(name, "1.0")
    app.declare(
        more='[project.optional-dependencies]\nspeed = ["fast"]\nall = ["app[speed]"]\nother = ["unused"]\n'
        '[dependency-groups]\ntest = [{include-group = "base"}]\nbase = ["helper"]\n'
        '[tool.pytest.ini_options]\npython_functions = "check_*"'
    )
    project.write("conftest.py", "import pytest\n@pytest.fixture\ndef one(): return 1")
    project.write(
        "tests/test_app.py",
        "import fast, helper, subprocess\n"
        "def check_a(one): subprocess.run('use-lib', check=True, cwd='/')\ndef check_b(): assert 0",
    )
    asked = ["--with=.[all]", "--repro=tests/test_app.py::check_a", "--pin=lib==1.0"]
    project.matrix("run", *asked)
    ((case, verdict, lock),) = [(c["case"], c["verdict"], c["lock"]) for c in project.cells()]
    assert (case, verdict) == ("tests/test_app.py::check_a", "pass")
    assert set(lock) == {"lib", "dep", "fast", "helper", "pytest"}


def test_an_application_needs_no_build_and_tests_may_stand_in_the_package(app, project):
    project.write("src/app/a_test.py", "from app.generated import built\ndef test_built(): pass")
    assert "1 pass" in app.run(repro="src").stdout
    project.write("pyproject.toml", '[project]\nname = "app"\ndependencies = ["lib", "dep"]')
    assert "2 pass, 1 bug" in project.matrix("run", "--with=.").stdout


def test_bad_projects_and_tests_are_refused(app, project):
    project.write("docs/index.md", "")
    project.write("tools/helper.py", "x = 1")
    for words, cause in {
        "--with=. --repro=docs": "docs holds no tests",
        "--with=. --repro=tools": "tools holds no tests",
        "--with=. --repro=tests/test_app.py::test_none": "not found",
        "--with=. --repro=tests/test_ap.py::test_lib": "did you mean test_app.py",
        "--with=./docs --repro=tests": "is no project",
        "--with=./nowhere --repro=tests": "check the path",
        "--with=.[gpu] --repro=tests": "no extra gpu",
    }.items():
        assert cause in refusal(project.matrix("run", *words.split(), code=2)), words
    project.write("back_end.py", "raise RuntimeError('no compiler')")
    done = app.run(code=2)
    assert "does not build" in refusal(done)
    assert "RuntimeError: no compiler" in done.stderr


def test_results_are_shown_for_a_job_and_kept_off_the_site(app, project):
    project.write("tests/test_odd.py", "def test_odd(): raise ValueError('a|b `<x>` \\x1b\\0')")
    app.run("--pin=lib==1.0", "--pin=lib==1.1")
    shown = project.matrix("show", "--markdown", "--junit=out/results.xml", "--repro=tests/").stdout
    assert "| `tests/test_app.py::test_lib` | pass | **bug** |" in shown
    assert "``ValueError: a\\|b `<x>`" in shown.replace("`` ", "``")
    assert "broke between lib 1.0 and 1.1" in shown
    root = ElementTree.parse(project.folder / "out/results.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("8", "3")
    assert len({case.get("name") for case in root.iter("testcase")}) == 8
    project.matrix("site", "--out=public")
    assert not [
        p
        for p in (project.folder / "public").rglob("*")
        if p.is_file() and b"test_lib" in p.read_bytes()
    ]


@pytest.mark.fakes()
def test_a_shell_has_the_repro_at_hand_and_its_changes_reach_nothing(app, project):
    project.repro()
    shell = ["shell", "--repro=bug", "--pin=lib==1.1", "--"]
    done = project.matrix(*shell, "sh", "-c", "python bug.py 2>&1", code=1)
    assert "ValueError: bad shape" in done.stdout
    edit = "import lib; open(lib.__file__, 'a').write('def check(): pass')"
    project.matrix(*shell, "sh", "-c", f'python -c "{edit}" && python bug.py')
    assert all(
        "def check(): pass" not in p.read_text() for p in project.cache.rglob("lib/__init__.py")
    )
    tests = ["shell", "--with=.", "--repro=tests", "--pin=lib==1.1", "--"]
    assert (
        "1 failed, 2 passed"
        in project.matrix(*tests, "python", "-m", "pytest", "-q", code=1).stdout
    )
    assert project.matrix(*shell, "pip", "freeze").stdout == "lib==1.1\n"
    assert "cannot run nothing" in refusal(project.matrix(*shell, "nothing", code=2))


@pytest.mark.fakes()
def test_tests_and_a_shell_run_in_the_sandbox(app, project):
    program("bwrap")
    app.tests(blind=f"assert not os.path.exists({str(project.folder)!r})")
    assert app.verdicts("--sandbox") == {"blind": "pass"}
    project.matrix(
        "shell",
        "--with=.",
        "--repro=tests",
        "--pin=lib==1.0",
        "--sandbox",
        "--",
        "python",
        "-m",
        "pytest",
        "-q",
    )


def test_a_pytest_that_gives_up_is_no_pass(app, project):
    app.tests(before="pass", leaves="pytest.exit('no more')", breaks="assert 0", after="pass")
    hook = "def pytest_runtest_logreport(report): assert not report.failed"
    project.write("tests/conftest.py", hook)
    assert app.verdicts() == {"before": "pass", "leaves": "bug", "breaks": "bug", "after": "pass"}
    app.tests(fine="pass")
    project.write("tests/conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 1")
    assert app.verdicts() == {"fine": "pass", "(at exit)": "bug"}


def test_modules_at_the_top_of_an_application_find_their_data(app, project):
    project.write("pyproject.toml", '[project]\nname = "app"\ndependencies = ["lib"]')
    project.write("src/__init__.py", "")
    project.write(
        "src/types.py",
        "import pathlib\nlimit = (pathlib.Path(__file__).parents[1] / 'limit.txt').read_text()",
    )
    project.write("limit.txt", "3")
    project.write(
        "tests/test_app.py", "from src.types import limit\ndef test_it(): assert limit == '3'"
    )
    assert app.verdicts() == {"it": "pass"}
