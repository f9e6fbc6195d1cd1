"""Blame, and the search between two environments, on real locks."""

import pytest

from tests.support.project import refusal, story

pytestmark = pytest.mark.fakes("uv", "python")

USES_DEP = "import dep\ndef check(): assert dep.version < (2,), 'dep is too new'"


@pytest.mark.fakes("python")
def test_a_dependency_that_moved_at_the_same_time_takes_the_blame(project, index):
    for version, day in (("1.0", 10), ("1.1", 30)):
        index.add("lib", version, USES_DEP, requires=["dep", "idle", "wrapper"], day=day)
    for name in ("dep", "idle"):
        index.add(name, "1.0", day=1)
        index.add(name, "2.0", day=20)
    index.add("wrapper", "1.0", day=1)
    index.add("wrapper", "2.0", requires=["dep>=2"], day=20)
    project.repro()

    (transition,) = project.answer()["transitions"]
    assert (transition["blame"], transition["cause"]) == ("elsewhere", ["dep"])
    assert transition["differences"]["idle"] == ["1.0", "2.0"]
    said = project.bisect("--repro", "bug").stdout
    assert "but the cause is dep 1.0 -> 2.0" in said.splitlines()[0]
    assert "lib broke" not in said and "passing " not in said


def test_a_companion_that_moves_with_the_package_does_not_hide_the_cause(project, index):
    for version, day in (("1.0", 10), ("1.1", 30)):
        index.add("lib", version, USES_DEP, requires=["dep", f"kernels=={version}"], day=day)
        index.add("kernels", version, day=day)
    index.add("dep", "1.0", day=1)
    index.add("dep", "2.0", day=20)
    project.repro()
    (transition,) = project.answer()["transitions"]
    assert (transition["cause"], transition["together"]) == (["dep"], False)


def test_blame_is_confirmed_when_the_package_alone_flips_it(project, index):
    index.add("lib", "1.0", "def check(): pass", requires=["dep"], day=10)
    index.add("lib", "1.1", "def check(): 1 / 0", requires=["dep"], day=30)
    index.add("dep", "1.0", day=1)
    index.add("dep", "2.0", day=20)
    project.repro()
    assert "confirmed: lib broke in 1.1" in project.bisect("--repro", "bug").stdout
    assert len(project.cells()) == 2  # blame's mixed environments are no cells


def test_a_bug_that_needs_both_changes_is_not_put_on_the_package_alone(project, index):
    index.add("lib", "1.0", "def check(): pass", requires=["dep"], day=10)
    index.add("lib", "1.1", USES_DEP, requires=["dep"], day=30)
    index.add("dep", "1.0", day=1)
    index.add("dep", "2.0", day=20)
    project.repro()
    (transition,) = project.answer()["transitions"]
    assert (transition["blame"], transition["cause"]) == ("elsewhere", ["dep"])
    assert transition["together"]


def test_blame_is_unknown_when_no_mixed_environment_works(project, index):
    for minor, body in enumerate(["pass", "1 / 0"]):
        code = f"import dep\nassert dep.version == version\ndef check(): {body}"
        index.add("lib", f"1.{minor}", code, requires=["dep"])
        index.add("dep", f"1.{minor}")
    project.repro()
    answer = project.answer()
    assert answer["transitions"][0]["blame"] == "unknown"
    assert "cause unconfirmed" in answer["answer"]


@pytest.mark.parametrize(
    ("cap", "broken", "expected"),
    [
        ("", "dep", ("elsewhere", ["dep"], [])),
        ("", "lib", ("confirmed", ["lib"], [])),
        ("<2", "dep", ("confirmed", ["lib"], ["dep"])),
    ],
)
def test_what_a_move_forces_is_tried_alone_or_else_shares_the_blame(
    project, index, cap, broken, expected
):
    """The old lib cannot be loaded beside the new `idle`, so moving it back tells nothing."""
    check = f"def check(): assert {'dep.' if broken == 'dep' else ''}version < (2,)"
    old = f"import dep, idle\nassert idle.version < (2,)\n{check}"
    index.add("lib", "1.0", old, requires=[f"dep{cap}", "idle"], day=10)
    index.add("lib", "2.0", f"import dep\n{check}", requires=["dep>=2", "idle"], day=30)
    for name in ("dep", "idle"):
        index.add(name, "1.0", day=1)
        index.add(name, "2.0", day=20)
    project.repro()
    (transition,) = project.answer()["transitions"]
    assert (transition["blame"], transition["cause"], transition["forced"]) == expected
    said = project.bisect("--repro=bug").stdout
    assert ("can only be changed together" in said) == bool(cap)
    assert ("lib broke in 2.0" in said) == (broken == "lib")


