"""A pure-Python release with no wheel is built in the sandbox."""

import sys

import pytest

from tests.support.project import story

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a sandbox that has been run")


def test_a_release_and_its_dependency_are_built_as_of_their_date(project, index):
    for version in ("1.0", "1.1", "2.0"):
        index.add_sdist("dep", version, day=1)
    index.add_sdist("dep", "1.2", day=500)
    uses = "import dep\ndef check(): assert dep.version == (1, 1) and {}".format
    index.add("lib", "1.0", uses(True), requires=["dep<2"])
    index.add_sdist("lib", "1.1", uses(False), requires=["dep<2"])
    project.repro()
    assert story(project.answer()) == ["broke 1.0 1.1"]


def test_a_build_cannot_write_the_users_files(project, index, tmp_path):
    index.history("lib", "p")
    index.add_sdist("lib", "1.1", building=f"open({str(tmp_path / 'mine')!r}, 'w')")
    project.repro()
    newest = project.answer(code=1)["releases"][-1]
    assert newest["verdict"] == "untestable" and "lib 1.1 has only an sdist" in newest["summary"]
    assert "--no-sandbox" not in newest["summary"]
    assert not (tmp_path / "mine").exists()


def test_a_dependency_that_does_not_build_gives_way_to_its_first_wheel(project, index):
    index.add_sdist("dep", "1.0", building="1 / 0", day=1)
    index.add("dep", "2.0", day=100)
    index.add("lib", "1.0", "def check(): pass", requires=["dep"], day=10)
    project.repro()
    assert project.answer(code=1)["releases"][0]["lock"] == {"dep": "2.0", "lib": "1.0"}


def test_releases_before_the_first_wheel_are_built_only_on_request(project, index):
    index.add_sdist("lib", "0.9", "def check(): assert False")
    index.history("lib", "p")
    project.repro()
    assert [each["version"] for each in project.answer(code=1)["releases"]] == ["1.0"]
    assert story(project.answer("--from=0.9")) == ["fixed 0.9 1.0"]


def test_the_warnings_of_a_build_stay_off_the_terminal(project, index):
    index.history("lib", "p")
    noisy = "import warnings; warnings.warn('an old classifier')"
    index.add_sdist("lib", "1.1", "def check(): assert False", building=noisy)
    project.repro()
    assert "classifier" not in project.bisect("--repro", "bug").stderr
