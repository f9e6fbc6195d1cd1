"""A real Dask scheduler and real workers on loopback, each worker with a cache of its own."""

import contextlib
import json
import os
import signal
import subprocess
import sys

from tests.support.project import wait_for


class Cluster:
    def __init__(self, project, folder):
        self._project, self._folder, self._processes = project, folder, []
        file = folder / "scheduler.json"
        self.scheduler = self._start(
            "scheduler", "--port=0", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={file}"
        )
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.flag = f"--scheduler={self.address}"

    def worker(self, name, **variables):
        """Returns once it has joined."""
        variables = {"STACKMATRIX_CACHE_DIR": str(self.cache(name)), **variables}
        words = [
            "worker",
            self.address,
            "--nthreads=1",
            "--no-nanny",
            f"--name={name}",
            "--dashboard-address=127.0.0.1:0",
        ]
        process = self._start(*words, log=name, **variables)
        wait_for(lambda: "Registered to" in (self._folder / f"{name}.log").read_text())
        return process

    def cache(self, name):
        return self._folder / f"cache-{name}"

    def close(self):
        for process in self._processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _start(self, *words, log="scheduler", **variables):
        with (self._folder / f"{log}.log").open("w") as file:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *words, "--host=127.0.0.1", "--no-dashboard"],
                cwd=self._folder,
                env=self._project.env | {"DASK_TEMPORARY_DIRECTORY": str(self._folder)} | variables,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self._processes.append(process)
        return process
