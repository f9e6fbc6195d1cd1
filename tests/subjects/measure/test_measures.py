"""Measures and outputs through the commands. The numbers are printed, so that no clock decides."""

import pytest

from tests.support.project import refusal, story

pytestmark = pytest.mark.fakes("uv", "python")

PRINTS = "import lib\nprint('cost', lib.cost)"


def costs(index, *values, name="lib"):
    for minor, value in enumerate(values):
        index.add(name, f"1.{minor}", f"cost = {value}")


def test_steps_have_a_kind_a_ratio_and_a_chart(project, index):
    costs(index, 10, 11, "1 / 0", 44, 11)
    project.repro(code=PRINTS)
    answer = project.answer("--measure=cost")
    assert story(answer) == ["worse 1.1 1.3", "better 1.3 1.4"]
    worse = answer["transitions"][0]
    assert (worse["ratio"], worse["interval"], worse["between"]) == (4, [4, 4], ["1.2"])
    assert (worse["blame"], answer["affected"]) == ("confirmed", None)
    asked = ["--repro=bug", "--measure=cost", "--from=1.3"]
    said = project.bisect(*asked, "--higher-is-better").stdout
    assert said.startswith("bug: worse between lib 1.3 and 1.4: it prints a number 4 times lower\n")
    assert f"measured    {'#' * 6:<24} 11\n" in said
    assert (
        "no step of 5 times" in project.bisect(*asked, "--threshold=5", "--markdown", code=1).stdout
    )
    assert "no ratio above 1" in refusal(project.bisect(*asked, "--threshold=0.1", code=2))
    assert "--measure is missing" in refusal(
        project.bisect("--repro=bug", "--count-imports", code=2)
    )


@pytest.mark.slow
def test_blame_goes_to_the_package_that_moved_along(project, index):
    for version, day in (("1.0", 10), ("1.1", 30)):
        index.add("lib", version, "from dep import cost", requires=["dep"], day=day)
    costs(index, 1, 3, name="dep")
    project.repro(code=PRINTS)
    (step,) = project.answer("--measure=cost")["transitions"]
    assert (step["blame"], step["cause"]) == ("elsewhere", ["dep"])
    project.write("good.txt", "lib==1.0\ndep==1.0")
    project.write("bad.txt", "lib==1.1\ndep==1.1")
    answer = project.answer("--measure=cost", "--good-env=good.txt", "--bad-env=bad.txt")
    assert (answer["package"], story(answer), answer["cure"]) == (
        "dep",
        ["worse 1.0 1.1"],
        "dep==1.0",
    )


@pytest.mark.slow
def test_a_step_has_its_commit(project, repository):
    project.repro(code="import lib\nprint('cost', lib.sizes.size20)")
    repository.release("1.0")
    repository.edit("Rename", "size5 = 5", "size5 = 6")
    culprit = repository.edit("Grow", "size20 = 20", "size20 = 80")
    repository.release("1.1")
    (step,) = project.answer("--measure=cost", "--git", repository.folder)["transitions"]
    assert step["commit"]["sha"] == culprit
    assert "measures like 1.0" in step["commit"]["evidence"]


@pytest.mark.slow
@pytest.mark.fakes()
def test_memory_and_the_clock_of_imports(project, index):
    index.add("lib", "1.0", "def check(): pass")
    index.add("lib", "1.1", "import time; time.sleep(0.05)\ndef check(): b'x' * 10**8")
    project.repro()
    assert story(project.answer("--measure=memory")) == ["worse 1.0 1.1"]
    slow = max(project.observations(), key=lambda run: run["peak_memory"])
    assert 0.05 <= slow["import_seconds"] < slow["script_seconds"]


def test_the_grid_tracks_a_measure_and_the_site_shows_its_steps(project, index):
    costs(index, 10, 10, 30, 10)
    project.repro(code=PRINTS, header='measure = "cost"')
    project.grid(lib=["1.0", "1.2", "1.3"])
    done = project.matrix("run", "--fail-on-regression", code=1)
    assert "worse between lib 1.0 and 1.2" in done.stdout
    assert "nothing new to run" in project.matrix("run").stderr
    assert "worse between lib 1.1 and 1.2" in project.matrix("triage").stdout
    project.matrix("site", "--out=public")
    pages = project.folder / "public"
    feed = (pages / "feed.xml").read_text()
    assert feed.count("<entry>") == 2
    assert (
        "bug: worse between lib 1.1 and 1.2" in feed and "it prints a number 3 times higher" in feed
    )
    assert (pages / "repros/bug.html").read_text().count('class="level"') == 3
    assert "1 got slower or used more memory" in (pages / "releases/lib-1.2.html").read_text()
    undone = '"1.0 1.3":[[["broke",0,"broke"],["fixed",0,"got fixed"]],'
    assert undone in next(pages.glob("data/upgrade-*.js")).read_text()


@pytest.mark.fakes("uv")
def test_output_changes_leave_out_clocks_addresses_and_versions(project, index):
    costs(index, 1.0, 1.0, 1.0, 2.5, 2.5)
    project.repro(
        code="""
        import datetime, importlib.metadata, random, lib
        print(importlib.metadata.version("lib"))
        print("lib", lib.version, "at", object(), "on", datetime.datetime.now().date())
        print(random.random())
        print(lib.cost)
        print(*{"one", "two", "three", "four", "five", "six"}, sep="\\n")
        """
    )
    answer = project.answer(code=1)
    ((before, after, diff),) = [
        (c["before"], c["after"], c["diff"]) for c in answer["output_changes"]
    ]
    assert (before, after) == ("1.2", "1.3")
    assert [line for line in diff.splitlines() if line[0] in "+-"] == ["-1.0", "+2.5"]
    assert answer["transitions"] == []
    assert "its output changes between lib 1.2 and 1.3" in answer["answer"]
    assert "  -1.0\n  +2.5\n" in project.bisect("--repro=bug", code=1).stdout
