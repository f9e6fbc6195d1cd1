"""Words are not evidence. In each of these, demo breaks from 2.0 to 3.0."""

import pytest

from matrix.search.confirm import CONFIRMING
from tests.support.project import story

pytestmark = pytest.mark.fakes("uv", "python")

BROKE = ["broke 2.0 3.0"]
WRONG = "def f(): return 2"
OFFLINE = "import sys, demo\nfrom urllib.error import URLError\ntry: raise URLError('offline')\nexcept URLError:\n "


@pytest.mark.parametrize(
    ("code", "new"),
    [
        (
            "import demo\ndef test_import(): pass\nif __name__ == '__main__': assert demo.f() == 1",
            WRONG,
        ),
        (
            "import sys, demo\nif demo.f() != 1: sys.exit('FAIL: wrong value')  # no GPU needed",
            WRONG,
        ),
        ("import demo\nassert demo.f() == 1  # no GPU needed", WRONG),
        ("import demo\ndemo.f()  # cuda", "def f(): raise RuntimeError('no GPU kernel')"),
        (OFFLINE + "demo.f()", "def f(): raise ValueError('bad shape')"),
        (OFFLINE + "if demo.f() != 1: sys.exit('FAIL')", WRONG),
        ("import demo; demo.f()", "import os\ndef f(): os.abort()"),
        ("import demo; demo.f()", "from os import abort as f"),
        ("import demo; assert demo.f() == 1", WRONG),
        ("import demo\ndemo.f()", "def f(): raise OSError('No space left on device')"),
        (
            "import sys, demo\ntry: f = demo.old\nexcept Exception: f = demo.f\nsys.exit(f() - 1)",
            WRONG,
        ),
        (
            "import sys, demo\ntry: import absent\nexcept ImportError as e: print(e)\nsys.exit(demo.f() - 1)",
            WRONG,
        ),
        (
            "import sys, demo\ntry: demo.version_info\nexcept Exception as e: print(e)\nsys.exit(demo.f() - 1)",
            WRONG,
        ),
    ],
)
def test_an_ordinary_script_gets_its_answer(demo, code, new):
    assert story(demo(code, new=new).answer()) == BROKE


def test_two_nodes_are_two_failures(demo):
    fails = "def f(): raise RuntimeError('Node ({}) failed')"
    project = demo(
        "import demo\ndemo.f()", fails.format("/stem/Conv"), fails.format("/head/Softmax")
    )
    assert story(project.answer(code=1)) == ["changed 2.0 3.0"]


def test_the_lowest_float_is_only_a_number(demo):
    answer = demo("import demo\ndemo.f()", new="def f(): raise ValueError(-3.4e38)").answer()
    assert [release["attempts"] for release in answer["releases"]] == [1, CONFIRMING, CONFIRMING, 1]


SAVES = (
    "import demo\ndemo.save('out.bin', open('in.txt').read())\nassert open('out.bin').read() == 'x'"
)


@pytest.mark.parametrize("command", ["bisect", "grid"])
def test_an_old_output_is_not_taken_along(demo, command):
    project = demo(SAVES, "def save(path, text): open(path, 'w').write(text)", "def save(*_): pass")
    project.write("repros/out.bin", "x"), project.write("repros/in.txt", "x")
    if command == "grid":
        project.grid(demo=["2.0", "3.0"])
        assert "broke between demo 2.0 and 3.0" in project.matrix("run").stdout
        assert "nothing new to run" in project.matrix("run").stderr
        assert project.matrix("show").stderr == ""
        return
    answer = project.answer()
    assert story(answer) == BROKE
    assert "copied from beside the script: in.txt" in answer["notes"]
    assert "not copied, as the script writes it anew: out.bin" in answer["notes"]


def test_an_input_that_the_script_rewrites_is_still_taken_along(demo):
    project = demo(
        "import demo\ntext = open('model').read()\nopen('model', 'w').write(text * 2)\ndemo.f()"
    )
    project.write("repros/model", "x")
    answer = project.answer()
    assert (story(answer), answer["notes"]) == (
        BROKE,
        ["copied from beside the script: model"],
    )


@pytest.mark.parametrize("gone_from", [1, 2, 3])
@pytest.mark.slow
def test_one_tests_drift_hides_no_other_tests_failure(project, index, with_pytest, gone_from):
    for major in range(1, 5):
        old = "def old(): pass" if major < gone_from else ""
        index.add("demo", f"{major}.0", f"def f(): return {major < 3}\n{old}")
    project.repro(
        code="import demo\ndef test_old(): demo.old()\ndef test_f(): assert demo.f()",
        needs=["demo"],
    )
    assert story(project.answer("--good=1.0", "--bad=4.0")) == BROKE


HANDLERS = [
    "Exception: raise",
    "Exception as e: print('FAILED:', e); sys.exit(1)",
    "Exception as e: print('could not run:', e)",
    "Exception: ok = False",
    "AttributeError: sys.exit('FAILED')",
    "AttributeError as e: ok = print('FAILED:', e)",
]


@pytest.mark.parametrize("handler", HANDLERS)
def test_drift_is_drift_however_the_script_catches_it(demo, handler):
    code = (
        f"import sys, demo\nok = True\ntry: demo.tensor().shape\nexcept {handler}\nsys.exit(not ok)"
    )
    project = demo(code, "class tensor: shape = 1", "class tensor: pass")
    answer = project.answer("--from=2.0", "--to=3.0", code=1)
    assert answer["answer"].startswith(
        "bug: changed between demo 2.0 and 3.0 by API drift (demo 3.0 has no `demo.tensor.shape`)"
    )


def test_a_caught_error_of_the_package_is_no_drift(demo):
    code = "import sys, demo\ntry: demo.f()\nexcept Exception as e: print(e); sys.exit(1)"
    assert story(demo(code, new="import os\ndef f(): os.f()").answer()) == BROKE
