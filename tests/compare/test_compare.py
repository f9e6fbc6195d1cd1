"""`matrix compare` on a package that runs no models, so that its repros are the cases."""

import json

import pytest

from tests.support.index import BEHAVIOURS, wheel
from tests.support.project import refusal

pytestmark = pytest.mark.fakes("uv", "python")


def compare(project, *arguments, code=1):
    return json.loads(project.matrix("compare", "lib", *arguments, "--json", code=code).stdout)


def test_a_regression_gets_a_script_an_issue_and_a_page(project, index):
    index.history("lib", "pb")
    project.repro()
    project.repro("healed", "import lib\nassert lib.version > (1, 0)")
    project.repro("always", "import lib\nassert False")
    found = compare(project, "1.0", "1.1", "--out=found")
    assert (found["answer"], found["cases"], found["fixed"]) == (
        "lib 1.0 to 1.1: 1 regression in 3 cases",
        3,
        ["healed"],
    )
    (regression,) = found["regressions"]
    assert (regression["cases"], regression["commit"]) == (["bug"], None)
    script = project.folder / regression["repro"]
    assert "lib.check()" in script.read_text()
    issue = script.with_suffix(".md").read_text()
    assert "--with lib==1.0" in issue and "--with lib==1.1" in issue and "bad shape" in issue

    runs = len(project.observations())
    assert compare(project, "1.0", "1.1", "--out=found")["regressions"] == [regression]
    assert len(project.observations()) == runs
    project.matrix("site")
    assert "1 regression in 3 cases" in (project.folder / "site/public/feed.xml").read_text()


def test_a_release_against_itself_gives_nothing(project, index):
    index.history("lib", "p")
    project.repro()
    said = project.matrix("compare", "lib", "1.0", "latest").stdout
    assert said.startswith("lib 1.0 to 1.0: nothing broke in 1 case\n")


def test_what_another_package_broke_is_not_counted(project, index):
    for minor, day in ((0, 10), (1, 30)):
        index.add("lib", f"1.{minor}", requires=["dep"], day=day)
        index.add("dep", f"1.{minor}", BEHAVIOURS["pb"[minor]], day=day)
    project.repro(code="import lib, dep\ndep.check()")
    found = compare(project, "1.0", "1.1", code=0)
    assert found["regressions"] == [] and "the cause is dep" in found["unconfirmed"]["bug"]


@pytest.mark.fakes("uv")
def test_a_pass_by_luck_is_not_counted(project, index, tmp_path):
    index.history("lib", "pp")
    first_run = f"import os; os.mkdir({str(tmp_path / 'ran')!r})"
    project.repro(code=f"import lib\nassert lib.version < (1, 1)\n{first_run}")
    found = compare(project, "1.0", "1.1", code=0)
    assert "cannot tell for 1" in found["answer"] and "luck" in found["unconfirmed"]["bug"]


@pytest.mark.fakes()
def test_a_commit_is_proven_and_a_branch_is_built(project, repository):
    repository.release("1.0")
    guilty = repository.edit("Tidy up", "size10 = 10\n", "size10 = 11\n")
    repository.commit("Unrelated")
    project.repro()
    (regression,) = compare(project, "1.0", "main", "--git", repository.folder)["regressions"]
    assert regression["commit"]["sha"] == guilty


def test_a_local_wheel_is_a_build(project, index):
    index.history("lib", "p")
    project.repro()
    name, data = wheel("lib", "1.1", BEHAVIOURS["b"])
    project.write(name, data)
    assert compare(project, "latest", name)["answer"].startswith("lib 1.0 to 1.1+local")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["1.0", "main"], "add --git PATH"),
        (["1.0", "1.1", "--only", "Nothing*"], "no case matches"),
        (["1.0", "1.1", "--skip", "model"], "models"),
        (["1.0", "other-1.0-py3-none-any.whl"], "is no wheel of lib"),
        (["1.0", "1.1"], "no case works on either build"),
    ],
)
def test_it_never_says_that_nothing_broke_where_nothing_ran(project, index, arguments, said):
    index.history("lib", "bb")
    project.repro()
    assert said in refusal(project.matrix("compare", "lib", *arguments, code=2))
