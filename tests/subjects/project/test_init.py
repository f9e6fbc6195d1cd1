"""`matrix init`, and the schedule and the page that it sets up."""

import json
import re
import subprocess
import tomllib
from types import SimpleNamespace

import pytest
import yaml

from matrix.api import init
from tests.support.github import GitHub
from tests.support.project import ROOT, program

pytestmark = pytest.mark.fakes("uv", "python")
SOURCE = "git+https://github.com/owner/stackmatrix@v1"


@pytest.fixture
def app(own, index):
    index.history("lib", "bppppppb")
    index.history("dep", "ppp")
    own.declare(["lib>=1.0", "dep>=1.1,<1.2"])
    return own


def test_it_writes_the_axes_and_a_workflow_and_overwrites_nothing(app, project):
    before = (project.folder / "pyproject.toml").read_text()
    project.matrix("init", f"--from={SOURCE}")
    after = (project.folder / "pyproject.toml").read_text()
    assert after.startswith(before)
    assert tomllib.loads(after)["tool"]["stackmatrix"] == {
        "project": {"with": ["."], "tests": "tests", "publish": True},
        "axes": {"lib": ["1.0", "1.1", "1.3", "1.5", "latest"], "dep": ["1.1"]},
    }
    (workflow,) = (project.folder / ".github/workflows").iterdir()
    job = yaml.safe_load(workflow.read_text())["jobs"]["grid"]
    assert job["uses"] == "owner/stackmatrix/.github/workflows/grid.yml@v1"
    assert job["with"]["install"] == SOURCE
    workflow.write_text("mine")
    assert project.matrix("init", f"--from={SOURCE}").stdout.count("kept") == 2
    assert (workflow.read_text(), (project.folder / "pyproject.toml").read_text()) == (
        "mine",
        after,
    )


def test_the_reusable_workflow_is_copied_if_github_cannot_fetch_it(app, project):
    project.matrix("init", "--from=stackmatrix==0.3.0")
    folder = project.folder / ".github/workflows"
    ours = (ROOT / ".github/workflows/grid.yml").read_text()
    assert (folder / "stackmatrix-grid.yml").read_text() == ours
    subprocess.run(["git", "init", "--quiet"], cwd=project.folder, check=True)
    subprocess.run([program("actionlint")], cwd=project.folder, check=True)


@pytest.mark.parametrize(
    ("recorded", "source"),
    [
        (None, f"stackmatrix=={init.__version__}"),
        ({"url": "https://example.invalid/s.whl"}, "https://example.invalid/s.whl"),
        ({"url": "file:///no/such/s.whl"}, "/no/such/s.whl"),
        (
            {"url": "https://me:secret@example.invalid/s", "vcs_info": {"commit_id": "abc"}},
            "git+https://example.invalid/s@abc",
        ),
    ],
)
def test_the_workflow_installs_the_running_copy(monkeypatch, recorded, source):
    text = recorded and json.dumps(recorded)
    installed = SimpleNamespace(read_text=lambda _: text)
    monkeypatch.setattr(init.importlib.metadata, "distribution", lambda _: installed)
    assert init.own_source() == source


def test_the_page_shows_releases_failures_ranges_and_a_badge(app, project):
    app.run("--pin=lib==1.0")
    assert "publish = true" in project.matrix("site").stderr
    assert "publish = true" in (project.folder / "site/public/index.html").read_text()
    project.matrix("init", f"--from={SOURCE}")
    project.matrix("run")
    assert project.probed() <= 1 + 5 + 1  # The axes are varied one at a time.
    project.matrix("site")
    assert "nothing new to run" in project.matrix("run").stderr
    page = (project.folder / "site/public/index.html").read_text()
    assert "<code>lib&gt;=1.1,&lt;=1.5</code>" in page
    assert "tests/test_app.py::test_lib" in page and "ValueError: bad shape" in page
    assert "fails with lib 1.7" in (project.folder / "site/public/badges/app.svg").read_text()


@pytest.mark.slow
@pytest.mark.fakes()
def test_the_played_workflow_publishes_the_page(app, project):
    program("jq")
    project.matrix("init", f"--from={SOURCE}")
    github = GitHub(project)
    try:
        github.start_run()
        jobs = json.loads(github.play("plan").values["steps.plan.outputs.jobs"])
        machines = [*(github.play("run", job) for job in jobs), github.play("triage")]
        publisher = github.play("publish")
    finally:
        github.close()
    assert [job["name"] for job in jobs] == ["lib", "dep"]
    assert not any(each.failed for each in machines), [each.log for each in machines]
    assert "new regression: tests/test_app.py::test_lib broke" in publisher.log
    assert "Which releases does app work with?" in (github.site / "index.html").read_text()


def test_the_terminal_has_a_table_for_each_dependency(app, project):
    project.matrix("init", f"--from={SOURCE}")
    project.matrix("run")
    table = project.matrix("show", "--all").stdout
    assert sorted(re.findall(r"(?m)^(\w+) +1\.\d", table)) == ["dep", "lib"]
