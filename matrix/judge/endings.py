"""A run of a project's tests, seen as the run of one of them. Pure."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from matrix.core.observation import ALL_TESTS, AT_EXIT, SKIP, Observation, TestResult
from matrix.judge.chains import causes, split
from matrix.judge.signature import signature

_ABSENT = TestResult(outcome="skipped", output="no such test ran here")
_TELLING_FIRST = ("failed", "unfinished", "passed", "skipped")


def names_in(runs: Iterable[Observation]) -> list[str]:
    """Every test. A file that was not collected stands for its tests only while none is known."""
    names = dict.fromkeys(name for run in runs for name in run.tests)
    holders = {holder for name in names for holder in _holders(name)}
    return [name for name in names if name not in holders]


def skipped_in(run: Observation, names: Iterable[str]) -> list[str]:
    """Those of these tests that it knows, and did not run."""
    endings = ((name, result_of(run, name)) for name in names)
    return [name for name, each in endings if each.outcome == "skipped" and each is not _ABSENT]


def result_of(run: Observation, name: str) -> TestResult:
    """A test whose file cannot be imported fails as that import does."""
    if name == AT_EXIT and name not in run.tests:
        return TestResult(outcome="passed")
    if name in run.tests:
        return run.tests[name]
    return next((run.tests[each] for each in _holders(name) if each in run.tests), _ABSENT)


def focused(run: Observation, focus: Collection[str]) -> Observation:
    """As the first of these tests to fail, or else as one that passed."""
    if run.failed and not run.tests:  # pytest did not start
        return run
    endings = [result_of(run, name) for name in focus or run.tests] or [_ABSENT]
    ending = min(endings, key=lambda each: _TELLING_FIRST.index(each.outcome))
    if ending.outcome == "unfinished":  # the whole run was stopped while this test had its turn
        return replace(run, tests={}, stdout="", stopped=run.stopped or "outside")
    stopped = ending.timed_out or ending.signal == "SIGKILL"
    return replace(
        run,
        exit_code={"passed": 0, "skipped": SKIP}.get(ending.outcome, ending.exit_code),
        signal="" if ending.timed_out else ending.signal,
        stopped=("timeout" if ending.timed_out else "outside") if stopped else "",
        errors=ending.errors,
        stack=ending.stack,
        stdout=ending.output,
        stderr="",
        matches=ending.matches,
        tests={},
    )


def failure_of(run: Observation) -> str:
    """Equal where a test fails in one way. Packages reword what they say of a dropped name, even
    its module, and pytest what it says of an assertion, so those are known by their lines."""
    for error in [causes(chain)[-1] for chain in split(run.errors)[:1]]:
        if error.missing or error.type == "AssertionError":
            own = [f"{frame.file}:{frame.line}" for frame in error.frames if frame.text]
            return " ".join([error.type, error.missing.rpartition(".")[2], *own])
    return signature(run)


def _holders(name: str) -> Iterator[str]:
    """
    >>> list(_holders("tests/test_a.py::Some::test_b[x/y::z]"))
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
