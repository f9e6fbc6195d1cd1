import doctest
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from matrix import __version__, api
from tests.support.project import ROOT

MANUAL = ROOT / "docs" / "api.md"


@pytest.fixture
def here(project, index, monkeypatch):
    """The project, as this process's own folder and environment."""
    index.add("demo", "1.0", "def check(): pass")
    index.add("demo", "2.0", "def check(): pass")
    index.add("demo", "3.0", "def check(): raise ValueError('bad shape')")
    project.repro("one", "import demo\ndemo.check()", ["demo"])
    monkeypatch.chdir(project.folder)
    for name in os.environ.keys() - project.env.keys():
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    return project


def test_the_manuals_examples_run_and_print_nothing_else(here, capfd):
    failed, attempted = doctest.testfile(str(MANUAL), module_relative=False)
    assert capfd.readouterr() == ("", "")
    assert (failed, attempted > 10) == (0, True)


def test_the_manual_names_just_what_is_public():
    rows = re.findall(r"^\| (`.*?) \|", MANUAL.read_text(), re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)", " ".join(rows))) == sorted(api.__all__)
    assert (ROOT / "matrix" / "py.typed").exists()


def test_it_shares_the_config_and_the_store_with_the_commands(here):
    here.grid(demo=["2.0", "latest"])
    assert f"{api.run()}\n" == here.matrix("run").stdout
    assert "nothing new to run" in here.matrix("run").stderr
    assert json.loads(api.table().to_json(orient="records")) == here.cells()
    assert json.loads(api.bisect("one").json()) == here.answer(repro="one")


def test_an_empty_table_has_its_columns(here):
    empty = api.table(results="elsewhere")
    api.run()
    assert (len(empty), list(empty)) == (0, list(here.cells()[0]))
    assert api.recommend(results="elsewhere").lock is None


def test_two_calls_in_threads_do_not_stop_each_other(here):
    with ThreadPoolExecutor() as pool:
        other = pool.submit(api.bisect, "one", results="other")
        assert api.bisect("one").transitions == other.result().transitions


@pytest.mark.parametrize(
    ("call", "error", "said"),
    [
        (lambda: api.bisect("none.py"), api.InputError, "no such repro"),
        (lambda: api.bisect("one", repeat=0), api.InputError, "not a number above 0"),
        (lambda: api.run(pins={"demo": []}), api.InputError, "demo has no version"),
        (lambda: api.run(job=2), api.InputError, "did you mean jobs"),
        (lambda: api.run(offline=True), api.MachineError, "not cached"),
        (lambda: api.site("repros/one.py/site"), api.MachineError, "Not a directory"),
    ],
)
def test_it_raises_our_own_errors(here, call, error, said):
    with pytest.raises(error, match=said):
        call()


@pytest.mark.parametrize("command", ["bisect", "matrix"])
def test_the_commands_say_their_version(project, command):
    assert project.run(command, "--version").stdout == f"{command} (stackmatrix) {__version__}\n"
