import csv
import io
import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from matrix.core.versions import PLATFORM
from tests.support.index import BEHAVIOURS, wheel
from tests.support.project import CHECK, ROOT, refusal

pytestmark = pytest.mark.fakes("uv", "python")

TABLE = f"""\
3 repros in 10 cells: 6 pass, 4 bug

{PLATFORM}, resolved by date
lib               1.0   1.1
bug               pass  bug   ValueError: no
bug (workaround)  pass  pass
pair [dep 1.0]    pass  pass
pair [dep 2.0]    bug   bug   AssertionError: too new

tool    1.0  1.2
beside  bug  pass  KeyError: 'something else'
"""


@pytest.fixture
def stack(project, index):
    index.add("lib", "1.0", "def check(): pass")
    index.add("lib", "1.1", "def check(): raise ValueError('no')")
    index.add("lib", "1.2rc1")
    index.add("dep", "1.0")
    index.add("dep", "2.0")
    index.history("tool", "opp")
    project.grid(lib=["1.0", "latest"], dep=["1.0", "latest"])
    project.repro(
        code="import sys, lib\nsys.argv[1:] or lib.check()",
        header='cases = { workaround = ["--safe"] }',
    )
    project.repro("pair", "import dep\nassert dep.version < (2,), 'too new'", ["lib", "dep"])
    project.repro("beside", "import tool\ntool.check()", ["tool"], 'reported = { tool = "1.0" }')
    return project


@pytest.mark.fakes()
def test_the_grid_runs_each_repro_once_per_lock_and_never_again(stack):
    done = stack.matrix("run")
    assert done.stdout.startswith(TABLE)
    assert len(stack.observations()) == 28
    stack.index.requests.clear()
    assert "nothing new to run" in stack.matrix("run").stderr
    assert len(stack.observations()) == 28
    assert stack.index.requests == []
    assert (
        "regression: bug broke between lib 1.0 and 1.1"
        in stack.matrix("run", "--fail-on-regression", code=1).stderr
    )
    stack.matrix("run", "--fail-on-regression", "--repro", "beside")


def test_a_table_with_no_summary_keeps_its_names_whole(one_release):
    one_release.repro("a_long_name")
    assert "lib          1.0\na_long_name  pass\n" in one_release.matrix("run").stdout


def test_the_present_header_decides_and_results_read_without_the_file(project, index):
    index.history("lib", "b")
    path = project.repro()
    assert project.verdicts()["bug"][0] == "bug"
    project.repro(code=f'"""A title."""\n{CHECK}', header='failure = ["not this"]')
    assert project.cells()[0]["verdict"] == "other"
    assert "nothing new to run" in project.matrix("run").stderr
    path.unlink()
    assert project.cells()[0]["verdict"] == "other"


def test_without_a_failure_the_reported_versions_are_run_too(project, index):
    index.history("lib", "bo")
    project.grid(lib=["1.1"])
    project.repro(header='reported = { lib = "1.0" }')
    project.matrix("run")
    assert {cell["version"]: cell["verdict"] for cell in project.cells()} == {
        "1.0": "bug",
        "1.1": "other",
    }


def test_a_search_and_the_grid_share_their_runs(project, index):
    index.history("lib", "pb")
    project.grid(lib=["1.0", "1.1"])
    project.repro()
    project.bisect("--repro", "bug")
    assert "nothing new to run" in project.matrix("run").stderr


def test_a_run_with_variables_does_not_stand_for_a_plain_one(one_release):
    one_release.repro(code="import os\nos.environ['SAFE']")
    assert one_release.verdicts("--env", "SAFE=1") == {"bug": ("pass", "with --env SAFE")}
    one_release.matrix("run")
    assert "1 pass" in one_release.matrix("run", "--env", "SAFE=2").stdout
    assert one_release.cells()[0]["verdict"] == "bug"


def test_a_variable_with_a_secrets_name_still_decides_a_result(one_release):
    one_release.repro(code="import os\nassert os.environ['DISABLED_PASS'] == 'fusion'")
    assert "1 pass" in one_release.matrix("run", "--env", "DISABLED_PASS=fusion").stdout
    assert "1 bug" in one_release.matrix("run", "--env", "DISABLED_PASS=folding").stdout


def test_a_local_build_does_not_pass_for_the_release(project, index):
    index.history("lib", "pb")
    project.grid(lib=["1.0", "1.1"])
    project.repro()
    project.matrix("run")
    name, data = wheel("lib", "1.1", BEHAVIOURS["p"])
    project.write(f"dist/{name}", data)
    project.matrix("run", "--find-links", "dist")
    lines = [line.split()[:4] for line in project.matrix("show").stdout.splitlines()]
    assert ["lib", "1.0", "1.1", "1.1+local"] in lines and ["bug", "pass", "bug", "pass"] in lines
    assert "bisected 0" in project.matrix("triage").stdout


