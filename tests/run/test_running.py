"""Badly behaved repros are ordinary results, and nothing outlives its run."""

import os
import signal
import sys

import psutil
import pytest

from tests.support.project import wait_for

pytestmark = pytest.mark.fakes("uv")

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

UNRULY = {
    "hang": ("import time\ntime.sleep(600)", "timeout: still running after 2 s"),
    "segfault": ("import ctypes\nctypes.string_at(0)", "SIGSEGV in string_at"),
    "abort": ("import os\nos.abort()", "SIGABRT"),
    "stdin": ("input()", "EOFError: EOF when reading a line"),
    "at_exit": ("import atexit, os\natexit.register(os.abort)", "SIGABRT"),
    "bytes": ("import os\nos.write(2, b'\\xff\\xfe')\nraise OSError('\\udcff')", "OSError: ?"),
    "swallowed": ("import sys\nsys.excepthook = lambda *a: None\nraise KeyError(1)", "KeyError: 1"),
    "quiet_exit": ("import os\nos._exit(3)", "exit 3"),
    "recursion": ("def f(): f()\nf()", "RecursionError: maximum recursion depth exceeded"),
}


@pytest.mark.parametrize("flags", [(), ("--no-fork",)])
def test_every_way_to_fail_is_a_result(one_release, flags):
    for name, (code, _) in UNRULY.items():
        one_release.repro(name, f"import lib\n{code}", header="timeout = 2" * (name == "hang"))
    expected = {name: ("bug", summary) for name, (_, summary) in UNRULY.items()}
    assert one_release.verdicts(*flags) == expected
    assert not any(
        run["forked"] for run in one_release.observations() if run["signal"] or run["stopped"]
    )


def test_a_flood_of_output_keeps_its_ends_and_is_still_searched(one_release):
    flood = "for _ in range(2000): print('x' * 50_000)\n"
    code = f"print('first')\n{flood}print('MISMATCH in the middle')\n{flood}print('last')"
    one_release.repro(code=code, header='fail-if-output = "MISMATCH"')
    assert one_release.verdicts() == {"bug": ("bug", "printed: MISMATCH in the middle")}
    (run,) = one_release.observations()
    assert run["stdout"].startswith("first") and run["stdout"].endswith("last\n")
    assert len(run["stdout"]) < 70_000


def test_runaway_memory_has_its_own_reason_and_reruns_under_a_larger_cap(one_release):
    one_release.repro(code="import time\nheld = b'x' * 300_000_000\ntime.sleep(1)")
    assert one_release.verdicts("--memory", "200MB") == {
        "bug": ("bug", "out of memory: over 0.2 GB resident")
    }
    assert one_release.verdicts("--memory", "2GB") == {"bug": ("pass", "")}


def test_a_timeout_is_reused_only_under_an_equal_or_smaller_limit(one_release):
    code = "import time\ntime.sleep(1.5)"
    for limit, verdict, runs in ((0.5, "bug", 1), (0.4, "bug", 1), (60, "pass", 2)):
        one_release.repro(code=code, header=f"timeout = {limit}")
        assert one_release.verdicts()["bug"][0] == verdict
        assert len(one_release.observations()) == runs


def test_a_kill_from_outside_is_no_bug_and_is_never_reused(one_release, tmp_path):
    once = str(tmp_path / "once")
    one_release.repro(
        code=f"import os\nif not os.path.exists({once!r}):\n open({once!r}, 'w')\n os.kill(os.getpid(), 9)"
    )
    assert one_release.verdicts() == {"bug": ("untestable", "killed from outside by SIGKILL")}
    assert one_release.verdicts() == {"bug": ("pass", "")}


def test_a_failed_download_is_no_bug_and_is_tried_again(one_release):
    url = f"{one_release.index.url}/lib"
    one_release.repro(code=f"import urllib.request\nurllib.request.urlopen({url!r})")
    one_release.index.fault = lambda path: 503 if path == "/simple/lib" else None
    assert one_release.verdicts()["bug"][0] == "untestable"
    one_release.index.fault = lambda path: None
    assert one_release.verdicts() == {"bug": ("pass", "")}


def test_the_stack_at_a_crash_survives_a_library_that_takes_the_signal(project, index):
    takeover = "import ctypes\nctypes.CDLL(None).signal(11, None)\nimport colorsys"
    index.add("lib", "1.0", f"{takeover}\ndef check(): ctypes.string_at(0)")
    project.repro()
    project.matrix("run")
    (run,) = project.observations()
    assert [frame["function"] for frame in run["stack"]] == ["<module>", "check", "string_at"]
    assert run["stack"][1]["file"] == "lib/__init__.py"


DETACHES = """
import os, time
if not os.fork():
    os.setsid()
    if not os.fork():
        with open({path!r} + ".tmp", "w") as file:
            file.write(str(os.getpid()))
        os.rename(file.name, {path!r})
        time.sleep(600)
    os._exit(0)
while not os.path.exists({path!r}):
    time.sleep(0.01)
time.sleep({seconds})
"""


@linux
@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_a_detached_child_dies_with_its_run(one_release, tmp_path, ending):
    path = tmp_path / "pid"
    one_release.repro(code=DETACHES.format(path=str(path), seconds=600 if ending else 0))
    with one_release.start("matrix", "run") as process:
        wait_for(path.exists)
        if ending:
            process.send_signal(ending)
        process.communicate()
    assert process.returncode == {None: 0, signal.SIGINT: 130, signal.SIGKILL: -9}[ending]
    wait_for(lambda: not psutil.pid_exists(int(path.read_text())), seconds=10)
    assert len(one_release.observations()) == (0 if ending else 1)


def test_a_repro_sees_no_tokens_no_gpu_and_a_scratch_home(one_release):
    one_release.env |= {
        "API_TOKEN": "hunter2-long",
        "HF_TOKEN": "passed-token",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    one_release.repro(
        code=f"""
        import os, sys
        env = os.environ
        print(env["HF_TOKEN"])
        assert not {{"API_TOKEN", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH"}} & set(env)
        assert (env["CUDA_VISIBLE_DEVICES"], env["ORT_DISABLE_TELEMETRY"]) == ("", "1")
        assert env["HOME"] != {os.environ["HOME"]!r} and os.listdir(env["HOME"]) == []
        assert os.getpgid(0) == os.getpid() and os.listdir() == ["bug.py"]
        assert sys.path[0] == os.getcwd() and not any("harness" in path for path in sys.path)
        """
    )
    assert one_release.verdicts("--env", "HF_TOKEN") == {"bug": ("pass", "")}
    assert one_release.observations()[0]["stdout"] == "***\n"


def test_a_header_that_asks_for_repeats_gets_them_on_the_grid(one_release, tmp_path):
    code = f"import lib\nf = open({str(tmp_path / 'counter')!r}, 'a')\nf.write('x')\nassert f.tell() != 2"
    one_release.repro(code=code, header="repeat = 3")
    one_release.matrix("run")
    (cell,) = one_release.cells()
    assert (cell["verdict"], cell["flaky"], cell["attempts"]) == ("bug", True, 3)
