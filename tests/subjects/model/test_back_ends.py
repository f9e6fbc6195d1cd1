"""Reading a back-end file, and writing its calls into a script that stands alone."""

import pytest

from matrix.core.ecosystem import BACK_ENDS
from matrix.errors import InputError
from matrix.subjects.model.back_end import read_back_end
from tests.support.project import ROOT

HEADER = '# /// script\n# dependencies = ["engine"]\n# ///\n'
OWN = '''"""A runtime."""
import math
import json
SCALE = 2

def load(model, shapes):
    return math.floor(model) * SCALE

def run(built, inputs):
    if not inputs:
        return []
    return [json.dumps(built + inputs)]
'''
LOAD, RUN = ("loaded", "load", ["graph", "None"]), ("outputs", "run", ["loaded", "feed"])


def read(tmp_path, text):
    (tmp_path / "own.py").write_text(text)
    return read_back_end(tmp_path / "own.py")


def test_inlined_calls_compute_what_the_functions_do(tmp_path):
    top, calls = read(tmp_path, HEADER + OWN).inlined([LOAD, RUN])
    names = {"graph": 3.5, "feed": 1}
    exec("\n".join([*top, *calls]), names)
    assert names["outputs"] == ["7"]


def test_a_script_gets_only_what_its_calls_need(tmp_path):
    assert read(tmp_path, HEADER + OWN).inlined([LOAD]) == (
        ["import math", "SCALE = 2"],
        ["loaded = math.floor(graph) * SCALE"],
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (OWN, "names no runtime"),
        (HEADER + OWN.replace("def run", "def infer"), r"define run\(built, inputs\)"),
        (HEADER + OWN.replace("model, shapes", "model"), r"define load\(model, shapes\)"),
    ],
)
def test_a_file_that_is_no_back_end_is_refused(tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        read(tmp_path, text)


@pytest.mark.parametrize(("package", "name"), BACK_ENDS.items())
def test_each_shipped_back_end_names_its_package(package, name):
    assert read_back_end(ROOT / "repros/suites" / name).package == package
