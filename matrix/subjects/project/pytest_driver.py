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
                endings[report.nodeid].setdefault("error", error)

        @pytest.hookimpl(trylast=True)
        def pytest_collection_modifyitems(self, items: list[Any]) -> None:
            wanted = (each for each in items if not chosen or each.nodeid in chosen)
            items[:] = [each for each in wanted if each.nodeid not in ended]

        def pytest_runtest_logstart(self, nodeid: str) -> None:
            endings[nodeid] = {"outcome": "passed"}
            reporter.arm()
            reporter.send(begun=nodeid)

        def pytest_runtest_logreport(self, report: Any) -> None:
            """Record the first failure among a test's setup, call, subtests and teardown."""
            ending = endings.get(report.nodeid)
            if ending and ending["outcome"] != "failed":
                if report.failed:
                    message = report.longrepr if isinstance(report.longrepr, str) else ""
                    output = report.capstdout + report.capstderr + message
                    ending.update(outcome="failed", output=output[-KEPT_OUTPUT:])
                elif report.skipped and not hasattr(report, "context"):  # A subtest has a context.
                    ending.update(outcome="skipped", output=reason(report))

        def pytest_runtest_logfinish(self, nodeid: str) -> None:
            if nodeid in endings:
                end(nodeid, **endings.pop(nodeid))

    files = sorted({name.partition("::")[0] for name in chosen})
    target = job["details"]["tests"]
    whole = [] if target == "." else [f"./{target}"]  # With no path, `testpaths` applies.
    targets = [f"./{each}" for each in files] if all(map(os.path.isfile, files)) else []
    remaining = [each for each in targets or whole if each[2:].partition("::")[0] not in ended]
    if (targets or whole) and not remaining:
        reporter.send(begun=AT_EXIT)
        return
    options = ["--rootdir=.", "--continue-on-collection-errors", "--tb=no", "--color=no"]
    options += [f"--ignore={name}" for name in ended if os.path.exists(name)]
    sys.argv = ["pytest"]
    sys.path.insert(0, os.getcwd())
    status = pytest.main([*options, *remaining], plugins=[Plugin()])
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