def test_a_search_with_an_added_requirement_gets_a_row_of_its_own(project, index):
    for version in ("1.0", "1.1"):
        index.add(
            "lib", version, "import dep\ndef check(): assert dep.version >= (2,)", requires=["dep"]
        )
    index.add("dep", "1.0", day=1)
    index.add("dep", "2.0", day=2)
    project.grid(lib=["1.0", "1.1"])
    project.repro()
    project.matrix("run")
    project.answer("--with", "dep<2", code=1)
    lines = [line.split()[:4] for line in project.matrix("show").stdout.splitlines()]
    assert ["bug", "pass", "pass"] in lines and ["bug", "[dep<2]", "bug", "bug"] in lines


@pytest.mark.fakes("python")
def test_pins_that_conflict_today_hide_their_earlier_pass(project, index):
    index.add("lib", "1.0", BEHAVIOURS["p"], requires=["dep"])
    index.add("dep", "1.0")
    project.grid(lib=["1.0"])
    project.repro()
    assert project.verdicts("--today")["bug"][0] == "pass"
    index.projects["dep"][0]["yanked"] = True
    assert project.verdicts("--today", "--refresh")["bug"][0] == "untestable"


def test_a_version_in_another_spelling_is_the_same_release(one_release):
    one_release.repro()
    one_release.matrix("run", "--pin", "lib==1.0.0", "--pin", "lib==1")
    assert [cell["pins"] for cell in one_release.cells()] == [{"lib": "1.0"}]


def test_neither_a_yanked_release_nor_an_edited_repro_is_recommended(one_release):
    one_release.index.add("lib", "1.1", "def check(): pass", yanked=True)
    one_release.repro()
    one_release.matrix("run", "--pin", "lib==1.0", "--pin", "lib==1.1")
    assert one_release.matrix("recommend").stdout.endswith("lib==1.0\n")
    one_release.repro(code="import lib\nlib.other()")
    assert (
        "has changed since it ran"
        in one_release.matrix("recommend", "--repro", "bug", code=1).stderr
    )


def test_a_release_that_was_yanked_after_it_ran_is_not_recommended(project, index):
    index.history("lib", "pp")
    project.grid(lib=["1.0", "latest"])
    project.repro()
    project.matrix("run")
    index.projects["lib"][1]["yanked"] = True
    project.matrix("run", "--refresh")
    assert project.matrix("recommend").stdout.endswith("lib==1.0\n")


def test_results_from_other_dependencies_are_outdated(one_release):
    one_release.repro()
    one_release.matrix("run")
    one_release.repro(needs=["lib", "extra"])
    assert "has changed since it ran" in one_release.matrix("show").stderr


def test_csv_holds_no_formula(one_release):
    one_release.repro("=cmd", header='cases = { "@case" = ["x"] }')
    one_release.matrix("run")
    rows = list(csv.DictReader(io.StringIO(one_release.matrix("show", "--csv").stdout)))
    assert [(row["repro"], row["case"], row["version"]) for row in rows] == [
        ("'=cmd", "", "1.0"),
        ("'=cmd", "'@case", "1.0"),
    ]


def test_recommend_hands_over_a_tested_lock(stack):
    def pins(*arguments):
        lines = stack.matrix("recommend", *arguments).stdout.splitlines()
        return [line for line in lines if not line.startswith("#")]

    assert "no results yet" in stack.matrix("recommend", code=1).stderr
    stack.matrix("run")
    assert pins() == pins("--repro", "bug", "--repro", "pair") == ["dep==1.0", "lib==1.0"]
    assert pins("--repro", "pair") == ["dep==1.0", "lib==1.1"]
    assert "#   bug: ValueError: no" in stack.matrix("recommend", "--with", "lib>1.0").stdout
    blocked = stack.matrix("recommend", "--repro", "pair", "--with", "dep>=2", code=1)
    assert not blocked.stdout and "pair: AssertionError: too new" in blocked.stderr
    assert (
        "nothing was run within dep>=3"
        in stack.matrix("recommend", "--with", "dep>=3", code=1).stderr
    )


def test_a_known_bug_of_a_package_that_is_no_axis_is_named_with_the_lock(project, index):
    index.history("dep", "b")
    index.add("lib", "1.0", "def check(): pass", requires=["dep"], day=20)
    project.grid(lib=["1.0"])
    project.repro()
    project.repro("below", "import dep\ndep.check()", ["dep"])
    project.matrix("run")
    said = project.matrix("recommend").stdout
    assert said.endswith("dep==1.0\nlib==1.0\n")
    assert "Repros of dep are not counted" in said and "#   below: ValueError: bad shape" in said


