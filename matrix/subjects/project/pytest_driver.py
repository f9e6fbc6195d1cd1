"""Run a project's tests under its own pytest settings, and report how each one ends.

This runs in the environment under test: standard library and pytest only, on Python 3.8 and later.
pytest runs in a child process. After a crash or a hang, a new child runs the remaining tests.
"""

from __future__ import annotations

import sys

if not getattr(sys.flags, "safe_path", False):
    del sys.path[0]  # This is the tool's folder, which the tests must not import from.

import importlib.machinery
import json
import os
import signal
import time
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

ALL_TESTS, AT_EXIT = "(at start)", "(at exit)"
NOT_RUN = {"outcome": "skipped", "output": "pytest did not run it"}
KEPT_OUTPUT = 2_000
FAILED = 1
MAX_STARTS = 100
POLL_SECONDS = 0.02

harness: Any = types.ModuleType("_harness")
importlib.machinery.SourceFileLoader("_harness", sys.argv[1]).exec_module(harness)


def run_pytest(job: dict[str, Any], ended: set[str]) -> None:
    """Run the job's tests that have not `ended` yet, and report each start and end as an event."""
    reporter = harness.Reporter(job)
    chosen = set(job["arguments"])
    endings: dict[str, dict[str, Any]] = {}
    """The result so far of the test that is running."""
    outcomes: set[str] = set()
    stop_errors: list[BaseException] = []

    def end(name: str, outcome: str, output: str = "", error: BaseException | None = None) -> None:
        outcomes.add(outcome)
        errors = list(harness.chain(error, "", set())) if error else []
        reporter.send(ended=name or ALL_TESTS, outcome=outcome, output=output, raised=errors)

    def cause(error: BaseException) -> BaseException:
        """Return the original error, since pytest wraps an error that is raised in an import."""
        wrapped = type(error).__name__ in {"CollectError", "ConftestImportFailure"}
        return (error.__cause__ or error.__context__ or error) if wrapped else error

    def reason(report: Any) -> str:
        if hasattr(report, "wasxfail"):
            return "it is expected to fail"
        return str(report.longrepr[-1] if isinstance(report.longrepr, tuple) else "skipped")

    reporter.send(begun=ALL_TESTS)
    try:
        import pytest
    except Exception as error:
        end(ALL_TESTS, "failed", error=error)
        return

    def report_startup_error(result: Any) -> None:
        """Report an exception that stopped pytest at start-up, if a hook's result holds one."""
        if result.excinfo:
            error = cause(result.excinfo[1])
            absent = isinstance(error, pytest.UsageError) and "not found: " in str(error)
            if absent or isinstance(error, pytest.skip.Exception):
                end(ALL_TESTS, "skipped", str(error).partition("\n")[0])
            else:
                end(ALL_TESTS, "failed", error=error)

    class Plugin:
        @pytest.hookimpl(hookwrapper=True)
        def pytest_cmdline_parse(self) -> Iterator[None]:
            report_startup_error((yield))

        @pytest.hookimpl(hookwrapper=True)
        def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
            """Override the project's settings so that every test runs, and in this process."""
            vars(config.option).update(
                maxfail=0, numprocesses=0, dist="no", stepwise=False, no_header=True
            )
            report_startup_error((yield))

        def pytest_internalerror(self, excinfo: Any) -> None:
            stop_errors.append(excinfo.value)

        def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
            stop_errors.append(excinfo.value)

        def pytest_collectstart(self, collector: Any) -> None:
            reporter.send(begun=collector.nodeid or ALL_TESTS)

        def pytest_collectreport(self, report: Any) -> None:
            if report.skipped:
                end(report.nodeid, "skipped", reason(report))

        def pytest_exception_interact(self, call: Any, report: Any) -> None:
            error = cause(call.excinfo.value)
            if call.when == "collect":
                end(report.nodeid, "failed", error=error)
            elif report.nodeid in endings:
                ending = endings[report.nodeid]
                ending["error"] = ending.get("error") or error

        @pytest.hookimpl(tryfirst=True)
        def pytest_collection(self, session: Any) -> bool | None:
            """Collect only the files of the chosen tests, and none that has already crashed."""
            config = session.config
            root = str(getattr(config, "rootpath", None) or config.rootdir)
            files = sorted({os.path.join(root, name.partition("::")[0]) for name in chosen})
            gone = [os.path.join(root, name) for name in ended]
            given = files if files and all(map(os.path.isfile, files)) else config.args
            config.args = [x for x in given if os.path.abspath(x.partition("::")[0]) not in gone]
            config.option.ignore = [*(config.option.ignore or ()), *filter(os.path.exists, gone)]
            return None if config.args else True

        @pytest.hookimpl(trylast=True)
        def pytest_collection_modifyitems(self, items: list[Any]) -> None:
            wanted = (each for each in items if not chosen or each.nodeid in chosen)
            items[:] = [each for each in wanted if each.nodeid not in ended]

        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
            """End a test only when pytest is done with it, since a plugin may run it again."""
            endings[item.nodeid] = dict(NOT_RUN)
            reporter.arm()
            reporter.send(begun=item.nodeid)
            result: Any = yield
            if not result.excinfo:
                end(item.nodeid, **endings.pop(item.nodeid))

        def pytest_runtest_logreport(self, report: Any) -> None:
            """Record the first failure among a test's setup, call, subtests and teardown."""
            ending = endings.get(report.nodeid)
            if not ending or ending["outcome"] == "failed":
                return
            if report.failed:
                message = report.longrepr if isinstance(report.longrepr, str) else ""
                output = report.capstdout + report.capstderr + message
                ending.update(outcome="failed", output=output[-KEPT_OUTPUT:])
            elif hasattr(report, "context"):  # A subtest's pass or skip is not the test's.
                return
            elif report.skipped:
                ending.update(outcome="skipped", output=reason(report))
            elif not report.passed:  # A plugin has discarded this attempt.
                endings[report.nodeid] = dict(NOT_RUN)
            elif report.when == "call":
                ending.update(outcome="passed", output="", error=None)

    details = job["details"]
    path, colons, node = details["tests"].partition("::")
    path = os.path.relpath(path, details["start"])
    target = [] if path == "." else [f"./{path}{colons}{node}"]  # With none, `testpaths` applies.
    os.chdir(details["start"])
    if "project" not in details:  # No install makes the code under test importable.
        sys.path.insert(0, os.getcwd())
    sys.argv = ["pytest"]
    options = ["--continue-on-collection-errors", "--tb=no", "--color=no"]
    status = pytest.main([*options, *target], plugins=[Plugin()])
    if job["lists_imports"]:
        reporter.list_imports()
    stop_error = next(iter(stop_errors), None)
    if endings:  # The running test called pytest.exit, or made a hook fail.
        end(next(iter(endings)), "failed", error=stop_error)
        return
    if stop_error or (status == FAILED and not ended and "failed" not in outcomes):
        message = "pytest failed, though no test did"  # Too little coverage does this.
        name = AT_EXIT if outcomes or ended else ALL_TESTS
        end(name, "failed", "" if stop_error else message, stop_error)
    reporter.send(begun=AT_EXIT)


