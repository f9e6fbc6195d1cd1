"""In a given environment, each test gets the verdict that `uv run pytest` gives it."""

import importlib.metadata
import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import uv

from matrix.envs.freeze import read_freeze
from matrix.subjects.project.project import Project
from matrix.subjects.project.tree import Tree
from tests.support.index import BEHAVIOURS, wheel
from tests.support.own import EDITABLE_BACK_END
from tests.support.project import refusal
from tests.support.repository import git

BUILD = '[build-system]\nrequires = []\nbuild-backend = "back_end"\nbackend-path = ["."]\n'


def pyproject(name="app", needs=("lib",), more='[dependency-groups]\ndev = ["pytest"]'):
    head = f'[project]\nname = "{name}"\nversion = "1.0"\nrequires-python = ">=3.11"\n'
    return f"{head}dependencies = {json.dumps(needs)}\n{more}\n"


def package(project, folder, name, code="", **declared):
    project.write(f"{folder}/pyproject.toml", pyproject(name, **declared) + BUILD)
    project.write(f"{folder}/back_end.py", EDITABLE_BACK_END)
    project.write(f"{folder}/src/{name}/__init__.py", code)


def run_uv(project, *arguments, folder="."):
    env = project.env | {
        "PYTHONPATH": "",
        "UV_CACHE_DIR": str(project.cache / "plain"),
        "UV_PROJECT_ENVIRONMENT": str(project.cache / "venv"),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    command = [uv.find_uv_bin(), *arguments]
    return subprocess.run(
        command, cwd=project.folder / folder, env=env, capture_output=True, text=True
    )


def agreed(project, *extras, folder="."):
    """Return the verdicts by test name, once ours have proved equal to pytest's."""
    given = f"./{folder}[{','.join(extras)}]"
    project.matrix("run", f"--with={given}", f"--repro={folder}/tests")
    ours = {cell["case"].rpartition("::test_")[2]: cell["verdict"] for cell in project.cells()}
    report = project.cache / "junit.xml"
    options = [f"--extra={extra}" for extra in extras]
    done = run_uv(
        project,
        "run",
        *options,
        "pytest",
        "--no-header",
        f"--junitxml={report}",
        "tests",
        folder=folder,
    )
    assert report.exists(), done.stdout + done.stderr
    words = {"failure": "bug", "error": "bug", "skipped": "untestable"}
    theirs = {
        case.get("name").removeprefix("test_"): next(
            (words[child.tag] for child in case if child.tag in words), "pass"
        )
        for case in ElementTree.parse(report).iter("testcase")
    }
    assert ours == theirs
    return ours


def write_tests(project, folder=".", **bodies):
    functions = "".join(f"def test_{name}(): {body}\n" for name, body in bodies.items())
    project.write(f"{folder}/tests/test_it.py", f"import glob, pathlib, pytest\n{functions}")


@pytest.fixture
def app(project, index, with_pytest):
    index.history("lib", "p")
    project.write("pyproject.toml", pyproject())
    return project


def add_plugin(index, name, code):
    module = name.replace("-", "_")
    points = {f"{module}-1.0.dist-info/entry_points.txt": f"[pytest11]\n{module} = {module}\n"}
    index.add(name, "1.0", code, files=points, requires=["pytest"], day=1801)


def test_a_test_that_is_run_again_has_its_last_verdict(app, index):
    files = importlib.metadata.files("pytest-rerunfailures")
    source = next(each for each in files if each.name == "pytest_rerunfailures.py").read_text()
    add_plugin(index, "pytest-rerunfailures", source)
    settings = '[tool.pytest.ini_options]\naddopts = "--reruns 1"'
    groups = '[dependency-groups]\ndev = ["pytest-rerunfailures"]\n'
    app.write("pyproject.toml", pyproject(more=groups + settings))
    app.write(
        "tests/test_it.py",
        """
        import pytest
        tries = []
        def test_never(): assert 0
        def test_second(): tries.append(1); assert tries[1:]
        @pytest.mark.flaky(reruns=2)
        def test_marked(): assert 0
        """,
    )
    assert agreed(app) == {"never": "bug", "second": "pass", "marked": "bug"}
    app.matrix("run", "--with=.", "--fail-on-bug", code=1)


def test_tests_see_all_that_git_tracks_and_the_project_in_place(app):
    package(app, ".", "app", "here = __file__")
    app.write("samples/a.txt", "bad")
    app.write("samples/old.egg-info/PKG-INFO", "")
    app.write("helper.py", "")
    write_tests(
        app,
        data="assert all(open(p).read() == 'good' for p in glob.glob('*/*.txt'))",
        tracked="assert glob.glob('*/*.egg-info/*')",
        in_place="import app; assert (pathlib.Path(app.here).parents[2] / 'samples').is_dir()",
        built="import app.generated",
        top_is_no_package="import helper",
    )
    git(app.folder, "init")
    git(app.folder, "add", ".")
    verdicts = agreed(app)
    assert [name for name in verdicts if verdicts[name] == "bug"] == ["data", "top_is_no_package"]


def test_a_package_comes_from_its_explicit_index(app, index, other_index):
    index.add("lib", "9.0", BEHAVIOURS["b"])
    other_index.history("lib", "bp")
    other_index.dated = False
    tables = f'[[tool.uv.index]]\nname = "own"\nurl = "{other_index.url}"\nexplicit = true\n'
    tables += '[tool.uv.sources]\nlib = { index = "own" }\n[dependency-groups]\ndev = ["pytest"]'
    app.write("pyproject.toml", pyproject(more=tables))
    write_tests(app, own="import lib; lib.check()")
    assert agreed(app) == {"own": "pass"}
    assert app.answer("--with=.", repro="tests")["answer"].endswith("fixed between lib 1.0 and 1.1")
    app.write("old.txt", "lib==1.0")
    app.repro()
    asked = ["--repro=bug", "--good-env=uv.lock", "--bad-env=old.txt"]
    assert "takes lib from an explicit index" in refusal(app.bisect(*asked, code=2))


@pytest.fixture
def workspace(app, index):
    for name in ("fixtures", "unused", "docs"):
        index.add(name, "1.0")
    app.write(
        "pyproject.toml",
        '[tool.uv.workspace]\nmembers = ["libs/*"]\n[tool.uv.sources]\ncore = { workspace = true }\n'
        "[tool.pytest.ini_options]\naddopts = \"-m 'not slow'\"\nmarkers = ['slow']",
    )
    groups = '[dependency-groups]\nmy_group = ["pytest", "fixtures"]\ndev = ["docs"]\n'
    groups += '[tool.uv]\ndefault-groups = ["my_group"]'
    package(app, "libs/app", "app", "import core", needs=["core"], more=groups)
    package(app, "libs/core", "core", "import lib", more="")
    package(app, "libs/other", "other", needs=["unused"], more="")
    return app


def test_a_workspace_member_runs_under_the_settings_of_its_root(workspace):
    workspace.write("conftest.py", "import pytest\n@pytest.fixture\ndef one(): return 1")
    workspace.write(
        "libs/app/tests/test_it.py",
        """
        import app, fixtures, pytest
        def test_fixture(one): assert one
        def test_undeclared(): import docs
        @pytest.mark.slow
        def test_deselected(): assert 0
        """,
    )
    assert agreed(workspace, folder="libs/app") == {"fixture": "pass", "undeclared": "bug"}


def test_the_default_group_is_installed_beside_a_test_group(app, index):
    add_plugin(index, "pytest-cov", "def pytest_addoption(parser): parser.addoption('--cov')")
    groups = '[dependency-groups]\ndev = ["pytest-cov"]\ntest = ["pytest"]\n'
    app.write("pyproject.toml", pyproject(more=f'{groups}[tool.pytest]\naddopts = ["--cov=app"]'))
    write_tests(app, fine="pass")
    assert agreed(app) == {"fine": "pass"}


def test_overrides_local_wheels_and_sdists_are_installed(app, index):
    index.add("lib", "2.0")
    index.add("dep", "1.0", requires=["lib<2"])
    index.add_sdist("plain", "1.0")
    name, data = wheel("vendored", "1.0", requires=["dep", "plain"])
    app.write(f"wheels/{name}", data)
    more = '[dependency-groups]\ndev = ["pytest"]\n[tool.uv]\noverride-dependencies = ["lib>=2"]\n'
    more += f'[tool.uv.sources]\nvendored = {{ path = "wheels/{name}" }}'
    app.write("pyproject.toml", pyproject(needs=["vendored"], more=more))
    write_tests(app, all="import vendored, dep, plain, lib; assert lib.version == (2, 0)")
    assert agreed(app) == {"all": "pass"}


def exported(project, *options, folder="."):
    options = ["--no-hashes", "--no-emit-workspace", "--quiet", *options]
    done = run_uv(project, "export", *options, folder=folder)
    assert not done.returncode, done.stderr
    return dict(line.split("==") for line in done.stdout.splitlines() if "==" in line)


def ours(project, given=None):
    needs = []
    if given:
        own = Project(f"{project.folder}/{given}", lambda folder: Tree(folder, project.results))
        needs = [own.needs(own.declared(), named=True)]
    return read_freeze(project.folder / "uv.lock", "3.11", None, needs).packages


def test_a_workspace_lock_gives_what_uv_exports(workspace):
    assert exported(workspace, folder="libs/app") == ours(workspace, "libs/app")
    assert ours(workspace, "libs/app").keys() == {"lib", "pytest", "fixtures"}
    assert exported(workspace) == ours(workspace)


def test_a_lock_with_conflicting_extras_gives_what_uv_exports(app, index):
    index.history("torch", "pp")
    extras = '[project.optional-dependencies]\ncpu = ["torch==1.0"]\ngpu = ["torch==1.1"]\n'
    conflict = '[tool.uv]\nconflicts = [[{ extra = "cpu" }, { extra = "gpu" }]]'
    app.write("pyproject.toml", pyproject(more=extras + conflict))
    assert exported(app) == ours(app) == ours(app, ".") == {"lib": "1.0"}
    assert exported(app, "--extra=gpu") == ours(app, ".[gpu]") == {"lib": "1.0", "torch": "1.1"}
    assert exported(app, "--extra=cpu") == ours(app, ".[cpu]")


@pytest.mark.fakes("uv", "python")
def test_a_conda_row_that_no_index_has_does_not_stop_the_search(project, index):
    index.history("lib", "pb")
    index.history("msgpack", "p")
    project.repro()
    for name, version in {"good.txt": "1.0", "bad.txt": "1.1"}.items():
        rows = (f"{x} {version} py311_0" for x in ("lib", "only-on-conda"))
        lines = ["# Name Version Build", *rows, "msgpack-python 1.0 py311_0"]
        project.write(name, "\n".join(lines))
    answer = project.answer("--good-env=good.txt", "--bad-env=bad.txt")
    assert answer["package"] == "lib"
    assert "only-on-conda 1.0, only-on-conda 1.1" in str(answer["notes"])
    assert read_freeze(Path(project.folder, "good.txt"), "3.11").packages["msgpack"] == "1.0"
