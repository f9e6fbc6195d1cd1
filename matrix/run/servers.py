"""Run jobs in one environment: in a fork where that is safe, and otherwise in a fresh process."""

import contextlib
import threading
import time
from collections.abc import Iterator

from matrix.core.job import Job, Preload
from matrix.core.lock import Lock
from matrix.core.observation import Observation
from matrix.envs.environment import Environment
from matrix.run.queues import Queue
from matrix.run.settings import Settings
from matrix.run.supervisor import Server


class Servers(contextlib.ExitStack):
    """The servers of one environment. They start on first use, and end with this context."""

    def __init__(
        self, environment: Environment, lock: Lock, settings: Settings, preload: Preload | None
    ):
        super().__init__()
        self.environment = environment
        self._lock = lock
        self._settings = settings
        self.started = time.time()
        self._preload = preload
        self._fresh: dict[object, Server] = {}
        self._forking: Server | None = None

    def observe(self, job: Job) -> Observation:
        if server := self.warm_up(job):
            observation = server.observe(job)
            if not server.alive:  # Free its memory before another takes its place.
                self.restart()
            # A crash or a hang may be the fork's doing, so only a fresh process can show one.
            if not observation.signal and not observation.stopped:
                return observation
        kind = job.server_needs
        if kind not in self._fresh or not self._fresh[kind].alive:
            self._fresh[kind] = self.enter_context(self._server(job))
        return self._fresh[kind].observe(job)

    def restart(self) -> None:
        self.close()
        self._fresh.clear()
        self.started, self._forking = time.time(), None

    def warm_up(self, job: Job) -> Server | None:
        """Return the fork server, starting it if need be, or None if forking is unsafe."""
        if self._preload and not (self._forking and self._forking.alive):
            with contextlib.ExitStack() as attempt:
                self._forking = attempt.enter_context(self._server(job))
                if self._forking.preload(self._preload, job):
                    self.push(attempt.pop_all())
                else:
                    self._preload = self._forking = None
        return self._forking

    def _server(self, example: Job) -> Server:
        return Server(self.environment, self._lock, self._settings, example)


class ServerPool:
    """Lends out `Servers`. Inside `keeping`, the last few stay alive for the next batch."""

    def __init__(self, settings: Settings) -> None:
        self.keeps = False
        self._settings = settings
        self._idle: list[tuple[object, Servers]] = []
        self._guard = threading.Lock()

    @contextlib.contextmanager
    def keeping(self) -> Iterator[None]:
        self.keeps = True
        try:
            yield
        finally:
            self.keeps = False
            self._close_all_but(0)

    @contextlib.contextmanager
    def lend(self, environment: Environment, queue: Queue) -> Iterator[Servers]:
        lock, preload, unused = queue.batch.lock, queue.preload, queue.confirms
        key = environment, preload, queue.example.server_needs
        with self._guard:
            fitting = [n for n, (each, _) in enumerate(self._idle) if each == key and not unused]
            kept = self._idle.pop(fitting[-1])[1] if fitting else None
        with contextlib.ExitStack() as lent:
            servers = kept or Servers(environment, lock, self._settings, preload)
            yield lent.enter_context(servers)
            if self.keeps and preload:
                lent.pop_all()
                self._idle.append((key, servers))
                self._close_all_but(self._settings.jobs)

    def _close_all_but(self, count: int) -> None:
        with self._guard:
            while len(self._idle) > count:
                self._idle.pop(0)[1].close()
