"""Concurrency helpers: cancellation, thread pools, file locks and child processes."""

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
"""The cancellation event. Only the threads of one API call share it, so other calls carry on."""


class Stopped(BaseException):
    """Raised in a worker thread once the run has been cancelled."""


def check_stopped() -> None:
    pause(0)


def pause(seconds: float = TICK) -> None:
    """Sleep, but raise Stopped as soon as the run is cancelled."""
    if (_stopping.get() or threading.Event()).wait(seconds):
        raise Stopped


@contextlib.contextmanager
def stopped_by(should_stop: Callable[[], bool]) -> Iterator[None]:
    """Cancel the work in this block, and in its threads, once `should_stop` returns true."""
    stopping = threading.Event()

    def watch() -> None:
        while not stopping.wait(4 * TICK) and not should_stop():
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
    """Map `work` over the items in threads. An interrupt or an error stops all the work."""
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
        if not _stopping.get():  # A nested pool leaves cancelling to the outermost one.
            stopping.set()
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def alongside(work: Callable[[], None]) -> Iterator[None]:
    """Run `work` in a forked process while the block runs.

    If it fails there, it is run again in this process, so that its error is raised normally.
    """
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
    """Yield a file lock's descriptor, or None if the lock is taken.

    The kernel releases the lock if this process is killed.
    """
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
    """Wait for a file lock, and yield its descriptor. The wait can be cancelled."""
    while True:
        with try_lock(path, shared=shared) as descriptor:
            if descriptor is not None:
                yield descriptor
                return
        pause()


@contextlib.contextmanager
def machine_lock(locks: Path, progress: Progress, *, alone: bool = False) -> Iterator[None]:
    """Hold the machine lock: shared for a run or an install, or `alone` for a measurement.

    A process that waits for exclusive use holds the gate lock, so that no new work starts.
    """
    with contextlib.ExitStack() as working:
        with _lock_with_notice(locks / "gate", progress, alone=alone):
            working.enter_context(_lock_with_notice(locks / "machine", progress, alone=alone))
        yield


@contextlib.contextmanager
def _lock_with_notice(path: Path, progress: Progress, *, alone: bool) -> Iterator[None]:
    """Hold a file lock, and tell the user if that means waiting."""
    why = (
        "waiting for other stackmatrix runs to end, so that they do not disturb the timing"
        if alone
        else "waiting while another stackmatrix process measures, so as not to disturb its timing"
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
    """Run a command with `given` as its input, and capture its output.

    The child inherits the lock descriptors in `holding`, so the locks stay held even if it outlives
    this process.
    """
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
