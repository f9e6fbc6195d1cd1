import subprocess

import pytest

from matrix.core.release import compare_link
from tests.support.project import program

pytestmark = pytest.mark.fakes("uv", "python")


@pytest.fixture
def git(project):
    def run(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = [program("git"), *identity, *words]
        subprocess.run(command, cwd=project.folder, check=True, capture_output=True)

    run("init", "-b", "main")
    return run


@pytest.fixture
def commit(project, git):
    def run(path, subject):
        project.write(path, subject)
        git("add", path)
        git("commit", "-m", subject)

    run("README", "Start")
    return run


def test_tags_are_spelt_as_each_project_spells_them():
    assert compare_link("apache-tvm", "0.25.0.post1", "0.26.0rc0").endswith(
        "/v0.25.0.post1...v0.26.0.rc0"
    )
    assert compare_link("numpy", "1.26.4", "2.0.0rc1").endswith("/v1.26.4...v2.0.0rc1")
    assert compare_link("unheard-of", "1", "2") is None


def test_suspects_come_from_the_later_tag_alone_and_are_ranked(project, index, git, commit):
    index.add("lib", "1.0", "def squeeze_axis(): raise ValueError('cannot lower')")
    index.add("lib", "1.1rc0", "def squeeze_axis(): pass")
    project.repro(code='"""Nothing to do with the docs."""\nimport lib\nlib.squeeze_axis()')

    git("checkout", "-b", "release")
    commit("backport", "Backport something for squeeze_axis")
    git("tag", "v1.0")
    git("checkout", "main")
    commit("docs/a", "Tidy the docs")
    commit("python/lib/__init__.py", "Handle a dynamic size")
    commit("src/lower.cc", "Lower SqueezeAxis")
    git("tag", "v1.1.rc0")

    (transition,) = project.answer("--pre", "--git", ".")["transitions"]
    subjects = [suspect["subject"] for suspect in transition["suspects"]]
    assert subjects == ["Lower SqueezeAxis", "Handle a dynamic size"]
    git("tag", "-d", "v1.0")
    assert "no tag for 1.0" in project.bisect("--repro", "bug", "--pre", "--git", ".").stdout


def test_where_one_failure_gives_way_to_another_both_are_evidence(project, index, git, commit):
    index.add("lib", "1.0", "def check(): raise ValueError('bad permutation')")
    index.add("lib", "1.1", "def check(): raise KeyError('no allocator')")
    project.repro()
    git("tag", "v1.0")
    for number, subject in enumerate(["Accept any permutation", "Tidy", "Drop the allocator"]):
        commit(f"file{number}", subject)
    git("tag", "v1.1")
    (transition,) = project.answer("--git", ".", code=1)["transitions"]
    subjects = {suspect["subject"] for suspect in transition["suspects"]}
    assert subjects == {"Accept any permutation", "Drop the allocator"}
