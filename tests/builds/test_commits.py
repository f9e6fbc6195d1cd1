"""`bisect --git`, with and without `--build`."""

import pytest

from tests.support.project import refusal, story
from tests.support.repository import Repository, git

pytestmark = pytest.mark.fakes("uv", "python")

BREAK = "size10 = 10\n", "size10 = 11\n"


def transition(project, repository, *flags):
    (found,) = project.answer("--git", repository.folder, *flags)["transitions"]
    return found


def statuses(found):
    return {each["subject"]: each["status"] for each in found["suspects"]}


@pytest.mark.fakes()
def test_a_commit_is_proven_and_shown_everywhere_and_nothing_shared_changes(project, repository):
    repository.release("1.0")
    repository.edit("Tune the bad size check", "size25 = 25", "size25 = 26")
    guilty = repository.edit("Tidy <b>up</b>", *BREAK)
    repository.commit("Check the size in C", {"src/more.c": "size"})
    repository.release("1.1")
    repository.git("remote", "add", "origin", "https://me:secret@github.com/some/lib.git")
    before = repository.state()

    found = transition(project, repository)
    assert found["commit"] == {
        "sha": guilty,
        "subject": "Tidy <b>up</b>",
        "evidence": "with its Python undone on 1.1, the repro passes 4 of 4 runs; the release itself shows the bug in 4 of 4 runs",
    }
    assert statuses(found)["Check the size in C"] == "untried: native"
    assert repository.state() == before

    link = f"https://github.com/some/lib/commit/{guilty}"
    for flags in ([], ["--markdown"]):
        said = project.bisect("--repro=bug", "--git", repository.folder, *flags).stdout
        assert link in said and "undone on 1.1" in said and "secret" not in said
    project.matrix("site")
    page = (project.folder / "site/public/repros/bug.html").read_text()
    assert link in page and "Tidy &lt;b&gt;up" in page
    assert story(project.answer("--rerun")) == ["broke 1.0 1.1"]
    assert {cell["version"] for cell in project.cells()} == {"1.0", "1.1"}


def test_what_cannot_be_undone_is_applied_to_the_earlier_wheel_of_a_bare_clone(
    project, repository, tmp_path
):
    repository.edit("Break it", *BREAK)
    repository.release("1.0")
    fix = repository.edit("Mend it", *BREAK[::-1])
    repository.edit("Reword", "size10 = 10", "size10 = 5 + 5")
    repository.release("1.1")
    repository.git("clone", "--bare", ".", tmp_path / "bare.git")
    (found,) = project.answer("--git", tmp_path / "bare.git")["transitions"]
    assert found["commit"]["sha"] == fix and "applied to 1.0" in found["commit"]["evidence"]


def test_a_third_kind_of_failure_proves_nothing(project, repository):
    repository.commit("Break it", {"src/core.c": "wrong"})
    repository.release("1.0")
    repository.commit("Add a check of the bad size", {"python/lib/extra.py": ""})
    repository.edit(
        "Use the check", "import pathlib", "import pathlib, lib.extra", "python/lib/__init__.py"
    )
    repository.commit("Go faster", {"src/core.c": "right"})
    repository.release("1.1")
    found = transition(project, repository)
    assert found["commit"] is None
    assert statuses(found)["Go faster"] == "untried: native"


def test_a_commit_that_was_taken_back_is_not_named(project, repository):
    repository.release("1.0")
    repository.edit("Change the bad size check", *BREAK)
    repository.git("revert", "--no-edit", "HEAD")
    again = repository.edit("Land it", *BREAK)
    repository.release("1.1")
    assert transition(project, repository)["commit"]["sha"] == again


def test_a_backport_is_in_both_releases_and_is_not_named(project, repository):
    repository.edit("Break it", *BREAK)
    repository.commit("Break it in C too", {"src/core.c": "wrong"})
    repository.git("branch", "release")
    repository.commit("Go on")
    fix = repository.edit("Mend the bad size check", *BREAK[::-1])
    repository.git("checkout", "release")
    repository.git("cherry-pick", fix)
    repository.release("1.0")
    repository.git("checkout", "main")
    repository.commit("Mend the C", {"src/core.c": "right"})
    repository.release("1.1")
    assert transition(project, repository)["commit"] is None


def test_the_budget_is_said(project, repository):
    repository.release("1.0")
    repository.edit("Tune the bad size check", "size25 = 25", "size25 = 26")
    repository.edit("Tidy", *BREAK)
    repository.release("1.1")
    said = project.bisect("--repro=bug", "--git", repository.folder, "--tries=1").stdout
    assert "--tries goes on to 1 more" in said and "(no effect)" in said


@pytest.mark.slow
@pytest.mark.fakes()
def test_building_skips_what_does_not_build_or_import_and_keeps_its_wheels(project, repository):
    repository.git("checkout", "-b", "release")
    repository.commit("Prepare the release")
    repository.release("1.0")
    repository.git("checkout", "main")
    repository.commit("One")
    repository.commit("Unbuildable", {"src/core.c": "#error"})
    repository.commit("Two")
    repository.commit("Buildable", {"src/core.c": "right again"})
    guilty = repository.commit("Faster", {"src/core.c": "wrong"})
    repository.edit("Unimportable", "size0 = 0", "size0 = (")
    repository.edit("Importable", "size0 = (", "size0 = 0")
    repository.release("1.1")
    before, flags = repository.state(), ["--repro=bug", "--git", repository.folder, "--build"]

    first = project.bisect(*flags)
    assert f"{guilty[:10]} Faster" in first.stdout and "built from source" in first.stdout
    assert first.stderr.index("expect about 6 builds") < first.stderr.index("building ")
    assert "it does not build" in first.stderr
    assert repository.state() == before
    again = project.bisect(*flags, "--results=other")
    assert again.stdout == first.stdout and "building " not in again.stderr