def test_locks_that_disagree_are_not_recommended_until_run_together(project, index):
    for name, day in (("old", 10), ("new", 100)):
        index.add(name, "1.0", requires=["shared"], day=day)
        index.add("shared", f"{day}.0", day=day)
        project.repro(name, f"import {name}", [name])
    project.grid(old=["1.0"], new=["1.0"])
    project.matrix("run")
    both = ["--repro", "old", "--repro", "new"]
    command = project.matrix("recommend", *both, code=1).stderr.splitlines()[-1].split()
    assert command[:3] == ["matrix", "run", "--together"]
    project.matrix(*command[1:])
    assert project.matrix("recommend", *both).stdout.endswith("new==1.0\nold==1.0\nshared==10.0\n")


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("[tool.stackmatrix.axis]", "unknown key 'axis'; did you mean axes?"),
        ("[tool.stackmatrix.axes]\nlib = [1.1]", "lib cannot be [1.1]"),
        ("[tool.stackmatrix.axes]\nlib = ['newest']", "axes.lib: 'newest' is no version"),
        ("[tool.stackmatrix.axes]\npython = ['2.7']", "no Python to test"),
        ("[tool.stackmatrix]\ndisk-budget = 'lots'", "'lots' is no size"),
        (
            "[tool.stackmatrix.axes]\n" + "".join(f"p{n} = ['1', '2']\n" for n in range(40)),
            "over the limit",
        ),
        ("[tool", "not valid TOML"),
    ],
)
def test_a_bad_config_names_its_key(project, config, said):
    project.write("pyproject.toml", config)
    assert said in refusal(project.matrix("run", code=2))


def test_a_bad_pin_is_refused(one_release):
    assert "no repro in repros/" in refusal(one_release.matrix("run", code=2))
    one_release.repro()
    assert "write NAME==VERSION" in refusal(one_release.matrix("run", "--pin", "lib>1", code=2))
    assert "did you mean lib?" in refusal(one_release.matrix("run", "--pin", "libb==1", code=2))


def test_nox_lists_a_session_for_each_combination():
    listed = subprocess.run(
        [sys.executable, "-m", "nox", "--list", "--json"], cwd=ROOT, capture_output=True, check=True
    )
    assert {entry["name"] for entry in json.loads(listed.stdout)} == {"lint", "tests"}
    listed = subprocess.run(
        [sys.executable, "-m", "nox", "-s", "matrix", "--list", "--json"],
        cwd=ROOT,
        capture_output=True,
        check=True,
    )
    sessions = [entry["session"] for entry in json.loads(listed.stdout)]
    assert len(sessions) == 12
    assert "matrix(apache-tvm 0.26.0, torch latest, onnx 1.22.0)" in sessions


def test_repros_are_chosen_by_tag_and_by_what_they_need(project, index):
    index.history("lib", "p"), index.history("torch", "p")
    index.add("wrapper", "1.0", requires=["torch"])
    project.repro("light", header='tags = ["a"]')
    project.repro("heavy", needs=["lib", "torch"], header='tags = ["a"]')
    project.repro("indirect", needs=["lib", "wrapper"], header='tags = ["b"]')
    project.repro("untagged")
    assert set(project.verdicts("--tag=a", "--tag=b", "--without=torch")) == {"light"}
    assert not list(project.cache.glob("envs/*/lib/*/site-packages/torch"))
    assert "--tag: no repro has c" in refusal(project.matrix("run", "--tag=c", code=2))


def test_the_shipped_repros_are_at_hand_in_any_folder(project):
    assert "--shipped" in refusal(project.matrix("run", code=2))
    listed = project.matrix("repros", "--tag=mask", "--without=torch").stdout.splitlines()
    assert [line.split()[0] for line in listed[1:]] == [
        "ort_attention_causal",
        "ort_mask_not_folded",
    ]


def test_the_summary_says_what_is_broken_and_what_is_new(project, index):
    index.history("lib", "bp")
    project.grid(lib=["1.0"])
    project.repro()
    project.repro("later", "import lib\nassert lib.version < (1, 1)")

    def run(*flags):
        started = datetime.now(UTC).isoformat()
        project.matrix("run", *flags)
        return project.matrix("summary", f"--since={started}", "--site=out").stdout

    assert "1 of 2 repros\n  lib 1.0: bug\n\nThis was the first run." in run()
    assert run("--pin=lib==1.1").splitlines()[3:] == [
        "New since the last run",
        "  now broken on lib 1.1: later",
        "  no longer seen broken: bug",
        "broke between lib 1.0 and 1.1",
        "  later",
        "fixed between lib 1.0 and 1.1",
        "  bug",
        "",
        "Best stack tested: lib 1.1",
        "  It passes 1 of 2 repros; `matrix recommend` prints its lock.",
        "",
        "The full table: matrix show",
        "The site: out/index.html (open it in a browser)",
    ]
    assert "Nothing has changed since the last run." in run()
