"""A result is not reused, or compared, across CPUs with different vector features."""

import json

import pytest

from matrix.core.cpu import this_cpu

pytestmark = pytest.mark.fakes("uv", "python")


def pretend_that_1_0_ran_on(project, cpu):
    for file in project.results.glob("observations/*/*/*.json"):
        stored = json.loads(file.read_text())
        if stored["record"]["installed"]["lib"] == "1.0":
            for run in stored["record"]["observations"]:
                run["cpu"] = cpu
        file.write_text(json.dumps(stored))


def test_a_run_on_another_cpu_is_made_again(one_release):
    one_release.repro()
    one_release.matrix("run")
    assert [cell["cpu"] for cell in one_release.cells()] == [this_cpu()]
    pretend_that_1_0_ran_on(one_release, "Old Chip (mmx)")
    assert "nothing new" not in one_release.matrix("run").stderr
    assert "nothing new" in one_release.matrix("run").stderr


def test_a_change_between_two_cpus_is_not_blamed_on_the_release(project, index):
    index.history("lib", "pb")
    project.repro()
    project.matrix("run", "--pin=lib==1.0", "--pin=lib==1.1")
    pretend_that_1_0_ran_on(project, "Old Chip (mmx)")
    project.matrix("site")
    page = (project.folder / "site/public/repros/bug.html").read_text()
    assert "Old Chip with mmx" in page and "which may be the cause" in page