def test_no_commit_is_named_beside_one_that_does_not_build(project, repository):
    repository.release("1.0")
    repository.commit("Half of it", {"src/core.c": "#error wrong"})
    repository.commit("The rest", {"src/core.c": "wrong"})
    repository.release("1.1")
    found = transition(project, repository, "--build")
    assert found["commit"] is None and list(statuses(found)) == ["Half of it", "The rest"]


def test_a_fix_that_only_the_release_branch_has(project, repository):
    repository.commit("Break it", {"src/core.c": "wrong"})
    repository.git("checkout", "-b", "release")
    fix = repository.commit("Hot fix", {"src/core.c": "right"})
    repository.commit("Prepare the release")
    repository.release("1.0")
    repository.git("checkout", "main")
    repository.commit("Go on")
    repository.release("1.1")
    commit = transition(project, repository, "--build")["commit"]
    assert commit["sha"] == fix and "1.1 lacks it" in commit["evidence"]


def test_a_merge_is_looked_into_with_the_users_own_command(project, repository):
    repository.release("1.0")
    repository.git("checkout", "-b", "topic")
    guilty = repository.commit("Faster", {"src/core.c": "wrong"})
    repository.commit("Polish")
    repository.git("checkout", "main")
    repository.commit("Elsewhere")
    repository.git("merge", "--no-edit", "topic")
    repository.release("1.1")
    command = 'mkdir out && "$PYTHON" -c "import back_end; back_end.build_wheel(\'out\')"'
    assert transition(project, repository, f"--build-command={command}")["commit"]["sha"] == guilty
    said = project.bisect("--repro=bug", "--git", repository.folder, "--build-command=false").stdout
    assert "no step between our builds changes as the releases do" in said


@pytest.mark.parametrize("flag", ["--build", "--tries=3", "--build-command=make"])
def test_these_need_a_clone(project, flag):
    assert "needs --git" in refusal(project.bisect("--repro=bug", flag, code=2))


def test_rewritten_lines_are_tried_as_the_commit_left_them(project, repository):
    repository.release("1.0")
    repository.edit("Reword the bad size check", "size10 = 10", "size10 = 5 + 5")
    guilty = repository.edit("Tidy", "5 + 5", "5 + 6")
    repository.edit("Reword the bad size check again", "5 + 6", "6 + 5")
    repository.release("1.1")
    found = transition(project, repository)
    assert (
        found["commit"]["sha"] == guilty
        and "as the commit left them" in found["commit"]["evidence"]
    )
    assert statuses(found)["Reword the bad size check"] == "no effect"


HELPER = "python/lib/helper.py"


@pytest.mark.parametrize("helper_is_old", [True, False])
def test_a_refactoring_that_the_cause_builds_on_is_not_named(project, repository, helper_is_old):
    helper = {HELPER: "ten = 10\n"}
    repository.commit("Prepare", helper if helper_is_old else None)
    repository.release("1.0")
    (repository.folder / HELPER).write_text(helper[HELPER])
    repository.edit(
        "Share the bad size check", "size10 = 10", "from lib.helper import ten as size10"
    )
    guilty = repository.edit("Tidy", "10", "11", HELPER)
    repository.release("1.1")
    assert transition(project, repository)["commit"]["sha"] == guilty


def test_a_break_that_was_mended_before_the_release_is_not_named(project, repository):
    repository.release("1.0")
    repository.edit("Change the bad size check", *BREAK)
    repository.edit("Mend it", "size10 = 11\n", "size10 = 5 + 5\n")
    repository.commit("Faster", {"src/core.c": "wrong"})
    repository.release("1.1")
    found = transition(project, repository)
    assert found["commit"] is None
    assert statuses(found)["Change the bad size check"] == "flips it one way only"


@pytest.mark.parametrize("flags", [(), ("--build",)])
def test_a_shallow_clone_is_named_as_the_obstacle(project, repository, tmp_path, flags):
    repository.release("1.0")
    repository.edit("Break it", *BREAK)
    repository.commit("More")
    repository.release("1.1")
    repository.git("clone", "--depth=1", repository.folder.as_uri(), tmp_path / "shallow")
    git(tmp_path / "shallow", "fetch", "--depth=1", "origin", "tag", "v1.0")
    said = project.bisect("--repro=bug", "--git", tmp_path / "shallow", *flags).stdout
    assert "the clone is shallow; deepen it with `git fetch --unshallow --tags`" in said
    assert "proven" not in said and "suspects" not in said


def test_a_submodule_with_a_relative_address_is_built(project, repository, tmp_path):
    Repository(tmp_path / "helper", None)
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", "../helper", "helper")
    repository.edit(
        "Need it",
        "    native =",
        "    open('helper/src/core.c').close()\n    native =",
        "back_end.py",
    )
    repository.release("1.0")
    guilty = repository.edit("Break it", *BREAK)
    repository.release("1.1")
    assert transition(project, repository, "--build")["commit"]["sha"] == guilty


@pytest.mark.fakes()
def test_a_sandboxed_build_gets_its_requirements(project, repository, index):
    index.add("maker", "1.0")
    index.add("later", "1.0")
    repository.edit("Need it", "requires = []", 'requires = ["maker"]', "pyproject.toml")
    hook = "import maker\ndef get_requires_for_build_wheel(config_settings=None): return ['later']\nimport pathlib,"
    repository.edit("Use it", "import pathlib,", hook, "back_end.py")
    repository.edit("And more", "    native =", "    import later\n    native =", "back_end.py")
    repository.release("1.0")
    guilty = repository.edit("Break it", *BREAK)
    repository.release("1.1")
    assert transition(project, repository, "--build")["commit"]["sha"] == guilty
