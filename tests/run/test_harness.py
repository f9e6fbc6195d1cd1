import ast
from types import SimpleNamespace

from matrix.core.utils import syntax
from matrix.run.recording import HARNESS


def test_the_harness_needs_no_package():
    for path in HARNESS.glob("*.py"):
        for statement in syntax.imports(ast.parse(path.read_text())):
            for name in syntax.imported_names(statement):
                assert syntax.is_standard(name) or name == "pytest", path  # for a pytest file


def test_the_clock_leaves_out_the_wait_for_a_core(monkeypatch):
    from matrix.run.harness import script

    waits = iter([1.0, 1.0, 1.0, 1.004, 1.004, 1.004])  # It is put aside during one reading.
    times = iter([10.0, 10.002, 10.0065])
    monkeypatch.setattr(script, "SCHEDULER", __file__)
    monkeypatch.setattr(script, "waited", lambda: next(waits))
    monkeypatch.setattr(script, "time", SimpleNamespace(perf_counter=lambda: next(times)))
    start = script.clock()
    assert round(script.clock() - start, 6) == 0.0025
