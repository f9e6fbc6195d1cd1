"""Run one repro as `python repro.py` would, and report how it ended from inside the process.

This runs in the environment under test: standard library only, on Python 3.8 and later. It is
the whole of a fresh process (`python script.py JOB`), and the tail of a forked one.
"""

from __future__ import annotations

import sys

if __name__ == "__main__" and not getattr(sys.flags, "safe_path", False):
    del sys.path[0]  # the tool's folder

import errno
import faulthandler
import json
import opcode
import os
import signal
import time
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

SKIP = 125
MAX_MESSAGE = 200_000
MAX_FRAMES = 40
MAX_CHAIN = 10
MAX_CAUGHT = 20
"""For each handler, which may stand in a loop."""
HOOK = "__stackmatrix_caught__"
SCHEDULER = "/proc/thread-self/schedstat"
OPENING = frozenset({"open", "os.listdir", "os.scandir"})
LIBRARY = os.path.dirname(os.path.dirname(json.__file__))


class Reporter:
    """Writes events as lines of JSON, at once, so that they survive a crash."""

    def __init__(self, job: dict[str, Any]) -> None:
        self.pid = os.getpid()
        self.handled: dict[int, int] = {}
        self.events = os.open(job["events"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.stack = os.open(job["stack"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.arm()
        faulthandler.register(signal.SIGUSR1, self.stack, all_threads=False)
        sys.meta_path.insert(0, self)
        self.own_folders = tuple(job["own_folders"])
        self.opened: set[tuple[str, bool]] = set()
        if not job["timed"]:  # A hook costs time, and a measurement is never reused.
            sys.addaudithook(self.audit)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Report each file and folder outside the run's own that Python code opens."""
        if event in OPENING and isinstance(arguments[0], (str, bytes, os.PathLike)):
            try:
                path = os.path.abspath(os.fsdecode(arguments[0]))
                writes = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_TRUNC))
                if (
                    not f"{path}/".startswith(self.own_folders)
                    and (path, writes) not in self.opened
                ):
                    self.opened.add((path, writes))
                    self.send(opened=path, writes=writes)
                    if event != "open":
                        self.report_hidden_refusal(path)
            except OSError:  # The script has removed its folder, or closed our descriptor.
                pass

    def report_hidden_refusal(self, folder: str) -> None:
        """Report a folder that the sandbox closes as an error that the script swallowed.

        `glob` and `os.walk` take such a folder for an empty one, and a script with no data may
        pass. Only the script's own calls count.
        """
        frame: Any = sys._getframe(2)
        through_library = frame.f_code.co_filename.startswith((LIBRARY, "<frozen os"))
        while frame and "site-packages" not in frame.f_code.co_filename:
            frame = frame.f_back
        if through_library and not frame:
            try:
                os.close(os.open(folder, os.O_RDONLY))
            except PermissionError as error:
                self.send(caught=[describe(error, "")], handler=0)

    def arm(self) -> None:
        faulthandler.disable()
        faulthandler.enable(self.stack, all_threads=False)

    def find_spec(self, *_: Any, **__: Any) -> None:
        """Restore our crash handler on each import, as a library may have replaced it."""
        self.arm()

    def send(self, **event: Any) -> None:
        if os.getpid() == self.pid:  # and not a fork that the repro made
            os.write(self.events, json.dumps(event).encode() + b"\n")

    def list_imports(self) -> None:
        """Report the file of each imported module, without waking one that loads lazily."""
        attribute = types.ModuleType.__getattribute__
        try:
            modules = [
                m for m in list(sys.modules.values()) if issubclass(type(m), types.ModuleType)
            ]
            self.send(imported=[str(attribute(m, "__dict__").get("__file__")) for m in modules])
        except Exception:  # Whatever the script has broken, this must not change how it ends.
            pass

    def failed(self, error: BaseException) -> None:
        self.send(errors=list(chain(error, "", set())))

    def caught(self, handler: int) -> None:
        """Report the exception that the script's handler at this line has caught."""
        error = sys.exc_info()[1]
        self.handled[handler] = self.handled.get(handler, 0) + 1
        if error is not None and self.handled[handler] <= MAX_CAUGHT:
            try:  # noqa: SIM105 (contextlib is slow to import)
                self.send(caught=list(chain(error, "", set())), handler=handler)
            except (OSError, RecursionError, MemoryError):  # the handler must run all the same
                pass


def chain(error: BaseException, link: str, seen: set[int]) -> Iterator[dict[str, Any]]:
    if id(error) in seen or len(seen) >= MAX_CHAIN:
        return
    seen.add(id(error))
    yield describe(error, link)
    if type(error).__name__.endswith("ExceptionGroup"):
        for member in getattr(error, "exceptions", ()):
            yield from chain(member, "cause", seen)
    elif error.__cause__ is not None:
        yield from chain(error.__cause__, "cause", seen)
    elif error.__context__ is not None and not error.__suppress_context__:
        yield from chain(error.__context__, "context", seen)


def describe(error: BaseException, link: str) -> dict[str, Any]:
    try:
        message = "\n".join([str(error), *getattr(error, "__notes__", ())])
    except Exception:
        message = "<unprintable>"
    if len(message) > MAX_MESSAGE:
        message = f"{message[: MAX_MESSAGE // 2]}\n[...]\n{message[-MAX_MESSAGE // 2 :]}"
    frames, explicit = [], False
    trace = error.__traceback__
    while trace is not None:
        code = trace.tb_frame.f_code
        frames.append([code.co_filename, trace.tb_lineno or 0, code.co_name])
        explicit = code.co_code[trace.tb_lasti :][:1] == bytes([opcode.opmap["RAISE_VARARGS"]])
        trace = trace.tb_next
    if len(frames) > MAX_FRAMES:
        del frames[MAX_FRAMES // 4 : -3 * MAX_FRAMES // 4]
    kind = type(error).__name__
    base = next(each.__name__ for each in type(error).__mro__ if each.__module__ == "builtins")
    absent = isinstance(error, OSError) and error.errno == errno.ENOENT
    return {
        "type": kind,
        "message": message,
        "frames": frames,
        "link": link,
        "explicit": explicit,
        "base": "" if base == kind else base,
        "errno": errno.errorcode.get(error.errno or 0, "") if isinstance(error, OSError) else "",
        "absent": str(getattr(error, "filename", None) or "/") if absent else "",
        "missing": lacks(error),
    }


def lacks(error: BaseException) -> str:
    """Return the dotted name of an attribute that a module or a package's class lacks."""
    name, holder = getattr(error, "name", None), getattr(error, "obj", None)
    if not isinstance(error, AttributeError) or not name or holder is None:
        return ""
    if isinstance(holder, types.ModuleType):
        return f"{holder.__name__}.{name}"
    kind = holder if isinstance(holder, type) else type(holder)
    home = getattr(sys.modules.get(kind.__module__.partition(".")[0]), "__file__", None) or ""
    return f"{kind.__module__}.{kind.__qualname__}.{name}" if "site-packages" in home else ""


def watching_handlers(source: str, path: str) -> Any:
    """Compile the script with a call of the hook in each handler, keeping its line numbers.

    A trace function would do without this, but would slow every call of every package.
    """
    if "except" not in source:
        return source
    import ast

    tree = ast.parse(source, path)
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler):
            (call,) = ast.parse(f"{HOOK}({node.lineno})").body
            for part in ast.walk(call):
                ast.copy_location(part, node)
            node.body.insert(0, call)
    return tree


def clock() -> float:
    """Return wall time, less the time for which Linux kept this thread waiting for a core.

    On a busy machine that wait comes in slices of milliseconds, which outweigh a short script.
    """
    if not os.path.exists(SCHEDULER):
        return time.perf_counter()
    while True:
        before, now, after = waited(), time.perf_counter(), waited()
        if before == after:  # Otherwise it is not known on which side of `now` the wait fell.
            return now - before


def waited() -> float:
    with open(SCHEDULER, "rb", buffering=0) as file:
        return int(file.read().split()[1]) / 1e9


class Stopwatch:
    """Times a script, and the import statements in it. No other module's imports are touched."""

    def __init__(self) -> None:
        self.started, self.importing = clock(), 0.0
        self.builtins = {**vars(sys.modules["builtins"]), "__import__": self.timed_import}

    def timed_import(self, *arguments: Any, **keywords: Any) -> Any:
        started = clock()
        try:
            return __import__(*arguments, **keywords)
        finally:
            self.importing += clock() - started


def load(path: str, name: str, *, watch: bool = False, builtins: Any = None) -> types.ModuleType:
    """Execute the script as the module `name`."""
    from importlib.machinery import SourceFileLoader

    module = sys.modules[name] = types.ModuleType(name)
    module.__file__, module.__loader__ = path, SourceFileLoader(name, path)
    module.__dict__.update(
        __builtins__=builtins or sys.modules["builtins"], __cached__=None, __annotations__={}
    )
    with open(path, encoding="utf-8") as file:
        source = watching_handlers(file.read(), path) if watch else file.read()
    exec(compile(source, path, "exec", dont_inherit=True), module.__dict__)
    return module


def run_script(job: dict[str, Any], reporter: Reporter) -> None:
    setattr(sys.modules["builtins"], HOOK, reporter.caught)
    watch = Stopwatch() if job["timed"] else None
    try:
        load(job["script"], "__main__", watch=True, builtins=watch and watch.builtins)
    finally:
        if watch:
            reporter.send(seconds=clock() - watch.started, importing=watch.importing)


def run_tests(job: dict[str, Any], reporter: Reporter) -> None:
    import pytest

    class Plugin:
        passed = 0

        def pytest_runtest_logreport(self, report: Any) -> None:
            self.passed += report.when == "call" and report.passed
            if not report.passed:
                reporter.send(test=report.nodeid.partition("::")[2], failed=report.failed)

        def pytest_exception_interact(self, call: Any) -> None:
            error = call.excinfo.value
            reporter.failed(
                error.__cause__ if call.when == "collect" and error.__cause__ else error
            )

    plugin = Plugin()
    options = ["-qs", "--tb=short", "-c", os.devnull, "--rootdir", os.getcwd()]
    options += ["--confcutdir", os.getcwd()]  # Else it lists every parent, which a sandbox forbids.
    options += ["-p", "no:cacheprovider", "-p", "no:faulthandler"]
    status = int(pytest.main([*options, job["script"], *job["arguments"]], plugins=[plugin]))
    if status in (0, 5) and not plugin.passed:
        print("no test ran: all were skipped, or none was found", file=sys.stderr)
        status = SKIP
    if status:
        sys.stdout.flush()
        raise Reported(status)


class Reported(SystemExit):
    """An exit whose cause has been reported already."""


def run_case(job: dict[str, Any], reporter: Reporter) -> None:
    suite = sys.modules.get("suite") or load(job["script"], "suite")
    (name,) = job["arguments"]
    if name == "--list":
        cases = suite.cases()
        reporter.send(cases=cases if isinstance(cases, dict) else {each: each for each in cases})
        return
    for stage in suite.run(name) or ():
        reporter.send(stage=str(stage))


def execute(job: dict[str, Any]) -> None:
    """Run the job. This returns or raises `SystemExit`, just as the script would exit."""
    sys.argv = [job["script"], *job["arguments"]]
    reporter = Reporter(job)
    try:
        if job["entry"] == "pytest":
            run_tests(job, reporter)
        elif job["entry"] == "case":
            run_case(job, reporter)
        else:
            run_script(job, reporter)
    except Reported:
        raise
    except SystemExit as leaving:
        if leaving.code not in (None, 0):
            reporter.failed(leaving)
        raise
    except BaseException as error:
        reporter.failed(error)
        if job["entry"] == "case":  # printing it too would double the time and size of a refusal
            sys.exit(1)
        trace = error.__traceback__
        while trace is not None and trace.tb_frame.f_globals is globals():
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        sys.exit(1)
    finally:
        if job["lists_imports"]:
            reporter.list_imports()


if __name__ == "__main__":
    _self = sys.modules["__main__"]  # stays alive when the script takes its name
    _job = json.loads(sys.argv[1])
    sys.path.insert(0, os.path.dirname(_job["script"]))
    execute(_job)
