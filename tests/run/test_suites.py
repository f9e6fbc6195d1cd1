import shutil
import signal
import sys

import pytest

from tests.support.project import refusal, story, wait_for

pytestmark = pytest.mark.fakes("uv", "python")

SUITE = """
import os, time
import lib

def cases():
    names = ["works", "wrong", "crash", "hang", "refused", "error", "export", "mended"]
    return {name: "Odd" if len(name) % 2 else "Even" for name in names}

def run(name):
    yield "export"
    assert name != "export"
    yield "import"
    if name == "refused" or (name == "mended" and lib.version < (1, 1)):
        raise NotImplementedError(name)
    yield "run"
    {"crash": os.abort, "hang": lambda: time.sleep(600), "error": lambda: [][0]}.get(name, int)()
    yield "compare"
    assert name != "wrong"
"""


@pytest.mark.fakes("uv")
def test_each_case_is_isolated_and_keeps_its_stage(project, index):
    index.history("lib", "pp")
    project.grid(lib=["1.0"])
    project.repro()
    project.repro("suites/ops", SUITE, header="suite = true\ntimeout = 1")
    project.repro("beside", SUITE + "# not named, so not run", header="suite = true")
    assert set(project.verdicts()) == {"bug"}
    said = project.matrix("run", "--repro", "ops", "--pin", "lib==1.0", "--pin", "lib==1.1").stdout
    cells = [cell for cell in project.cells("--repro", "ops") if cell["version"] == "1.0"]
    assert {cell["case"]: (cell["outcome"], cell["stage"]) for cell in cells} == {
        "works": ("works", "compare"),
        "wrong": ("wrong result", "compare"),
        "crash": ("crash", "run"),
        "hang": ("crash", "run"),
        "refused": ("unsupported", "import"),
        "mended": ("unsupported", "import"),
        "error": ("error", "run"),
        "export": ("not tested", "export"),
    }
    assert {cell["operator"] for cell in cells} == {"Odd", "Even"}
    assert "ops: fixed between lib 1.0 and 1.1\n  mended\n" in said


def test_one_case_can_be_bisected(project, index):
    index.history("lib", "ppp")
    project.repro("ops", SUITE, header="suite = true")
    assert story(project.answer("--case", "mended", repro="ops")) == ["fixed 1.0 1.1"]
    assert "did you mean mended?" in refusal(
        project.bisect("--repro", "ops", "--case", "mendd", code=2)
    )
    assert "--case NAME" in refusal(project.bisect("--repro", "ops", code=2))


def test_a_release_that_ships_a_harder_test_has_not_broken_it(one_release, index):
    index.history("spec", "pb")
    code = "import spec\ncases = lambda: ['add']\nrun = lambda name: spec.check()"
    flags = ["--repro=ops", "--pin=spec==1.0", "--pin=spec==1.1", "--fail-on-regression"]
    one_release.repro("ops", code, ["lib", "spec"], "suite = true")
    assert "ops: broke between spec" in one_release.matrix("run", *flags, code=1).stdout

    one_release.repro("ops", code, ["lib", "spec"], 'suite = true\ncases-from = "spec"')
    assert "broke" not in one_release.matrix("run", *flags).stdout
    assert sorted(cell["outcome"] for cell in one_release.cells()) == ["error", "works"]
    done = one_release.bisect("--repro=ops", "--case=add", "--package=spec", code=2)
    assert "takes its cases from spec" in refusal(done)

    one_release.repro("ops", code, ["lib", "spec"], 'suite = true\ncases-from = "specs"')
    assert "did you mean spec?" in refusal(one_release.matrix("run", *flags, code=2))


