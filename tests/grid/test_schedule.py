"""The scheduled workflow, played with its own command lines."""

import json
import shlex
import shutil
import subprocess

import yaml

from tests.support.project import ROOT, program

WORKFLOWS = ROOT / ".github" / "workflows"
JOBS = yaml.safe_load((WORKFLOWS / "matrix.yml").read_text())["jobs"]


def test_actionlint_passes():
    subprocess.run([program("actionlint"), *WORKFLOWS.iterdir()], cwd=ROOT, check=True)


def test_jobs_that_run_repros_cannot_write():
    for job in JOBS.values():
        scripts = " ".join(step.get("run", "") for step in job["steps"])
        runs_repros = "matrix job" in scripts or "matrix triage" in scripts
        assert not (runs_repros and "write" in job["permissions"].values())


def play(project, name, machine, branch, variables=None):
    """Run a job's `matrix` commands in a checkout of its own, with the branch's results."""
    folder = project.folder.parent / machine
    shutil.copytree(project.folder, folder, ignore=shutil.ignore_patterns(".matrix"))
    shutil.copytree(branch, folder / ".matrix/results")
    for store in project.folder.parent.glob("artifacts/*"):
        shutil.copytree(store, folder / "incoming", dirs_exist_ok=True)
    env = project.env | {"GITHUB_OUTPUT": "output", "STACKMATRIX_CACHE_DIR": str(folder / "cache")}
    prelude = f'matrix() {{ {shlex.join(project.command("matrix"))} "$@"; }}\n'
    scripts = [step["run"] for step in JOBS[name]["steps"] if "matrix " in step.get("run", "")]
    done = [
        subprocess.run(
            ["bash", "-ec", prelude + script],
            cwd=folder,
            env=env | (variables or {}),
            capture_output=True,
            text=True,
        )
        for script in scripts
    ]
    return folder, done


def comparable(cells):
    return sorted(json.dumps({**cell, "observed": None, "attempts": None}) for cell in cells)


def test_the_jobs_together_do_what_one_run_does(project, index, tmp_path):
    for minor, body in enumerate(["pass", "pass", "raise ValueError('no')"]):
        index.add("lib", f"1.{minor}", f"def check(): {body}")
    index.history("torch", "pp")
    project.grid(
        '[tool.stackmatrix.schedule]\nsplit = "torch"',
        lib=["1.0", "latest"],
        torch=["1.0", "latest"],
    )
    project.repro()
    project.repro("with_torch", "import torch\ntorch.check()", ["torch"], 'platform = "macos"')
    branch = tmp_path / "branch"
    branch.mkdir()

    folder, _ = play(project, "plan", "planner", branch)
    jobs = json.loads((folder / "output").read_text().removeprefix("jobs="))
    assert [job["name"] for job in jobs] == ["torch-1.0", "torch-1.1", "without-torch", "macos"]
    assert "latest" not in json.dumps([job["axes"] for job in jobs])
    for name, machine, job in [
        *(("run", job["name"], job) for job in jobs[:3]),
        ("triage", "triage", None),
    ]:
        folder, done = play(project, name, machine, branch, {"JOB": json.dumps(job)})
        assert [step.returncode for step in done] == [0] * len(done), done
        shutil.copytree(folder / ".matrix/results", tmp_path / "artifacts" / machine)
    folder, (merge, site) = play(project, "publish", "publisher", branch)
    assert (merge.returncode, site.returncode) == (1, 0)
    assert "new regression: bug broke between lib 1.1 and 1.2" in merge.stderr

    for command in (["run"], ["run", "--today"], ["triage"]):
        project.matrix(*command)
    merged = folder / ".matrix/results"
    assert comparable(project.cells("--results", merged)) == comparable(project.cells())

    # The next night the regression is no news, and nothing runs again.
    assert play(project, "publish", "publisher-2", merged)[1][0].returncode == 0
    (again,) = play(project, "run", "again", merged, {"JOB": json.dumps(jobs[2])})[1]
    assert again.stderr.count("nothing new to run") == 2
