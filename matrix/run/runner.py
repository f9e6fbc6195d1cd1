"""Make runs in one environment: forked where that is safe, and else in a fresh process."""

import contextlib
import time

from matrix.envs.environment import Environment
from matrix.model.observation import Observation
from matrix.run.executor import Run
from matrix.run.forking import Preload
from matrix.run.settings import Settings
from matrix.run.supervisor import Server


class Runner(contextlib.ExitStack):
    """Starts its servers when the first run needs them, and ends them when it is left."""

    def __init__(self, environment: Environment, settings: Settings, preload: Preload | None):
        super().__init__()
        self.environment = environment
        self._settings = settings
        self.started = time.time()
        self._preload = preload
        self._fresh: dict[bool, Server] = {}  # suites and scripts get different variables
        self._forking: Server | None = None

    def observe(self, run: Run) -> Observation:
        if server := self.warm_up(run):
            observation = server.observe(run)
            if not server.alive:  # its imports hold memory, and another will take its place
                self.restart()
            # A crash or a hang may be the fork's doing, so only a fresh process can show one.
            if not observation.signal and not observation.stopped:
                return observation
        suite = run.repro.suite
        if suite not in self._fresh or not self._fresh[suite].alive:
            self._fresh[suite] = self.enter_context(Server(self.environment, self._settings, run))
        return self._fresh[suite].observe(run)

    def restart(self) -> None:
        self.close()
        self._fresh.clear()
        self.started, self._forking = time.time(), None

    def warm_up(self, run: Run) -> Server | None:
        """The fork server, started if need be. None once forking has proved unsafe."""
        if self._preload and not (self._forking and self._forking.alive):
            with contextlib.ExitStack() as attempt:
                server = Server(self.environment, self._settings, run)
                self._forking = attempt.enter_context(server)
                if self._forking.preload(self._preload, run):
                    self.push(attempt.pop_all())
                else:
                    self._preload = self._forking = None
        return self._forking
