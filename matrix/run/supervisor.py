"""Start a server process in an environment, send it jobs, and enforce their limits."""

import contextlib
import json
import math
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, Self

from matrix.core import ecosystem
from matrix.core.cpu import this_cpu
from matrix.core.job import LOADING_TIMEOUT, Files, Job, Preload
from matrix.core.lock import Lock
from matrix.core.observation import Observation
from matrix.core.utils.files import PACKAGE
from matrix.core.utils.processes import check_stopped
from matrix.core.utils.redact import HIDDEN, secrets_in
from matrix.core.versions import SYSTEM_VERSION
from matrix.envs.bytecode import ImportedModules
from matrix.envs.environment import Environment
from matrix.errors import MachineError
from matrix.judge.endings import focused
from matrix.judge.machine import MachineFault, machine_fault
from matrix.judge.patterns import all_matches
from matrix.run.inputs import record_inputs
from matrix.run.recording import HARNESS, Recorder, signal_name
from matrix.run.scratch import Scratch
from matrix.run.settings import Settings
from matrix.sandbox.policy import Policy, system_paths

_POLL = 0.1
_GROWTH = 5 * 10**9
"""The most bytes that a process can fill in a second. Measuring memory reads all of /proc, so it
is put off until the cap could have been reached."""
_FROM_OUTSIDE = {"SIGKILL", "SIGTERM", "SIGINT", "SIGHUP"}
_NEARLY_FULL = 2**20
_STAGE = re.compile(r"^stage: (\w+)(?: at [\d.]+)?$", re.MULTILINE)

Limit = Literal["timeout", "memory"]


