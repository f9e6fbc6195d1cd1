from dataclasses import replace

import pytest
from msgspec import structs

from matrix.core.observation import Frame, Observation, Raised
from matrix.core.repro import Repro
from matrix.judge.outcome import outcome_of
from matrix.judge.validity import valid_runs
from matrix.judge.verdict import Rules

SCRIPT = Frame(file="r.py", line=1, function="<module>", origin="script")
PACKAGE = Frame(file="lib/x.py", line=1, function="f", origin="package")
PASS = Observation(exit_code=0)


def raising(message, *frames, kind="ValueError", missing="", errno="", **fields):
    error = Raised(
        type=kind,
        message=message,
        frames=(SCRIPT, *frames),
        missing=missing,
        provider="lib 2.0",
        errno=errno,
    )
    return Observation(exit_code=1, errors=(error,), **fields)


def judge(*attempts, known_bad=None, **header):
    rules = Rules(repro=Repro(**{"name": "r", "text": ""} | header))
    if known_bad:
        rules = rules.with_reference(rules.judge([known_bad], "linux-x86_64"))
    return rules.judge(attempts, "linux-x86_64")


DRIFT = raising("no attribute", kind="AttributeError", missing="lib.arith")
AT_IMPORT = raising(
    "undefined symbol", structs.replace(PACKAGE, function="<module>"), importing=True
)
NO_KEYWORD = "build() got an unexpected keyword argument 'mode'"
NO_NAME = "AttributeError: module 'lib' has no attribute 'arith'"
IN_SOCKET = structs.replace(PACKAGE, file="<python>/socket.py")
IN_ARGPARSE = structs.replace(PACKAGE, file="<python>/argparse.py", function="error")
STARTING_A_GPU = structs.replace(PACKAGE, file="torch/cuda/__init__.py", function="_lazy_init")


def printed_traceback(file, error=NO_NAME):
    return Observation(exit_code=1, stderr=f'  File "{file}", line 1, in f\n{error}')


def indexing(line):
    return raising("list index out of range", structs.replace(SCRIPT, text=line), kind="IndexError")


def parsed(source, *frames):
    """As TVMScript fails: a diagnostic that points at the source, around the real error."""
    (outer,) = raising(f"error: no\n --> {source}:15:13", PACKAGE, kind="DiagnosticError").errors
    inside = (PACKAGE, Frame(file="<ast>", line=1, function="<module>"), *frames)
    inner = Raised(type="TypeError", message=NO_KEYWORD, frames=inside, link="context")
    return Observation(exit_code=1, errors=(outer, inner))


@pytest.mark.parametrize(
    ("run", "options", "verdict"),
    [
        (PASS, {}, "pass"),
        (Observation(exit_code=125), {"failure": (".",)}, "untestable"),
        (Observation(signal="SIGKILL", stopped="outside"), {}, "untestable"),
        (raising("boom"), {"failure": ("nope", "^ValueError: boom")}, "bug"),
        (raising("boom"), {"failure": ("nope",)}, "other"),
        (Observation(signal="SIGSEGV"), {"failure": ("SIGSEGV",)}, "bug"),
        (Observation(stopped="timeout"), {"failure": ("timeout",)}, "bug"),
        (raising("boom", stderr="nope"), {"failure": ("nope",)}, "other"),
        (DRIFT, {}, "other"),
        (DRIFT, {"known_bad": DRIFT}, "other"),
        (DRIFT, {"failure": ("no attribute",)}, "bug"),
        (raising("No module", PACKAGE, kind="ModuleNotFoundError", missing="extra"), {}, "bug"),
        (raising(NO_KEYWORD, kind="TypeError"), {}, "other"),
        (raising(NO_KEYWORD, PACKAGE, kind="TypeError"), {}, "bug"),
        (printed_traceback("check.py"), {}, "other"),
        (printed_traceback("<site-packages>/lib/x.py"), {}, "bug"),
        (printed_traceback("check.py", "AttributeError: INT4"), {}, "other"),
        (printed_traceback("check.py", "AttributeError: `np.NaN` was removed in 2.0"), {}, "other"),
        (raising("`ptp` was removed from the ndarray class", kind="AttributeError"), {}, "other"),
        (raising("'NoneType' object has no attribute 'x'", kind="AttributeError"), {}, "bug"),
        (printed_traceback("check.py", "AttributeError: INT4. Did you mean: 'INT8'?"), {}, "other"),
        (parsed("r.py"), {}, "other"),
        (parsed("r.py", PACKAGE), {}, "bug"),
        (parsed("<site-packages>/lib/kernels.py"), {}, "bug"),
        (raising("name 'np' is not defined", kind="NameError"), {}, "other"),
        (raising("name 'np' is not defined", PACKAGE, kind="NameError"), {}, "bug"),
        (raising("timed out", IN_SOCKET, kind="TimeoutError"), {}, "untestable"),
        (raising("timed out", PACKAGE, kind="TimeoutError"), {}, "bug"),
        (raising("size 3"), {"known_bad": raising("size 4")}, "bug"),
        (raising("boom"), {"known_bad": raising("bang")}, "other"),
        (raising("boom"), {"known_bad": PASS}, "bug"),
        (AT_IMPORT, {}, "other"),
        (AT_IMPORT, {"known_bad": AT_IMPORT}, "bug"),
        (replace(PASS, stdout="ok\nMISMATCH at 3\n"), {"fail_if_output": "MISMATCH"}, "bug"),
        (raising("abort", PACKAGE, importing=True), {}, "bug"),
        (raising("2", IN_ARGPARSE, kind="SystemExit"), {}, "untestable"),
        (indexing("run(sys.argv[0])[3]"), {}, "bug"),
        (raising("no driver", STARTING_A_GPU), {}, "untestable"),
        (raising("Found no NVIDIA driver"), {"text": "x.cuda()"}, "bug"),
        (raising("full", errno="ENOSPC"), {}, "untestable"),
        (raising("full", errno="ENOSPC"), {"failure": ("full",)}, "bug"),
        (raising("boom"), {"fail_if_output": "MISMATCH"}, "other"),
    ],
)
def test_the_first_rule_that_applies_decides(run, options, verdict):
    assert judge(run, **options).verdict == verdict