@pytest.mark.parametrize("flags", [[], ["--no-fork"]])
@pytest.mark.fakes("uv")
def test_a_suite_orders_its_sets_alike_in_every_process(project, index, flags):
    index.history("lib", "pp")
    code = "import lib\ncases = lambda: ['add']\ndef run(name): raise ValueError(hash(name))"
    project.repro("ops", code, header="suite = true")
    project.repro("script", "import lib\nraise ValueError(hash('add'))")
    project.grid(lib=["1.0", "1.1"])
    project.matrix("run", "--repro=ops", "--repro=script", *flags)
    hashes = {(cell["repro"], cell["summary"]) for cell in project.cells()}
    assert sorted(name for name, _ in hashes) == ["ops", "script", "script"]


@pytest.mark.fakes("uv")
def test_an_interrupted_suite_resumes(one_release, tmp_path):
    log = tmp_path / "log"
    log.touch()
    code = f"""
    import time
    cases = lambda: [f"case{{n}}" for n in range(40)]
    def run(name):
        time.sleep(0.03)
        print(name, file=open({str(log)!r}, "a"))
    """
    one_release.repro("ops", code, header="suite = true")
    with one_release.start("matrix", "run", "--repro", "ops", "--jobs", "1") as process:
        wait_for(lambda: len(log.read_text().split()) >= 8)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert 0 < len(one_release.cells()) < 40
    one_release.matrix("run", "--repro", "ops")
    assert len(one_release.cells()) == 40
    assert len(log.read_text().split()) <= 41  # the case under way may run twice


def test_no_path_of_this_machine_is_stored_as_a_cases_name(one_release):
    one_release.write("repros/models/a.onnx", "")
    code = """
    from pathlib import Path
    cases = lambda: [str(path) for path in Path("models").resolve().iterdir()]
    run = lambda name: open(name).close()
    """
    one_release.repro("ops", code, header="suite = true")
    one_release.matrix("run", "--repro", "ops")
    assert [(c["case"], c["outcome"]) for c in one_release.cells()] == [("models/a.onnx", "works")]
    one_release.repro("ops", "import lib\ncases = lambda: [lib.__file__]", header="suite = true")
    assert "plain names" in refusal(one_release.matrix("run", "--repro", "ops", code=2))


def test_a_suite_that_does_not_load_is_charged_to_no_package(one_release):
    one_release.repro("ops", "def cases(): return 1 / 0", header="suite = true")
    assert one_release.verdicts("--repro", "ops")["ops"][0] == "untestable"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.fakes("uv")
def test_a_suite_loads_once_for_its_listing_and_its_cases(one_release, tmp_path):
    log = tmp_path / "log"
    code = f"open({str(log)!r}, 'a').write('x')\ncases = lambda: 'abc'\nrun = lambda name: None"
    one_release.repro("ops", code, header="suite = true")
    one_release.matrix("run", "--repro", "ops", "--jobs", "1")
    assert [cell["outcome"] for cell in one_release.cells()] == ["works"] * 3
    assert log.read_text() == "x"


def test_what_show_keeps_of_a_suite_follows_its_runs_its_header_and_the_store(project, index):
    def shown():
        kept = [project.matrix("show").stdout for _ in range(2)]
        shutil.rmtree(project.cache / "shown")
        assert kept == [project.matrix("show").stdout] * 2
        return kept[0]

    index.history("lib", "pbi")
    code = "import lib\ndef cases(): return ['one']\ndef run(name): lib.check()"
    project.repro("ops", code, header="suite = true")
    seen = []
    for version in ("1.0", "1.1", "1.2"):
        project.matrix("run", "--repro=ops", f"--pin=lib=={version}")
        seen.append(shown())
    assert "broke between lib 1.0 and 1.1\n  one (error)" in seen[1]
    assert "ImportError: undefined symbol" in seen[2]
    project.repro("ops", code, header="suite = true\nunsupported = ['bad shape']")
    assert "one (unsupported)" in shown()
    for path in project.results.glob("observations/*/*/*.json"):
        path.write_text("{")
    assert all("damaged" in project.matrix("show").stderr for _ in range(2))