class Server:
    """A process of harness/server.py, for jobs that need the same sandbox and variables.

    Each job gets a fresh process, or a fork of the server once `preload` has succeeded.
    """

    def __init__(self, environment: Environment, lock: Lock, settings: Settings, example: Job):
        self.alive = True
        self._settings = settings
        self._forks = False
        self._preloading = 0.0
        self._peak = 0
        self._unread = b""
        self._beside: Files | None = None
        self._secrets: list[str] = []
        """The secrets in those side files."""
        self._scratch = Scratch()
        self._failing_helpers = [
            helper
            for helper, needed in ecosystem.OPTIONAL_HELPERS.items()
            if needed not in lock.packages and not ecosystem.HEAVY.isdisjoint(lock.packages)
        ]
        self._key = settings.key(example, lock)
        self._sandboxed = settings.sandboxes(example.repro, lock)
        self._recorder = Recorder(environment, self._scratch, sandboxed=self._sandboxed)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed on exit)
        folder = self._scratch.folder
        readable = (HARNESS, *environment.needed_paths, *example.readable)
        readable += (PACKAGE / example.driver,) if example.driver else ()
        self._own_folders = [
            f"{path}/"
            for path in (folder, environment.cache, "/proc", *readable[:3], *system_paths())
        ]
        policy = Policy(writable=(folder,), readable=readable) if self._sandboxed else None
        self._modules = ImportedModules(environment, example.repro.package) if policy else None
        """Where to record what the first run in a sandbox imports. None once that is done."""
        if self._modules:
            self._modules.compile()
        theirs, self._parent_pipe = os.pipe()
        self._process = subprocess.Popen(
            settings.wrap([environment.python, HARNESS / "server.py", str(theirs), folder], policy),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            cwd=self._scratch.work,
            env=settings.variables(environment, folder, example, policy),
            pass_fds=[theirs],
            start_new_session=True,
        )
        os.close(theirs)

    def __enter__(self) -> Self:
        try:
            if not isinstance(self._await(time.monotonic() + 60, watch_memory=False), dict):
                self._log.seek(0)
                said = self._recorder.clean(self._log.read().decode(errors="replace")).strip()
                what = "the sandbox" if self._sandboxed else "the environment's Python"
                raise MachineError(f"{what} did not start: {said.rpartition(chr(10))[2]}")
        except BaseException:
            self.__exit__(None, None, None)
            raise
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        os.close(self._parent_pipe)
        for pipe in (self._process.stdin, self._process.stdout, self._log):
            assert pipe
            pipe.close()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._scratch.remove()

    def preload(self, preload: Preload, example: Job) -> bool:
        """Import the modules that the jobs share. Returns False if forking would be unsafe."""
        whole = bool(preload.whole)
        script = self._scratch.work / example.repro.filename
        if whole:
            self._scratch.prepare(example)
        started = time.monotonic()
        self._send(
            preload=preload.modules,
            warm=preload.warm,
            whole=whole,
            script=str(script),
            failing_helpers=self._failing_helpers,
        )
        reply = self._await(started + (LOADING_TIMEOUT if whole else example.timeout))
        self._preloading = time.monotonic() - started
        self._scratch.keep_present_files()
        self._forks = isinstance(reply, dict) and reply["forkable"]
        return self._forks

    def observe(self, job: Job) -> Observation:
        """Run a job once, and record what it did."""
        repro = job.repro
        allowance = 0 if self._forks else job.loading
        started, since = time.monotonic(), time.time()
        self._peak = 0
        self._send(run=self._describe(job))
        reply = self._await(math.inf if job.driver else started + job.timeout + allowance)
        seconds = max(0, time.monotonic() - started - allowance)
        if job.lists_cases:  # A listing's time tells how long the module takes to load.
            seconds += self._preloading
        stopped: Limit | Literal["", "outside"] = ""
        if isinstance(reply, str):
            stopped = reply
            self._send(stop=True)
            reply = self._await(time.monotonic() + 30, watch_memory=False)
        if not isinstance(reply, dict):
            self.alive = False
            reply = {"signal": signal.SIGKILL}

        peak = max(reply.get("peak_memory", 0), self._peak)
        if peak > self._settings.memory_limit:  # It may have peaked between two checks.
            stopped = stopped or "memory"

        name = signal_name(reply["signal"])
        observation = Observation(
            arguments=job.arguments,
            time=time.time(),
            exit_code=None if stopped else reply.get("exit_code"),
            signal="" if stopped else name,
            stopped=stopped or ("outside" if name in _FROM_OUTSIDE else ""),
            clipped=reply.get("clipped", False),
            seconds=round(seconds, 3),
            cpu_seconds=round(reply.get("cpu_seconds", 0), 3),
            timeout=job.timeout,
            memory_limit=self._settings.memory_limit,
            peak_memory=peak,
            limits=self._settings.limits,
            overwrote=self._scratch.overwritten(),
            settings=self._key,
            sandboxed=self._sandboxed,
            inherited=self._settings.inherited_key,
            variables=self._settings.named,
            system=SYSTEM_VERSION,
            cpu=this_cpu(),
            forked=self._forks,
        )
        observation = self._with_text(observation, reply, job)
        if self._modules:
            self._modules.add(self._recorder.imported)
            self._modules = None
        if not self._sandboxed:  # What a sandboxed run tries to open is closed to it.
            inputs = record_inputs(self._settings.named_paths(job), self._recorder.opened, since)
            observation = replace(observation, inputs=inputs)
        if any(each.timed_out for each in observation.tests.values()):
            # Marked as a timeout, the run is made again under a longer limit.
            observation = replace(observation, stopped=observation.stopped or "timeout")
        if job.prints_stages:
            stages = _STAGE.findall(reply.get("stdout", ""))
            observation = replace(observation, stage=stages[-1] if stages else "")
        if job.out:
            self._scratch.hand_over(job.out)
        self._check_disk(observation, repro.name)
        self.alive &= self._scratch.restore_files()
        return observation

    def _with_text(self, bare: Observation, reply: dict[str, Any], job: Job) -> Observation:
        """Add the run's output and errors. The repro's patterns see them before redaction."""
        recorder, repro = self._recorder, job.repro

        def record(secrets: dict[str, str] | None) -> Observation:
            recorder.secrets, recorder.has_redacted = secrets, False
            watching = bare.clipped and repro.fail_if_output
            return replace(
                bare,
                stdout=recorder.clean(reply.get("stdout", "")),
                stderr=recorder.clean(reply.get("stderr", "")),
                watched={repro.fail_if_output: recorder.clean(reply["match"])} if watching else {},
                **recorder.report(job),
            )

        raw = record(None)
        opened = () if self._sandboxed else map(Path, recorder.opened)
        secrets = self._settings.hidden | self._secrets_in(job, opened)
        redacted = record(secrets)
        if not recorder.has_redacted:
            return redacted

        def matches(run: Observation) -> dict[str, str]:
            return {key: recorder.clean(found) for key, found in all_matches(run, job).items()}

        tests = {
            shown: replace(redacted.tests[shown], matches=matches(focused(raw, [name])))
            for name in raw.tests
            for shown in [recorder.clean(name)]
        }
        return replace(redacted, redacted=True, matches=matches(raw), tests=tests)

    def _secrets_in(self, job: Job, opened: Iterable[Path]) -> dict[str, str]:
        """Return the secrets in the job's files, since a script may print one that it has read."""
        if self._beside is not job.files:
            files = () if job.repro.private else job.files.beside.values()
            self._beside, self._secrets = job.files, [s for f in files for s in secrets_in(f)]
        return dict.fromkeys([*self._secrets, *(s for f in opened for s in secrets_in(f))], HIDDEN)

    def _describe(self, job: Job) -> dict[str, Any]:
        """Prepare the job's files, and return the request that the server is sent."""
        repro = job.repro
        return {
            "entry": job.entry,
            "script": str(self._scratch.prepare(job)),
            "arguments": job.arguments,
            "command": job.command,
            "driver": job.driver and str(PACKAGE / job.driver),
            "details": repro.details if job.driver else {},
            "timed": job.timed,
            "timeout": job.timeout,
            "cwd": str(Path.cwd() if job.command else self._scratch.work),
            "fork": self._forks,
            "own_folders": self._own_folders,
            "lists_imports": bool(self._modules),
            "watch": repro.fail_if_output,
            "source": [line.strip() for line in repro.text.split("\n") if repro.fail_if_output],
            "events": str(self._scratch.events),
            "stack": str(self._scratch.stack),
        }

    def _check_disk(self, observation: Observation, name: str) -> None:
        full = shutil.disk_usage(self._scratch.folder.parent).free < _NEARLY_FULL
        seen = focused(observation, ()) if observation.tests else observation
        if seen.failed and (full or machine_fault(seen) is MachineFault.DISK):
            raise MachineError(f"the disk filled up while {name} ran; free space, and run again")

    def _send(self, **request: object) -> None:
        assert self._process.stdin
        data = json.dumps(request).encode() + b"\n"
        with contextlib.suppress(BrokenPipeError):  # `_await` then finds the server gone.
            while data:
                data = data[self._process.stdin.write(data) :]

    def _await(
        self, deadline: float, *, watch_memory: bool = True
    ) -> dict[str, Any] | Limit | None:
        """Return the next reply, or the limit that was exceeded, or None if the server is gone."""
        assert self._process.stdout
        cap = self._settings.memory_limit
        measure_at = time.monotonic() + cap / _GROWTH
        while b"\n" not in self._unread:
            check_stopped()
            if select.select([self._process.stdout], [], [], _POLL)[0]:
                if not (data := self._process.stdout.read(1 << 20)):
                    return None
                self._unread += data
            elif time.monotonic() > deadline:
                return "timeout"
            elif watch_memory and time.monotonic() > measure_at:
                self._peak = max(self._peak, resident := self._resident())
                if (room := cap - resident) < 0:
                    return "memory"
                measure_at = time.monotonic() + room / _GROWTH
        line, _, self._unread = self._unread.partition(b"\n")
        reply: dict[str, Any] = json.loads(line)
        return reply

    def _resident(self) -> int:
        """Return the resident bytes of the server's process tree.

        An address-space limit would not do, as torch and TVM map several times what they use.
        """
        import psutil

        total = 0
        with contextlib.suppress(psutil.Error):
            for process in psutil.Process(self._process.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    total += process.memory_info().rss
        return total