def test_drift_names_the_release_and_what_it_lacks():
    assert judge(DRIFT).summary == "lib 2.0 has no `lib.arith`"


def test_drift_that_the_script_handled_does_not_hide_the_bug():
    handled = replace(DRIFT.errors[0], link="context")
    assert judge(replace(DRIFT, errors=(raising("boom").errors[0], handled))).verdict == "bug"


@pytest.mark.parametrize(("pattern", "verdict"), [("FAILED", "other"), ("arith", "bug")])
def test_drift_that_the_script_prints_is_the_bug_only_if_the_pattern_names_it(pattern, verdict):
    run = replace(PASS, stdout=f"FAILED: {NO_NAME}")
    assert judge(run, fail_if_output=pattern).verdict == verdict


@pytest.mark.parametrize(
    ("stdout", "stderr", "verdict"),
    [
        (f"checking for a wrong shape\nFAILED: {NO_NAME}\nBUG REPRODUCED", "", "other"),
        ("BUG REPRODUCED", "module 'lib' has no attribute 'arith'", "other"),
        ("BUG: 'Call' object has no attribute 'arith'", "", "other"),
        ("BUG: 'NoneType' object has no attribute 'shape'", "", "bug"),
        ("BUG: AttributeError: arith", "", "bug"),
        ("BUG: wrong", "UserWarning: No module named 'arith'", "bug"),
    ],
)
def test_drift_that_a_script_caught_is_seen_anywhere_in_its_output(stdout, stderr, verdict):
    run, text = Observation(exit_code=1, stdout=stdout, stderr=stderr), "lib.arith.shape"
    assert judge(run, text=text).verdict == verdict
    assert judge(replace(run, exit_code=0), text=text, fail_if_output="BUG").verdict == verdict


def test_attempts_that_disagree_are_a_flaky_bug():
    judgement = judge(PASS, raising("boom"), PASS)
    assert (judgement.verdict, judgement.flaky, judgement.alike, judgement.runs) == (
        "bug",
        True,
        1,
        3,
    )


def test_a_pass_away_from_the_reported_platform_says_so():
    assert judge(PASS, platform="macos").summary == "not reproduced on this platform"
    assert judge(PASS, platform="linux").summary == ""


def test_a_pass_on_an_older_macos_is_no_pass_and_so_no_fix():
    rules = Rules(repro=Repro(name="r", text="", platform="macos", platform_version=27))
    old, new = (rules.judge([replace(PASS, system=v)], "macos-arm64") for v in ("26.4", "27.0"))
    assert (old.verdict, old.summary) == (
        "untestable",
        "reported on macOS 27, and not tested there",
    )
    assert new.verdict == "pass"
    assert rules.judge([replace(raising("boom"), system="26.4")], "macos-arm64").verdict == "bug"


def test_a_longer_run_outdoes_a_timeout_and_any_run_a_kill():
    finished = Observation(exit_code=0, timeout=60, seconds=9, time=1)
    cut = Observation(stopped="timeout", timeout=5, time=2)
    assert valid_runs([finished, cut, Observation(stopped="outside", time=3)], 60) == [finished]
    assert valid_runs([finished, cut], 5) == [cut]


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (PASS, "works"),
        (raising("off", kind="AssertionError", stage="compare"), "wrong result"),
        (raising("off", kind="AssertionError", stage="compare optional"), "wrong optional output"),
        (raising("cannot read", stage="compare"), "not tested"),
        (raising("graph break", stage="export"), "not tested"),
        (Observation(signal="SIGSEGV", stage="export"), "not tested"),
        (Observation(signal="SIGSEGV", stage="run"), "crash"),
        (Observation(stopped="timeout", stage="compile"), "crash"),
        (raising("no", kind="NotImplementedError", stage="import"), "unsupported"),
        (raising("we decline", stage="import"), "unsupported"),
        (raising("off", kind="AssertionError", stage="import"), "error"),
    ],
)
def test_outcomes_of_a_suite(run, expected):
    assert outcome_of(judge(run), ["decline"]) == expected


def test_fresh_runs_outvote_a_forked_one_only_when_they_are_enough():
    forked = raising("boom", PACKAGE, forked=True)
    assert judge(forked, *[PASS] * 3).flaky
    assert judge(forked, *[PASS] * 4).verdict == "pass"


def test_output_that_is_not_the_right_one_is_no_pass():
    verdicts = [judge(replace(PASS, stdout=said), pass_if_output="^7$").verdict for said in "78"]
    assert verdicts == ["pass", "other"]


def test_drift_at_the_known_bad_release_is_not_taken_for_the_bug():
    assert judge(raising("boom", PACKAGE), known_bad=DRIFT).verdict == "bug"


def test_a_run_that_cannot_tell_does_not_count_against_the_others():
    judged = judge(Observation(exit_code=125), PASS)
    assert (judged.verdict, judged.runs, judged.flaky) == ("pass", 1, False)
