"""Extract the result of single tests from a run of a project's whole test suite. Pure."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from matrix.core.observation import ALL_TESTS, AT_EXIT, SKIP, Observation, TestResult
from matrix.judge.chains import causes, split
from matrix.judge.signature import signature

_ABSENT = TestResult(outcome="skipped", output="no such test ran here")
_OUTCOME_PRIORITY = ("failed", "unfinished", "passed", "skipped")


def names_in(runs: Iterable[Observation]) -> list[str]:
    """Return the names of all tests in the runs.

    A file that failed to collect is listed only if none of its tests is known.
    """
    names = dict.fromkeys(name for run in runs for name in run.tests)
    parents = {parent for name in names for parent in _parents(name)}
    return [name for name in names if name not in parents]


def skipped_in(run: Observation, names: Iterable[str]) -> list[str]:
    """Return the named tests that exist in the run but were skipped."""
    results = ((name, result_of(run, name)) for name in names)
    return [
        name for name, result in results if result.outcome == "skipped" and result is not _ABSENT
    ]


def result_of(run: Observation, name: str) -> TestResult:
    """Return a test's result. If its file failed to import, return that failure."""
    if name == AT_EXIT and name not in run.tests:
        return TestResult(outcome="passed")
    if name in run.tests:
        return run.tests[name]
    return next((run.tests[parent] for parent in _parents(name) if parent in run.tests), _ABSENT)


def focused(run: Observation, focus: Collection[str]) -> Observation:
    """Return the run as that of one test in `focus`: the first to fail, or else a passing one."""
    if run.failed and not run.tests:  # pytest did not start.
        return run
    results = [result_of(run, name) for name in focus or run.tests] or [_ABSENT]
    result = min(results, key=lambda each: _OUTCOME_PRIORITY.index(each.outcome))
    if result.outcome == "unfinished":  # The whole run was stopped during this test.
        return replace(run, tests={}, stdout="", stopped=run.stopped or "outside")
    killed = result.signal == "SIGKILL"
    return replace(
        run,
        exit_code={"passed": 0, "skipped": SKIP}.get(result.outcome, result.exit_code),
        signal="" if result.timed_out else result.signal,
        stopped="timeout" if result.timed_out else ("outside" if killed else ""),
        errors=result.errors,
        stack=result.stack,
        stdout=result.output,
        stderr="",
        matches=result.matches,
        tests={},
    )


def failure_of(run: Observation) -> str:
    """Return a key that is equal for runs in which a test fails in the same way.

    A missing name or a failed assertion is identified by its source lines. Packages reword the
    message for a removed name, even its module, and pytest rewords the message for an assertion.
    """
    if chains := split(run.errors):
        error = causes(chains[0])[-1]
        if error.missing or error.type == "AssertionError":
            places = [f"{frame.file}:{frame.line}" for frame in error.frames if frame.text]
            return " ".join([error.type, error.missing.rpartition(".")[2], *places])
    return signature(run)


def _parents(name: str) -> Iterator[str]:
    """Yield the classes, file and folders that contain a test, innermost first.

    >>> list(_parents("tests/test_a.py::Some::test_b[x/y::z]"))
    ['tests/test_a.py::Some', 'tests/test_a.py', 'tests', '.', '(at start)']
    """
    if name in {ALL_TESTS, AT_EXIT}:
        return
    path, _, inner = name.partition("::")
    scopes = inner.partition("[")[0].split("::") if inner else []
    for count in reversed(range(len(scopes))):
        yield "::".join([path, *scopes[:count]])
    while path := path.rpartition("/")[0]:
        yield path
    yield from [ALL_TESTS] if name == "." else [".", ALL_TESTS]
