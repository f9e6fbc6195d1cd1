import pytest

from matrix.core.observation import Frame, Observation, Raised
from matrix.judge.signature import signature, summary


def failed(*messages, link="cause", kind="RuntimeError", line=""):
    frames = (Frame(file="r.py", line=1, function="f", text=line, origin="script"),)
    errors = [
        Raised(type=kind, message=m, link=link if n else "", frames=frames)
        for n, m in enumerate(messages)
    ]
    return Observation(exit_code=1, errors=tuple(errors))


NUMPY_1 = "\nNot equal to tolerance rtol=1e-05, atol=0\n\nMismatched elements: 1 / 2 (50%)\n x: array([1., 2.])"
NUMPY_2 = "\nNot equal to tolerance rtol=1e-05, atol=0\n\nMismatched elements: 2 / 2 (100%)\nMismatch at indices:\n ACTUAL: array([3., 4.])"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("no <Op at 0x7f3a00>", "no <Op at 0x55ee11aa>"),
        ("cannot open /tmp/tmpab12cd_e/m.so", "cannot open <scratch>/tmp/x/m.so"),
        ("/a/onnx/convert.h:73: adapter: no", "/b/c/convert.h:112: adapter: no"),
        ("[12:01:02] src/vm.cc:10: Check failed", "[23:59:00] src/runtime/vm.cc:99: Check failed"),
        (
            "FAIL : /s/model.cc:149 ort::Model::Model(Proto&&, int) Bad IR",
            "FAIL : /s/model.cc:181 ort::Model::Model(Proto&&, const Options&) Bad IR",
        ),
        ("guard on s77 and u0", "guard on s3 and u12"),
        ("row is [ 1.5e-38  0.0000e+00 -3.]", "row is [nan inf 7. 4.59e-41\n 0. 0.]"),
        ("got [[1, 2], [3, 4]]", "got [[10, -2],\n  [0, 0], [5, 5]]"),
        ("got [ True False]", "got [False False  True]"),
        ("\x1b[31merror\x1b[0m: no", "error: no"),
        ("at 2026-01-02T03:04:05 it died", "at 2025-11-12T13:14:15 it died"),
        ("no\nStack trace:\n  0: tvm::A()\n  1: 0x00007f", "no\nStack trace:\n  0: tvm::B(int)"),
        ("module 3f2a9c81d4e5 is stale", "module 77b0aa19ce02 is stale"),
        ("no such types ['b.x', 'a.y']", "no such types ['a.y', 'b.x']"),
        ("not supported: Scan, Loop", "not supported: Loop, Scan"),
        (NUMPY_1, NUMPY_2),
        ("assert inf == 100", "assert np.float32(inf) == 100"),
        ("assert False", "assert np.False_"),
        ("lib 0.26.0 says no", "lib 0.27.0.post1 says no"),
        ("lib 2.9.1+cu128 says no", "lib 2.10.0rc1 says no"),
    ],
)
def test_noise_makes_no_difference(one, other):
    assert signature(failed(one)) == signature(failed(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("unsupported: conv2d", "unsupported: conv3d"),
        ("expected float32", "expected float16"),
        ("boilerplate " * 30 + "\nsqueeze", "boilerplate " * 30 + "\nreshape"),
        (NUMPY_1, "\nNot equal to tolerance rtol=1e-05, atol=0\n\n(shapes (1,), (2,) mismatch)"),
    ],
)
def test_different_failures_stay_apart(one, other):
    assert signature(failed(one)) != signature(failed(other))


def test_a_cause_tells_more_than_its_wrapper():
    assert signature(failed("export failed", "no squeeze")) != signature(
        failed("export failed", "no pad")
    )
    assert signature(failed("export failed", "no pad")) == signature(failed("no pad"))
    assert summary(failed("export failed", "no pad")) == "RuntimeError: no pad"


def test_bare_assertions_are_told_apart_by_their_line():
    one, other = (failed("", kind="AssertionError", line=f"assert {name}") for name in "ab")
    assert signature(one) != signature(other)
    assert summary(one) == "AssertionError: assert a"


def test_a_command_is_known_by_the_exception_it_printed():
    run = Observation(exit_code=1, stderr="Traceback\nValueError: no\n[12:00:00] Warning: leak\n")
    assert summary(run) == "exit 1: ValueError: no"


def gave_up(stdout, stderr=""):
    return Observation(exit_code=1, stdout=stdout, stderr=stderr)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("FAILED: no kernel", "FAILED: bad IR version"),
        ("FAILED: no kernel\nResult: FAIL\n=====", "FAILED: bad IR version\nResult: FAIL\n====="),
        ("Error converting Pad\nFAILED: no mode", "Error converting Pad\nFAILED: no axes"),
        ("MISMATCH [nan 1.]", "Could not run the model: bad IR version"),
        ("the shapes differ", "the values differ"),
    ],
)
def test_a_script_that_prints_its_failure_is_known_by_what_it_printed(one, other):
    source = "print('checking for a wrong shape'); print('Result: FAIL')"
    banner = "checking for a wrong shape\n"
    for runs in (
        [gave_up(banner + one), gave_up(banner + other)],
        [gave_up(banner, one), gave_up(banner, other)],
    ):
        assert len({signature(run, source) for run in runs}) == 2
        assert len({summary(run, source) for run in runs}) == 2


def test_what_else_a_script_prints_makes_no_difference():
    one = gave_up("lib 0.26.0\nx: R.Tensor = add(a)\nMISMATCH [1. 2.]\n1 failed in 0.3s")
    other = gave_up(
        "lib 0.27.0.post1\ncannot find a cache\nx = add(a)\nMISMATCH [0. 7.]\n1 failed, 2 warnings in 0.4s",
        "UserWarning: this will be an error\n  lib.f()\n[12:00:01] vm.cc:3: failed to pin",
    )
    assert signature(one) == signature(other)
    assert summary(one) == "exit 1: MISMATCH [1. 2.]"


def test_tests_that_fail_alike_are_one_failure():
    assert signature(failed("no", "no", link="")) == signature(failed("no"))