@pytest.fixture
def environments(project, index):
    index.add("lib", "1.0", USES_DEP, requires=["dep"])
    for version in ("1.0", "1.5", "1.9", "2.0", "2.1", "3.0"):
        index.add("dep", version)
    index.add("app", "1.0", requires=["dep"])
    index.add("app", "2.0", requires=["dep>=2"])
    index.add("idle", "1.0")
    index.add("idle", "2.0")
    project.repro()

    def compare(good, bad, *arguments, code=0):
        project.write("good.txt", good.replace(" ", "\n"))
        project.write("bad.txt", bad.replace(" ", "\n"))
        return project.answer(
            "--good-env", "good.txt", "--bad-env", "bad.txt", *arguments, code=code
        )

    return compare


@pytest.mark.fakes("python")
def test_two_freezes_give_the_package_its_release_and_a_tested_cure(environments):
    answer = environments(
        "app==1.0 dep==1.0 idle==1.0 lib==1.0", "app==2.0 dep==3.0 idle==2.0 lib==1.0"
    )
    assert (answer["package"], story(answer)) == ("dep", ["broke 1.9 2.0"])
    assert answer["cure"] == "dep==1.9"
    assert answer["cured_lock"] == {"app": "1.0", "dep": "1.9", "idle": "2.0", "lib": "1.0"}


def test_an_added_or_removed_package_can_be_the_culprit(environments, project):
    project.repro(code="import importlib.util\nassert not importlib.util.find_spec('idle')")
    assert environments("dep==1.0", "dep==1.5 idle==1.0")["culprits"] == {"idle": [None, "1.0"]}
    project.repro(code="import importlib.util\nassert importlib.util.find_spec('idle')")
    assert environments("dep==1.0 idle==1.0", "dep==1.5")["package"] == "idle"


@pytest.mark.parametrize("joint", ["and", "or"])
def test_several_culprits_name_no_one_package(environments, project, joint):
    project.repro(code=f"import dep, idle\nassert dep.version < (2,) {joint} idle.version < (2,)")
    answer = environments("app==1.0 dep==1.0 idle==1.0", "app==2.0 dep==2.0 idle==2.0", code=1)
    assert answer["package"] is None
    assert set(answer["culprits"]) == {"dep", "idle"}


@pytest.mark.fakes("python")
def test_an_inconsistent_freeze_is_installed_as_it_is(environments):
    answer = environments(
        "app==2.0 dep==1.9 lib==1.0", "app==2.0 dep==2.0 idle==1.0 lib==1.0", code=None
    )
    assert answer["package"] == "dep"


def test_a_requirements_file_without_its_dependencies_is_completed(environments, index, project):
    index.add("lib", "1.1", "import dep\ndef check(): 1 / 0", requires=["dep"])
    assert story(environments("lib==1.0", "lib==1.1")) == ["broke 1.0 1.1"]


def test_a_new_dependency_that_the_file_leaves_out_blames_no_one(environments, index, project):
    index.add("top", "1.0")
    index.add("top", "1.1", "import dep", requires=["dep"])
    project.repro(code="import top, idle\nassert idle.version < (2,)")
    assert environments("top==1.0 idle==1.0", "top==1.1 idle==2.0")["package"] == "idle"
    assert environments("top==1.0 idle==1.0", "top==1.1 idle==1.0", code=1)["package"] is None


def test_files_the_wrong_way_round_are_refused(environments, project):
    project.write("a.txt", "lib==1.0\ndep==2.0")
    project.write("b.txt", "lib==1.0\ndep==1.0")
    done = project.bisect("--repro", "bug", "--good-env", "a.txt", "--bad-env", "b.txt", code=2)
    assert "--good-env a.txt fails (AssertionError: dep is too new)" in refusal(done)


def test_a_culprit_that_another_package_caps_is_still_narrowed(environments, index):
    index.add("lib", "1.1", USES_DEP, requires=["dep<2"])
    index.add("lib", "1.2", "def check(): pass")  # where a resolver would go, given dep 3.0
    answer = environments("lib==1.1 dep==1.0", "lib==1.1 dep==3.0")
    assert (answer["package"], story(answer)) == ("dep", ["broke 1.9 2.0"])
    assert answer["cure"] == "dep==1.9"


def test_a_build_that_no_index_has_gets_a_stand_in(environments):
    answer = environments("lib==1.0 dep==1.0+cpu", "lib==1.0 dep==3.0+cu128")
    assert story(answer) == ["broke 1.9 2.0"]
    assert "dep 3.0 stands in for 3.0+cu128" in answer["notes"]
