"""`--nightly`, and `nightly` as a pin. torch's and onnxruntime's indexes are played on loopback."""

import json

import pytest

from tests.support.index import BEHAVIOURS
from tests.support.project import refusal

pytestmark = pytest.mark.fakes("uv", "python")


def publish(project, index, nightly_index, package, letters, ending=""):
    """1.0 has the bug and 1.1 has not. `user` depends on the package."""
    index.add("user", "1.0", requires=[package], day=1)
    index.add(package, "1.0", BEHAVIOURS["b"], day=2)
    index.add(package, "1.1", BEHAVIOURS["p"], day=25)
    for day, letter in enumerate(letters, start=10):
        module = {f"{package}/__init__.py": BEHAVIOURS[letter]}
        name = "onnx-weekly" if package == "onnx" else package
        nightly_index.add(name, f"1.1.dev202001{day}{ending}", files=module, day=day)
    project.repro(code=f"import {package}\n{package}.check()", needs=[package, "user"])


def nightly(project, *flags):
    (transition,) = project.answer("--nightly", *flags)["transitions"]
    return transition["nightly"] and tuple(transition["nightly"].values())


@pytest.mark.parametrize(
    ("letters", "expected"),
    [
        ("bbbbbppp", ("1.1.dev20200114", "1.1.dev20200115")),
        ("bbbioppp", ("1.1.dev20200112", "1.1.dev20200115")),
        ("ppp", ("1.0", "1.1.dev20200110")),
        ("bbb", ("1.1.dev20200112", "1.1")),
        ("iii", None),
        ("", None),
    ],
)
def test_weekly_builds_stand_in_under_their_own_name(project, index, letters, expected):
    publish(project, index, index, "onnx", letters)
    assert nightly(project) == expected
    assert {cell["version"] for cell in project.cells()} == {"1.0", "1.1"}


@pytest.mark.parametrize(("package", "ending"), [("torch", "+cpu"), ("onnxruntime", "001")])
@pytest.mark.fakes("python")
def test_an_index_of_their_own_gives_only_that_package(
    project, index, other_index, package, ending
):
    other_index.html = True
    other_index.add("user", "9.0")
    publish(project, index, other_index, package, "bbpp", ending)
    found = nightly(project, f"--nightly-index={other_index.url}")
    assert found == (f"1.1.dev20200111{ending}", f"1.1.dev20200112{ending}")
    assert not any("user" in path for path in other_index.requests)


@pytest.mark.fakes()
def test_a_nightly_pin_warns_before_a_release_and_is_never_recommended(project, index):
    publish(project, index, index, "onnx", "p")
    index.add("onnx-weekly", "1.2.dev20200201", files={"onnx/__init__.py": BEHAVIOURS["b"]}, day=31)
    project.grid(onnx=["latest", "nightly"])
    done = project.matrix("run", "--fail-on-regression", code=1)
    assert "bug broke between onnx 1.1 and 1.2.dev20200201" in done.stderr
    assert json.loads(project.matrix("plan").stdout)[0]["axes"] == {
        "onnx": ["1.1", "1.2.dev20200201"]
    }
    project.matrix("site")
    locks = [path.read_text() for path in project.folder.glob("site/public/locks/*/*.txt")]
    assert any("onnx-weekly==1.2.dev20200201" in lock for lock in locks)
    project.repro("fine", "import onnx", ["onnx"])
    project.matrix("run")
    assert "onnx==1.1\n" in project.matrix("recommend", "--repro=fine").stdout


def test_a_package_with_no_nightlies_is_said_at_once(demo):
    project = demo("import demo")
    assert "no nightly builds of demo" in refusal(
        project.bisect("--repro=bug", "--nightly", code=2)
    )
    assert "no nightly builds of demo" in refusal(
        project.matrix("run", "--pin=demo==nightly", code=2)
    )
    assert not project.probed()