def wait(pid: int, job: dict[str, Any]) -> tuple[int, bool]:
    """Wait for the child, and return its status and whether it timed out.

    Every new event restarts the timeout, since it shows that the child is making progress.
    """
    size, since = 0, time.monotonic()
    while time.monotonic() - since < job["timeout"]:
        done, status = os.waitpid(pid, os.WNOHANG)
        if done:
            return status, False
        if os.path.getsize(job["events"]) != size:
            size, since = os.path.getsize(job["events"]), time.monotonic()
        time.sleep(POLL_SECONDS)
    os.kill(pid, signal.SIGUSR1)  # This makes the child dump its Python stack.
    time.sleep(0.1)
    os.kill(pid, signal.SIGKILL)
    return os.waitpid(pid, 0)[1], True


def main(job: dict[str, Any]) -> None:
    """Fork pytest until all tests have ended. A crash or a hang fails the running test."""
    ended: set[str] = set()
    with open(job["events"], "a+", encoding="utf-8") as log:
        for _ in range(MAX_STARTS):
            start = log.tell()
            pid = os.fork()
            if not pid:
                run_pytest(job, ended)
                return
            status, timed_out = wait(pid, job)
            log.seek(start)
            events = [json.loads(line) for line in log.readlines() if line.endswith("}\n")]
            ended.update(each["ended"] for each in events if "ended" in each)
            last = [ALL_TESTS, *(each["begun"] for each in events if "begun" in each)][-1]
            if not status and last in ended - {ALL_TESTS, AT_EXIT}:
                continue  # pytest stopped early, after that test had failed.
            if not status and last in {*ended, AT_EXIT}:
                return
            with open(job["stack"], "r+", encoding="utf-8", errors="replace") as dump:
                stack = dump.read()
                dump.truncate(0)
            last = AT_EXIT if last in ended else last
            event = {
                "ended": last,
                "outcome": "failed",
                "signal": os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0,
                "exit_code": os.WEXITSTATUS(status) or 1,
                "timed_out": timed_out,
                "dump": stack,
            }
            print("\n" + json.dumps(event), file=log, flush=True)
            if last in {ALL_TESTS, ".", AT_EXIT}:
                return
            ended.add(last)


if __name__ == "__main__":
    with open(sys.argv[2], encoding="utf-8") as _file:
        _job = json.load(_file)
    main(_job)
