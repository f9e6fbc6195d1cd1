"""The scheduled workflow, played with its own command lines."""

import json
import shutil
import subprocess

import pytest

from tests.support.github import JOBS, GitHub
from tests.support.project import ROOT, program

WORKFLOWS = ROOT / ".github" / "workflows"


def test_actionlint_passes():
    subprocess.run([program("actionlint"), *WORKFLOWS.iterdir()], cwd=ROOT, check=True)


def test_jobs_that_run_repros_cannot_write():
    for job in JOBS.values():
        scripts = " ".join(step.get("run", "") for step in job["steps"])
        runs_repros = "matrix job" in scripts or "matrix triage" in scripts
        assert not (runs_repros and "write" in job["permissions"].values())


def comparable(cells):
    return sorted(json.dumps({**cell, "observed": None, "attempts": None}) for cell in cells)


@pytest.fixture
def github(project):
    program("jq")
    made = GitHub(project)
    yield made
    made.close()


def night(github):
    """Its jobs, and the machines that ran them, the publisher last."""
    github.start_run()
    jobs = json.loads(github.play("plan").values["steps.plan.outputs.jobs"])
    machines = [github.play("run", job) for job in jobs if job["name"] != "macos"]
    machines.append(github.play("triage"))
    assert not any(each.failed for each in machines), [each.log for each in machines]
    return jobs, [*machines, github.play("publish")]


def records(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.json")}


@pytest.mark.slow
def test_two_nights_on_one_commit_and_a_rerun(project, index, github):
    for minor, body in enumerate(["pass", "pass", "raise ValueError('no')"]):
        index.add("lib", f"1.{minor}", f"def check(): {body}")
    index.history("torch", "pp")
    split = '[tool.stackmatrix.schedule]\nsplit = "torch"'
    project.grid(split, lib=["1.0", "latest"], torch=["1.0", "latest"])
    project.repro()
    project.repro("with_torch", "import torch\ntorch.check()", ["torch"], 'platform = "macos"')
    git = ["git", "-C", github.remote, "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    empty = subprocess.check_output([*git, "mktree"], input=b"").strip()
    commit = subprocess.check_output([*git, "commit-tree", empty, "-m", "x"]).strip()
    subprocess.run([*git, "update-ref", "refs/heads/fix/results", commit], check=True)

    jobs, (*_, publisher) = night(github)
    assert [job["name"] for job in jobs] == ["torch-1.0", "torch-1.1", "without-torch", "macos"]
    assert "latest" not in json.dumps([job["axes"] for job in jobs])
    assert publisher.failed and "new regression: bug broke between lib 1.1 and 1.2" in publisher.log
    assert "fails on lib 1.2" in (github.site / "badges/bug.svg").read_text()
    for command in (["run"], ["run", "--today"], ["triage"]):
        project.matrix(*command)
    first = publisher.folder / ".matrix/results"
    assert comparable(project.cells("--results", first)) == comparable(project.cells())
    handed_in = [records(path) for name, path in github.artifacts.items() if "results" in name]
    assert sum(map(len, handed_in)) == len(records(first))  # each record once

    index.add("lib", "1.3", "def check(): pass")
    shutil.rmtree(project.cache / "index")  # a night has passed
    jobs, (unchanged, *_, publisher) = night(github)
    assert unchanged.log.count("nothing new to run") == 2
    assert not publisher.failed, publisher.log  # the regression is no news
    assert "fixed in lib 1.3" in (github.site / "badges/bug.svg").read_text()
    assert records(github.artifacts["results-without-torch-attempt-1"]).isdisjoint(records(first))

    github.attempt += 1
    again = [github.play("run", jobs[2]), github.play("triage"), github.play("publish")]
    assert not any(each.failed for each in again) and len(github.deployed) == 3

    github.attempt, github.frozen = 3, True
    stale = github.play("publish")
    assert stale.failed and "still serves the results of" in stale.log
