import pytest

from tests.support.index import BEHAVIOURS, wheel
from tests.support.project import refusal, story

pytestmark = pytest.mark.fakes("python")

NOTHING = "pass"


def lock_of(project, *arguments):
    project.matrix("run", "--no-table", *arguments)
    (cell,) = project.cells()
    return cell["lock"]


def test_each_pin_keeps_the_dependencies_of_its_own_time(project, index):
    index.add("old", "1.0", requires=["ffi", "shared"], day=10)
    index.add("new", "1.0", requires=["shared>=2", "late"], day=100)
    for name, days in {"ffi": (5, 50), "shared": (5, 50, 200), "late": (5, 90, 200)}.items():
        for major, day in enumerate(days, start=1):
            index.add(name, f"{major}.0", day=day)
    project.repro(code=NOTHING, needs=["old", "new"])
    project.grid(old=["1.0"], new=["1.0"])
    assert lock_of(project) == {
        "old": "1.0",
        "new": "1.0",
        "ffi": "1.0",
        "shared": "2.0",
        "late": "2.0",
    }


def test_onnxruntime_follows_the_date_of_a_pinned_onnx(project, index):
    index.add("lib", "1.0", day=10)
    index.add("onnx", "2.0", day=100)
    for major, day in enumerate((5, 95, 200), start=1):
        index.add("onnxruntime", f"{major}.0", day=day)
    project.repro(code=NOTHING, needs=["lib", "onnx", "onnxruntime"])
    project.grid(lib=["1.0"], onnx=["2.0"])
    assert lock_of(project)["onnxruntime"] == "2.0"


def test_a_dependency_younger_than_every_pin_comes_at_its_first_release(project, index):
    index.add("lib", "1.0", day=10)
    index.add("young", "1.0", day=100)
    index.add("young", "2.0", day=200)
    project.repro(code=NOTHING, needs=["lib", "young"])
    project.grid(lib=["1.0"])
    assert lock_of(project)["young"] == "1.0"


def test_a_dependency_with_no_wheel_at_the_time_comes_at_its_next_wheel(project, index):
    index.add_sdist("compiled", "1.0")
    index.add("compiled", "1.0", tag="cp27-cp27m-win32", day=5)
    index.add("lib", "1.0", requires=["compiled", "ffi"], day=20)
    for major, day in enumerate((5, 100, 200), start=1):
        index.add("ffi", f"{major}.0", day=day)
        index.add("compiled", f"{major + 1}.0", day=day + 100)
    project.repro(code=NOTHING)
    project.grid(lib=["1.0"])
    assert lock_of(project) == {"lib": "1.0", "compiled": "2.0", "ffi": "1.0"}


def test_today_sees_what_a_plain_install_would_and_is_kept_apart(project, index):
    index.add("lib", "1.0", "import ffi\ndef check(): pass", requires=["ffi"], day=10)
    index.add("ffi", "1.0", day=5)
    project.repro(header='failure = ["undefined symbol"]')
    project.grid(lib=["1.0"])
    project.matrix("run", "--today")
    index.add("ffi", "2.0", BEHAVIOURS["i"], day=50)
    project.matrix("run", "--today")
    project.matrix("run")
    assert {c["resolution"]: c["verdict"] for c in project.cells()} == {
        "dated": "pass",
        "today": "bug",
    }


def test_an_index_without_upload_times_is_not_called_dated(one_release):
    one_release.index.dated = False
    one_release.repro()
    one_release.matrix("run")
    assert [(c["resolution"], c["verdict"]) for c in one_release.cells()] == [("today", "pass")]


def test_what_cannot_be_installed_is_untestable_with_its_reason(project, index):
    index.add("lib", "1.0", tag="py3-none-win_amd64")
    index.add("lib", "1.1", requires=["dep>=2"])
    index.add("lib", "1.2", BEHAVIOURS["p"])
    index.add("dep", "1.0", day=1)
    project.repro()
    project.grid(lib=["1.0", "1.1"])
    project.matrix("run")
    project.matrix("run", "--pin", "lib==1.2", "--pin", "python==3.99")
    reasons = {
        c["pins"]["lib"]: c["summary"] for c in project.cells() if c["verdict"] == "untestable"
    }
    assert "has no wheel" in reasons["1.0"]
    assert reasons["1.1"].startswith("conflict: Because") and "dep>=2" in reasons["1.1"]
    assert "Python 3.99 is not installed" in reasons["1.2"]


def test_reported_versions_are_held_and_give_way(project, index):
    index.add("lib", "1.0", BEHAVIOURS["b"], requires=["dep"])
    index.add("lib", "1.1", BEHAVIOURS["p"], requires=["dep>=3"])
    for version in ("1.0", "2.0", "3.0"):
        index.add("dep", version, day=1)
    project.repro(header='reported = { lib = "0.2", dep = "2.0.1" }')
    answer = project.answer()
    assert [release["lock"]["dep"] for release in answer["releases"]] == ["2.0", "3.0"]
    assert answer["notes"] == [
        "lib 0.2 has no wheel, so 1.0 stands in for it",
        "dep 2.0.1 has no wheel, so 2.0 stands in for it",
        "with lib 1.1: dep 2.0 conflicts, and is not held",
    ]


def test_a_search_that_holds_the_faulty_package_does_not_charge_the_searched_one(project, index):
    index.history("lib", "bb")
    index.history("dep", "pp")
    project.repro(needs=["lib", "dep"], header='reported = { lib = "1.0", dep = "1.0" }')
    said = project.answer("--package", "dep", code=1)["answer"]
    assert said.endswith("dep releases (1.0 to 1.1); the cause may be the held lib 1.0")
    assert project.answer(code=1)["answer"].endswith("lib releases (1.0 to 1.1)")


@pytest.mark.parametrize(("flags", "held"), [((), "2.1"), (("--with", "torch==2.2"), "2.2")])
def test_torch_stands_still_during_a_search_of_another_package(project, index, flags, held):
    index.history("lib", "bp")
    for minor, day in enumerate((1, 5, 15)):
        index.add("torch", f"2.{minor}", day=day)
    project.repro(needs=["lib", "torch"])
    answer = project.answer(*flags)
    assert answer["held"] == {"torch": held}
    assert {release["lock"]["torch"] for release in answer["releases"]} == {held}


def test_a_maintainers_own_wheel_is_tested_anew_when_it_is_rebuilt(project, index):
    index.history("lib", "bb")
    project.repro()
    for behaviour, found in (("b", []), ("p", ["fixed 1.1 1.2.dev0+local"])):
        name, data = wheel("lib", "1.2.dev0", BEHAVIOURS[behaviour])
        project.write(f"dist/{name}", data)
        assert story(project.answer("--find-links", "dist", code=None)) == found


def test_a_local_wheel_with_a_releases_version_is_not_taken_for_it(one_release):
    one_release.repro()
    name, data = wheel("lib", "1.0", BEHAVIOURS["b"])
    one_release.write(f"dist/{name}", data)
    one_release.matrix("run")
    one_release.matrix("run", "--find-links", "dist")
    found = {cell["verdict"]: cell["local_builds"] for cell in one_release.cells()}
    assert found == {"pass": [], "bug": ["lib"]}


def test_a_release_newer_than_the_cached_list_is_found(one_release):
    one_release.repro()
    one_release.matrix("run")
    one_release.index.add("lib", "1.1", BEHAVIOURS["p"])
    one_release.matrix("run", "--pin", "lib==1.1")
    done = one_release.matrix("run", "--pin", "lib==1.7", code=2)
    assert refusal(done) == "matrix: the index has no lib 1.7; the nearest with a wheel is 1.1"
