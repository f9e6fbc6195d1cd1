"""Start a child for each job, watch it, and leave nothing behind.

This runs in the environment under test: standard library only, on Python 3.8 and later.

    reaper      imports nothing; kills all its descendants when the tool closes its pipe or dies
      server    imports what the jobs share, if asked; reads requests and writes replies as JSON
        child   the repro: a fork of the server, or a fresh process that replaces the fork
"""

from __future__ import annotations

import sys

if not getattr(sys.flags, "safe_path", False):
    del sys.path[0]  # the tool's folder

import atexit
import contextlib
import gc
import importlib.machinery
import json
import os
import re
import select
import shutil
import signal
import time
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator, NoReturn

SCRIPT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "script.py")
KEPT = 32 * 1024
"""Bytes kept from each end of each stream."""
POLL = 0.02
PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Become the parent of any descendant that detaches, so that `sweep` finds it. Linux only."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


def sweep() -> None:
    """Kill and reap every descendant."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in children():
                    kill(pid)
                time.sleep(0.002)


def kill(pid: int) -> None:
    for send in (os.killpg, os.kill):
        with contextlib.suppress(OSError):
            send(pid, signal.SIGKILL)


def reap(server: int, parent_pipe: int, scratch: str) -> NoReturn:
    """Wait for the server or the tool to end, and then kill what is left and clean up."""
    os.close(0)
    os.close(1)
    while not select.select([parent_pipe], [], [], 0.1)[0]:
        if os.waitpid(server, os.WNOHANG)[0]:
            break
    else:
        if sys.platform != "linux":  # Only the server can find its child, so let it kill that.
            time.sleep(0.2)
        kill(server)
    sweep()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


class Stream:
    """The head and tail of some output, and the first line in all of it that matches `watch`."""

    def __init__(self, watch: str, source: set[str], start: bytes) -> None:
        self.watch = re.compile(watch, re.MULTILINE) if watch else None
        self.source = source
        self.head = self.tail = b""
        self.size = 0
        self.match = ""
        self.add(start)

    def add(self, data: bytes) -> None:
        if self.watch and not self.match:
            unfinished = (self.head + self.tail)[-KEPT:].rpartition(b"\n")[2]
            text = (unfinished + data).decode("utf-8", "replace").rpartition("\n")[0]
            found = self.watch.search(text)
            if found:  # A line of the script that a warning quotes does not count.
                lines = text.split("\n")
                text = "\n".join(x for x in lines if x[:2] != "  " or x.strip() not in self.source)
                found = self.watch.search(text)
            if found:
                self.match = text[text.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0][:500]
        room = KEPT - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:][-KEPT:])[-KEPT:]
        self.size += len(data)

    def text(self) -> str:
        dropped = self.size - len(self.head) - len(self.tail)
        gap = f"\n[... {dropped} bytes dropped ...]\n".encode() if dropped else b""
        return (self.head + gap + self.tail).decode("utf-8", "replace")


@contextlib.contextmanager
def no_collection() -> Iterator[None]:
    """Pause garbage collection, which takes a fifth of a large import and frees next to nothing."""
    usual = gc.get_threshold()
    gc.set_threshold(0)
    yield
    gc.freeze()  # Otherwise a child's garbage collection would copy the whole heap.
    if gc.get_threshold()[0] == 0:  # An import may have set its own.
        gc.set_threshold(*usual)


@contextlib.contextmanager
def failing_at_once(helpers: list[str]) -> Iterator[None]:
    """Make `subprocess.run` fail for these scripts without starting them, as they would fail."""
    if not helpers:
        yield
        return
    import subprocess

    def run(args: Any, *more: Any, **options: Any) -> Any:
        if isinstance(args, list) and any(str(word).endswith(tuple(helpers)) for word in args):
            return subprocess.CompletedProcess(args, 1)
        return real(args, *more, **options)

    real, subprocess.run = subprocess.run, run
    yield
    subprocess.run = real


class Server:
    def __init__(self, scratch: str) -> None:
        self.scratch = scratch
        self.requests, self.replies = os.dup(0), os.dup(1)
        self.unread = b""
        self.preamble = [b"", b""]
        """What the shared imports printed, which each child would have printed itself."""
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.harness = types.ModuleType("_harness")
        importlib.machinery.SourceFileLoader("_harness", SCRIPT).exec_module(self.harness)

    def read(self) -> dict[str, Any]:
        while b"\n" not in self.unread:
            data = os.read(self.requests, 1 << 16)
            if not data:
                os._exit(0)
            self.unread += data
        line, _, self.unread = self.unread.partition(b"\n")
        request: dict[str, Any] = json.loads(line)
        return request

    def reply(self, **message: Any) -> None:
        data = json.dumps(message).encode() + b"\n"
        while data:
            data = data[os.write(self.replies, data) :]

    def serve(self) -> dict[str, Any]:
        """Answer requests. This returns only in a forked child, and gives the child's job."""
        self.reply(ready=True)
        while True:
            request = self.read()
            if "preload" in request:
                self.reply(forkable=self.preload(request))
            elif "run" in request and self.start(request["run"]):
                job: dict[str, Any] = request["run"]
                return job

    def preload(self, request: dict[str, Any]) -> bool:
        """Import what the jobs share. Returns False if a fork would behave differently."""
        logs = [os.path.join(self.scratch, name) for name in ("preload.out", "preload.err")]
        for descriptor, log in enumerate(logs, start=1):
            os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), descriptor)
        sys.path.insert(0, os.getcwd())
        sys.argv = [request["script"]]
        try:
            with no_collection(), failing_at_once(request["failing_helpers"]):
                self.import_shared(request)
            sys.stdout.flush()
            sys.stderr.flush()
        except BaseException:
            return False
        if len(os.listdir("/proc/self/task")) > 1 or children():
            return False
        if signal.getsignal(signal.SIGCHLD) != signal.SIG_DFL:
            return False
        for number, log in enumerate(logs):
            with open(log, "rb") as file:
                self.preamble[number] = file.read(KEPT)
        return all(len(text) < KEPT for text in self.preamble)

    def import_shared(self, request: dict[str, Any]) -> None:
        for dotted in request["preload"]:
            parent, _, name = dotted.rpartition(".")
            __import__(parent or name, fromlist=[name] if parent else [])
        for module in request["warm"]:
            with contextlib.suppress(ImportError):
                __import__(module)
        if request["whole"]:
            suite = self.harness.load(request["script"], "suite")
            suite.cases()
            with contextlib.suppress(Exception):  # `warm_up` is optional.
                suite.warm_up()

    def start(self, job: dict[str, Any]) -> bool:
        """Run a job to its end. Returns True in the forked child, which must run the script."""
        pipes = [os.pipe(), os.pipe()]
        pid = os.fork()
        if pid == 0:
            os.setsid()
            for descriptor, (_, writer) in enumerate(pipes, start=1):
                os.dup2(writer, descriptor)
            for descriptor in (*pipes[0], *pipes[1], self.requests, self.replies):
                os.close(descriptor)
            if not job["fork"]:
                replace_process(job)
            return True
        for _, writer in pipes:
            os.close(writer)
        self.reply(**self.watch(pid, [reader for reader, _ in pipes], job))
        return False

    def watch(self, pid: int, readers: list[int], job: dict[str, Any]) -> dict[str, Any]:
        """Collect a child's output until it ends, and return the reply for the tool."""
        watch, source = job["watch"], set(job["source"])
        streams = {fd: Stream(watch, source, start) for fd, start in zip(readers, self.preamble)}
        unclosed = list(readers)
        # Output ends just before the child does, unless something that it started holds the pipes.
        pause = POLL
        while True:
            ready = select.select([self.requests, *unclosed], [], [], pause)[0]
            pause = min(2 * pause, POLL)
            if self.requests in ready:  # The tool says stop, or is gone.
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGUSR1)  # The child then dumps its Python stack.
                time.sleep(0.05)
                kill(pid)
                self.read()
            for reader in set(ready) & set(unclosed):
                data = os.read(reader, 1 << 20)
                streams[reader].add(data)
                if not data:
                    unclosed.remove(reader)
                    pause = POLL / 200
            ended, status, usage = os.wait4(pid, os.WNOHANG)
            if ended:
                break
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        sweep()
        for reader, stream in streams.items():
            os.set_blocking(reader, False)
            with contextlib.suppress(BlockingIOError):
                stream.add(os.read(reader, 1 << 20))  # A pipe holds no more.
            os.close(reader)
        stdout, stderr = streams.values()
        return {
            "exit_code": os.WEXITSTATUS(status) if os.WIFEXITED(status) else None,
            "signal": os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0,
            "cpu_seconds": usage.ru_utime + usage.ru_stime,
            "peak_memory": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
            "stdout": stdout.text(),
            "stderr": stderr.text(),
            "clipped": max(stdout.size, stderr.size) > 2 * KEPT,
            "match": stdout.match or stderr.match,
        }


