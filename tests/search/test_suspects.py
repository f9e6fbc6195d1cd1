import subprocess

from matrix.search.suspects import compare_link
from tests.support.project import program


def test_tags_are_spelt_as_each_project_spells_them():
    assert compare_link("apache-tvm", "0.25.0.post1", "0.26.0rc0").endswith(
        "/v0.25.0.post1...v0.26.0.rc0"
    )
    assert compare_link("numpy", "1.26.4", "2.0.0rc1").endswith("/v1.26.4...v2.0.0rc1")
    assert compare_link("unheard-of", "1", "2") is None


def test_suspects_come_from_the_later_tag_alone_and_are_ranked(project, index):
    program("git")
    index.add("lib", "1.0", "def squeeze_axis(): raise ValueError('cannot lower')")
    index.add("lib", "1.1rc0", "def squeeze_axis(): pass")
    project.repro(code='"""Nothing to do with the docs."""\nimport lib\nlib.squeeze_axis()')

    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(
            ["git", *identity, *words], cwd=project.folder, check=True, capture_output=True
        )

    def commit(path, subject):
        project.write(path, subject)
        git("add", path)
        git("commit", "-m", subject)

    git("init", "-b", "main")
    commit("README", "Start")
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
