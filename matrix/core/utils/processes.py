"""What threads and processes share: the signal to stop, file locks, and child processes."""

import contextlib
import fcntl
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from matrix.core.utils.progress import Progress

T = TypeVar("T")
R = TypeVar("R")

TICK = 0.05
_stopping: ContextVar[threading.Event | None] = ContextVar("stopping", default=None)
"""Shared by the threads of one call, so that giving it up stops no other call."""


class Stopped(BaseException):
    """Raised in a worker thread once the run is being given up."""


def check_stopped() -> None:
    pause(0)


def pause(seconds: float = TICK) -> None:
    if (_stopping.get() or threading.Event()).wait(seconds):
        raise Stopped


@contextlib.contextmanager
def stopped_by(unwanted: Callable[[], bool]) -> Iterator[None]:
    """The work in this block, and in its threads, is given up once that holds."""
    stopping = threading.Event()

    def watch() -> None:
        while not stopping.wait(4 * TICK) and not unwanted():
            pass
        stopping.set()

    token = _stopping.set(stopping)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
        _stopping.reset(token)


def in_threads(work: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """`map`, in threads. An interrupt or an error stops all the work before it is raised."""
    if len(items) < 2:
        return [work(item) for item in items]
    from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

    stopping = _stopping.get() or threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=_stopping.set, initargs=(stopping,))
    try:
        futures = [pool.submit(work, item) for item in items]
        for future in wait(futures, return_when=FIRST_EXCEPTION).done:
            future.result()
        return [future.result() for future in futures]
    finally:
        if not _stopping.get():  # an inner pool leaves that to the outermost
            stopping.set()
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def alongside(work: Callable[[], None]) -> Iterator[None]:
    """Do `work` in a fork while the block runs. If it fails there it is done again here, so that
    its error is raised as any other."""
    pid = os.fork()
    if not pid:
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    try:
        yield
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        raise
    finally:
        _, failed = os.waitpid(pid, 0)
    if failed:
        work()


@contextlib.contextmanager
def try_lock(path: Path, *, shared: bool = False) -> Iterator[int | None]:
    """A file lock's descriptor, or None if it is taken. The kernel frees it if we are killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            taken = True
        else:
            taken = False
        yield None if taken else file.fileno()


@contextlib.contextmanager
def file_lock(path: Path, *, shared: bool = False) -> Iterator[int]:
    while True:
        with try_lock(path, shared=shared) as descriptor:
            if descriptor is not None:
                yield descriptor
                return
        pause()


@contextlib.contextmanager
def machine_lock(locks: Path, progress: Progress, *, alone: bool = False) -> Iterator[None]:
    """Hold the machine for a run or an install: shared, or `alone` for a measurement.

    Whoever waits to be alone holds the gate, so that no further work starts.
    """
    with contextlib.ExitStack() as working:
        with _waiting_aloud(locks / "gate", progress, alone=alone):
            working.enter_context(_waiting_aloud(locks / "machine", progress, alone=alone))
        yield


@contextlib.contextmanager
def _waiting_aloud(path: Path, progress: Progress, *, alone: bool) -> Iterator[None]:
    why = (
        "waiting for other stackmatrix runs to end, since a measurement needs the machine alone"
        if alone
        else "waiting while another stackmatrix process measures, which needs the machine alone"
    )
    with contextlib.ExitStack() as held:
        if held.enter_context(try_lock(path, shared=not alone)) is None:
            with progress.doing(why, slow=True):
                held.enter_context(file_lock(path, shared=not alone))
        yield


def capture(
    command: Sequence[str | Path],
    *,
    variables: Mapping[str, str] | None = None,
    holding: Sequence[int] = (),
    given: str = "",
    folder: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a command quietly. It keeps the locks in `holding` even if it outlives this process."""
    with subprocess.Popen(
        command,
        env=variables,
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        pass_fds=holding,
        start_new_session=True,
    ) as process:
        try:
            unsent: str | None = given
            while True:
                try:
                    stdout, stderr = process.communicate(unsent, timeout=4 * TICK)
                    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
                except subprocess.TimeoutExpired:
                    unsent = None
                    check_stopped()
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