def replace_process(job: dict[str, Any]) -> NoReturn:
    """Turn this fork into a fresh process that runs the job."""
    command = job["command"] or [sys.executable, SCRIPT, json.dumps({**job, "source": []})]
    if job["driver"]:  # Its arguments may be too many for a command line.
        command = [sys.executable, job["driver"], SCRIPT, f"{job['events']}.job"]
        with open(command[-1], "w", encoding="utf-8") as file:
            json.dump(job, file)
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that.
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.chdir(job["cwd"])
        refuse_foreign_tool(command[0])
        os.execvp(command[0], command)
    except OSError as error:
        os.write(2, f"{command[0]}: {error.strerror}\n".encode())
    os._exit(127)


def refuse_foreign_tool(name: str) -> None:
    """Refuse a tool of another Python, which would run on its own packages and not on ours."""
    found = shutil.which(name)
    if found and not found.startswith(sys.prefix + os.sep):
        with open(found, "rb") as file:
            if re.match(rb"#!/\S*/python", file.readline(500)):
                raise OSError(0, "belongs to another Python; name its package with --with")


def leave_quickly(server: Server, job: dict[str, Any]) -> NoReturn:
    """Run a suite's case and its exit handlers, but skip the interpreter's slow teardown."""
    code: Any = 0
    try:
        server.harness.execute(job)
    except SystemExit as leaving:
        code = leaving.code or 0
    if not isinstance(code, int):
        print(code, file=sys.stderr)
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code if isinstance(code, int) else 1)


def main() -> None:
    parent_pipe, scratch = int(sys.argv[1]), sys.argv[2]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # The tool may be ignoring it.
    adopt_orphans()
    pid = os.fork()
    if pid:
        reap(pid, parent_pipe, scratch)
    os.close(parent_pipe)
    adopt_orphans()
    server = Server(scratch)
    job = server.serve()
    if job["entry"] == "case":
        leave_quickly(server, job)
    importlib.invalidate_caches()  # A script's side files were copied in after the imports.
    server.harness.execute(job)


if __name__ == "__main__":
    _self = sys.modules["__main__"]  # This keeps the module alive once the script replaces it.
    main()
