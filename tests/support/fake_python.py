"""Run repros in forks of the command's own process, so that no interpreter has to start.

The real harness still runs each script and reports on it. There is no fork server, no sandbox and
no limit of time or memory, and all runs share one hash seed. Tests of those need real processes.
"""

import atexit
import gc
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
import traceback
import types
from importlib.machinery import BuiltinImporter, FrozenImporter, PathFinder
from pathlib import Path

from matrix.core.versions import PYTHON
from matrix.envs.uv import Uv
from matrix.run import settings, supervisor
from matrix.run.recording import HARNESS

PYTEST = {"pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments"}
"""An environment with pytest 9.0 gets the modules that this process has already imported."""
_SCRIPT = compile((HARNESS / "script.py").read_text(), str(HARNESS / "script.py"), "exec")
_LIBRARY = os.path.dirname(os.__file__)


def take_over():
    supervisor.subprocess = types.SimpleNamespace(**vars(subprocess) | {"Popen": FakeServer})
    find = Uv.find_python  # A fork of this process cannot stand for another Python.
    Uv.find_python = lambda uv, python: find(uv, python) if python == PYTHON else None
    supervisor.ImportedModules.compile = lambda modules: None
    settings.require_sandbox = lambda **options: None
    settings.sandboxed = lambda command, policy, **options: list(map(str, command))


class FakeServer:
    """Stands for the process of harness/server.py, and answers each request as it is written."""

    def __init__(self, command, *, env, **options):
        self._python, self._variables = Path(command[0]), env
        self.stdin, self.stdout = self, tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._reply(ready=True)

    def write(self, data):
        request = json.loads(data)
        if job := request.get("run"):
            done = in_a_fork(lambda: self._run(job), job["cwd"], self._variables)
            code, output = done.returncode, {"stdout": done.stdout, "stderr": done.stderr}
            self._reply(exit_code=code if code >= 0 else None, signal=max(0, -code), **output)
        else:
            self._reply(forkable=False)
        return len(data)

    def close(self):
        pass

    def wait(self, timeout=None):
        return 0

    def _reply(self, **message):
        os.pwrite(self.stdout.fileno(), json.dumps(message).encode() + b"\n", self.stdout.tell())

    def _run(self, job):
        if job["command"]:
            os.execvp(job["command"][0], job["command"])
        job["own_folders"].append(f"{sys.prefix}/")
        _become(self._python)
        if job["driver"]:
            sys.argv = [job["driver"], str(HARNESS / "script.py"), f"{job['events']}.job"]
            Path(sys.argv[2]).write_text(json.dumps(job))
            sys.path.insert(0, os.path.dirname(job["driver"]))
            code = compile(Path(job["driver"]).read_text(), job["driver"], "exec")
            exec(code, {"__name__": "__main__"})
        else:
            sys.path.insert(0, os.path.dirname(job["script"]))
            exec(_SCRIPT, harness := {"__name__": "_harness"})
            harness["execute"](job)


def _become(python):
    """Make this interpreter see the packages of that one's environment, and no others."""
    folder = python.parent.parent
    site_packages = folder / f"lib/python{PYTHON}/site-packages"
    kept = sys.stdlib_module_names
    kept |= PYTEST if (site_packages / "pytest-9.0.dist-info").exists() else set()
    sys._forgotten = [sys.modules.pop(n) for n in list(sys.modules) if n.split(".")[0] not in kept]
    library = [each for each in sys.path if each.startswith(_LIBRARY) and "-packages" not in each]
    added = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    sys.path[:] = [*added, *library, str(site_packages)]
    sys.meta_path[:] = [BuiltinImporter, FrozenImporter, PathFinder]
    sys.executable, sys.prefix, sys.exec_prefix = str(python), str(folder), str(folder)
    sys.dont_write_bytecode, tempfile.tempdir = True, None
    sys.path_importer_cache.clear()
    if PathFinder.find_spec("sitecustomize", sys.path[:1]):
        __import__("sitecustomize")


def in_a_fork(work, folder, variables):
    """Call `work` as the whole of a program, and return how that ended."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        if not (pid := os.fork()):
            code = 1
            try:
                _start(folder, variables, stdout, stderr)
                code = _exit_code(work)
                atexit._run_exitfuncs()
            finally:
                os._exit(code)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        printed = (os.pread(f.fileno(), 1 << 20, 0) for f in (stdout, stderr))
        return subprocess.CompletedProcess([], code, *(x.decode(errors="replace") for x in printed))


def _start(folder, variables, stdout, stderr):
    gc.freeze()
    atexit._clear()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    for descriptor, file in enumerate((stdout, stderr), start=1):
        os.dup2(file.fileno(), descriptor)
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.FileIO(n, "w", closefd=False), "utf-8", write_through=True)
        for n in (1, 2)
    )


def _exit_code(work):
    try:
        work()
    except SystemExit as leaving:
        if isinstance(leaving.code, int | None):
            return leaving.code or 0
        print(leaving.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0
