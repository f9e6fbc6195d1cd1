"""Run jobs in one environment: forked where that is safe, and else in a fresh process."""

import contextlib

from matrix.envs.environment import Environment
from matrix.observation import Observation
from matrix.run.forking import Preload
from matrix.run.job import Job
from matrix.run.settings import Settings
from matrix.run.supervisor import Server


class Runner(contextlib.ExitStack):
    """Starts its servers when the first job needs them, and ends them when it is left."""

    def __init__(self, environment: Environment, settings: Settings, preload: Preload | None):
        super().__init__()
        self._environment = environment
        self._settings = settings
        self._preload = preload
        self._fresh: dict[bool, Server] = {}  # suites and scripts get different variables
        self._forking: Server | None = None

    def run(self, job: Job) -> Observation:
        if server := self.warm_up(job):
            observation = server.run(job)
            if not server.alive:  # its imports hold memory, and another will take its place
                self.close()
                self._fresh.clear()
            # A crash or a hang may be the fork's doing, so only a fresh process can show one.
            if not observation.signal and not observation.stopped:
                return observation
        suite = job.runnable.repro.suite
        if suite not in self._fresh or not self._fresh[suite].alive:
            self._fresh[suite] = self.enter_context(Server(self._environment, self._settings, job))
        return self._fresh[suite].run(job)

    def warm_up(self, job: Job) -> Server | None:
        """The fork server, started if need be. None once forking has proved unsafe."""
        if self._preload and not (self._forking and self._forking.alive):
            with contextlib.ExitStack() as attempt:
                server = Server(self._environment, self._settings, job)
                self._forking = attempt.enter_context(server)
                if self._forking.preload(self._preload, job):
                    self.push(attempt.pop_all())
                else:
                    self._preload = self._forking = None
        return self._forking
