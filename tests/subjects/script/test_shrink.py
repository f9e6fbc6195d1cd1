"""`matrix shrink` on scripts. Models take real wheels: see tests/wheels/test_models.py."""

import signal

import pytest

from tests.support.project import refusal, story, wait_for

pytestmark = pytest.mark.fakes("uv", "python")

PADDING = "".join(f"x{n} = {n}\nprint(x{n})\n" for n in range(8))


def shrunk(project, *more, pin="demo==3.0"):
    said = project.matrix("shrink", "--repro=bug", f"--pin={pin}", "--out=small.py", *more).stdout
    text = (project.folder / "small.py").read_text()
    return said, [line for line in text.splitlines() if line and not line.startswith("#")]


def test_a_script_shrinks_to_what_its_bug_needs_and_keeps_its_history(demo):
    project = demo(f'"""A title."""\nimport json\nimport demo\n{PADDING}demo.f()\nprint("done")\n')
    said, code = shrunk(project)
    assert code == ['"""A title."""', "import demo", "demo.f()"]
    assert "fails on demo 3.0 in 4 of 4 runs: ValueError: bad shape" in said
    assert "passes, as bug does, on demo 1.0, 2.0" in said
    assert story(project.answer(repro="small.py")) == ["broke 2.0 3.0"]


def test_a_cut_that_fails_everywhere_is_not_the_same_bug(demo):
    code = "import demo\ntotal = 0\nprint(total)\ntotal += demo.f()\nassert total == 1\n"
    _, small = shrunk(demo(code, new="def f(): return 2"))
    assert small == ["import demo", "total = 0", "total += demo.f()", "assert total == 1"]


def test_another_failure_is_not_taken_for_it(demo):
    code = "import demo\ntable = {}\ntable[1] = 2\ndemo.f(table[1])\n"
    new = "def f(x): raise KeyError('its own')"
    assert "table[1] = 2" in shrunk(demo(code, "def f(x): pass", new))[1]


def test_a_side_file_goes_or_moves_into_the_text(demo):
    code = (
        "import demo\nopen('unused.txt').read()\nassert demo.f() == int(open('want.txt').read())\n"
    )
    project = demo(code, new="def f(): return 2", header='files = ["*.txt"]')
    project.write("repros/want.txt", "1")
    project.write("repros/unused.txt", "x")
    assert "unused" not in "".join(shrunk(project)[1])
    assert story(project.answer(repro="small.py")) == ["broke 2.0 3.0"]


def test_with_no_passing_release_it_says_so(demo):
    project = demo("import demo\nx = 1\ndemo.f()", old="def f(): raise ValueError('bad shape')")
    assert "no release passes bug" in shrunk(project)[0]


def test_with_no_passing_release_all_that_feeds_its_own_check_stays(demo):
    kept = ["import demo", "found = []", "found.append(demo.f())", "assert found == [9]"]
    code = "\n".join([*kept[:3], "other = 1", "print(found)", kept[3]])
    assert shrunk(demo(code, new="def f(): return 1"))[1] == kept


@pytest.mark.fakes()
def test_it_resumes_after_an_interrupt_and_repeats_no_run(demo):
    project = demo(f"import demo\n{PADDING}demo.f()\n")
    command = ["shrink", "--repro=bug", "--pin=demo==3.0", "--good=2.0"]
    with project.start("matrix", *command) as process:
        wait_for(lambda: len(list(project.results.glob("observations/*"))) > 2)
        process.send_signal(signal.SIGINT)
        assert "carries on" in process.communicate()[1]
    assert not (project.folder / "small.py").exists()
    project.matrix(*command)
    count = len(project.observations())
    project.matrix(*command)
    assert len(project.observations()) == count


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--pin=demo==2.0"], "bug passes on demo 2.0"),
        (["--pin=demo==3.0", "--pin=demo==4.0"], "names demo twice"),
        (["--pin=other==1.0"], "does not depend on other"),
        (["--pin=demo==3.0", "--good=4.0"], "--good 4.0 does not pass"),
        (["--pin=demo==3.0", "--out=repros/bug.py"], "the repro itself"),
        (["--pin=demo==3.0", "--shape=x=1"], "is for a model"),
    ],
)
def test_refusals(demo, flags, said):
    project = demo("import demo\ndemo.f()")
    assert said in refusal(project.matrix("shrink", "--repro=bug", *flags, code=2))
    assert (project.folder / "repros" / "bug.py").read_text().endswith("import demo\ndemo.f()")
